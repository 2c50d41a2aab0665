"""A server on loopback that answers every request late, and a way to time the program against it."""

import json
import subprocess
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from advisory_site import Json


class LateServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, latency: float = 0.05) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.latency = latency
        self.documents: dict[str, bytes] = {}
        self.asked: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def answer(self, path: str, _body: bytes) -> bytes:
        return self.documents[path]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LateServer

    def do_GET(self) -> None:
        path, length = self.path.partition("?")[0], int(self.headers.get("Content-Length", 0))
        self.server.asked.append(path)
        body = self.server.answer(path, self.rfile.read(length))
        time.sleep(self.server.latency)
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_POST(self) -> None:
        self.do_GET()


def timed(program: Path, home: Path, arguments: list[str | Path], **variables: str) -> Json:
    """Prints its time and memory, and returns its answer. It knows no service but those that it is given."""
    figures = ["/usr/bin/time", "--quiet", "--format", "  %e s, %U s user, %S s system; at most %M KiB in one process"]
    command = [*figures, program, *arguments, "--format", "json", "--data-dir", home / "data"]
    variables = {"HOME": str(home), "TIDEWAITER_ADVISORIES_URL": ""} | variables
    answer: Json = json.loads(
        subprocess.run(command, check=False, stdout=subprocess.PIPE, env=variables, cwd=home).stdout
    )
    return answer
