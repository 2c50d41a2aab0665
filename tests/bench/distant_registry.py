"""A registry on loopback that answers like a distant one: late, by token, through an index, and by redirects."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from oci import Image

ROUND_TRIP_SECONDS = 0.05


class DistantRegistry(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, image: Image) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.image = image
        self.host = f"127.0.0.1:{self.server_port}"
        self.requests: list[str] = []

    @staticmethod
    @contextmanager
    def serving(image: Image) -> Iterator["DistantRegistry"]:
        with DistantRegistry(image) as registry:
            threading.Thread(target=registry.serve_forever, daemon=True).start()
            try:
                yield registry
            finally:
                registry.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: DistantRegistry
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        """A new connection costs a round trip too."""
        time.sleep(ROUND_TRIP_SECONDS)
        super().setup()

    def do_GET(self) -> None:
        time.sleep(ROUND_TRIP_SECONDS)
        self.server.requests.append(self.path)
        image, name = self.server.image, self.path.rpartition("/")[2]
        if self.path.startswith("/token"):
            self._answer(HTTPStatus.OK, {}, b'{"token": "any"}')
        elif "Authorization" not in self.headers:
            challenge = f'Bearer realm="http://{self.server.host}/token"'
            self._answer(HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": challenge})
        elif "/blobs/" in self.path:
            self._answer(HTTPStatus.TEMPORARY_REDIRECT, {"Location": f"/storage/{name}"})
        elif name == image.tag:
            self._answer(HTTPStatus.OK, {}, json.dumps({"manifests": [image.manifest()]}).encode())
        else:
            self._answer(HTTPStatus.OK, {}, image.layout.read({"digest": name, "mediaType": "", "size": 0}))

    def log_message(self, *_: object) -> None:
        """Standard error is for progress."""

    def _answer(self, status: HTTPStatus, headers: Mapping[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
