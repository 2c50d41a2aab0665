"""How soon a fleet wakes, and how its throughput grows with its workers."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from threading import Thread
from typing import ClassVar

from archives import tar_of
from load_cases import ROUNDS, Figure, Load
from oci import MANIFEST_TYPE
from postgres import postgres, query
from service import Service, Site
from shell import BenchError

PLACES, WAVES, DELAY_SECONDS = 8, 10, 0.5


class Images(BaseHTTPRequestHandler):
    """A registry where each tag is a small image of its own. Those of `slow` take their time over the manifest."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    blobs: ClassVar[dict[str, bytes]] = {}
    asked_at: ClassVar[dict[str, float]] = {}

    def do_GET(self) -> None:
        name = self.path.rpartition("/")[2]
        if "/manifests/" in self.path:
            self.asked_at[name] = time.time()
            time.sleep(DELAY_SECONDS if "/slow/" in self.path else 0)
            body = self._manifest(name)
        else:
            body = self.blobs.get(name, b"")
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _manifest(self, tag: str) -> bytes:
        layer = self._add(b"".join(tar_of({"notes.txt": tag.encode()})), "layer.v1.tar")
        config = {"os": "linux", "architecture": "amd64", "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}}
        parts = {"config": self._add(json.dumps(config).encode(), "config.v1+json"), "layers": [layer]}
        return json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE} | parts).encode()

    def _add(self, blob: bytes, kind: str) -> dict[str, object]:
        digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
        self.blobs[digest] = blob
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(blob)}

    def log_message(self, *_: object) -> None:
        pass


class Registry(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *_: object) -> None:
        """Workers are killed with their connections open."""


@dataclass(frozen=True)
class Fleet:
    url: str
    registry: str
    site: Site
    home: Service

    def wait_for_verdicts(self, count: int) -> None:
        self.home.wait_until(lambda: sum(self.home.ask("status")["verdicts"].values()) == count, 0.02)
        if (verdicts := self.home.ask("status")["verdicts"])["allowed"] != count:
            raise BenchError(f"all images are clean, but the verdicts are {verdicts}")


@contextmanager
def fleet_of(load: Load, workers: int) -> Iterator[Fleet]:
    """The home box scans nothing itself, and no worker polls."""
    with ExitStack() as stack:
        url = stack.enter_context(postgres()).new_database()
        server = stack.enter_context(Registry(("127.0.0.1", 0), Images))
        Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        registry = f"127.0.0.1:{server.server_port}"
        configuration = (
            f"worker.idle_poll_secs = 86400\nworker.max_concurrent = {PLACES}\n"
            f"[[registries]]\nname = 'images'\nurl = 'http://{registry}'"
        )
        site = load.site(configuration)
        home = stack.enter_context(site.serve("--roles", "console", "--database-url", url))
        for _ in range(workers):
            stack.enter_context(load.site(configuration).serve("--database-url", url, command="worker"))
        home.wait_until(lambda: sum(it["places"] for it in home.ask("status").get("fleet", [])) == workers * PLACES)
        yield Fleet(url, registry, site, home)


def insert(load: Load) -> list[Figure]:
    """how soon an idle fleet takes up a row that another connection inserts"""
    waits = []
    with fleet_of(load, 2) as fleet:
        for number in range(ROUNDS):
            time.sleep(0.1)
            row = f"INSERT INTO intake (target) VALUES ('{fleet.registry}/quick:row{number}')"
            inserted_at = float(query(fleet.url, f"{row} RETURNING extract(epoch FROM now())"))
            fleet.wait_for_verdicts(number + 1)
            waits.append(Images.asked_at[f"row{number}"] - inserted_at)
    usual, worst = 1000 * median(waits), 1000 * max(waits)
    what = f"From an INSERT into `intake` to a worker's request for the manifest, {ROUNDS} times"
    return [Figure(what, f"median {usual:.0f} ms, at most {worst:.0f} ms", "100 ms", worst <= 100)]


def _jobs_a_second(load: Load, workers: int) -> float:
    count = workers * PLACES * WAVES
    with fleet_of(load, workers) as fleet:
        started = time.monotonic()
        targets = f"SELECT '{fleet.registry}/slow:' || number FROM generate_series(1, {count}) AS number"
        query(fleet.url, f"INSERT INTO intake (target) {targets}")
        fleet.wait_for_verdicts(count)
        seconds = time.monotonic() - started
        fleet.site.time("cache", "verify")
    return count / seconds


def workers(load: Load) -> list[Figure]:
    """throughput with 1, 2, 4 and 8 workers, on jobs that mostly wait for a registry"""
    rates = {count: _jobs_a_second(load, count) for count in (1, 2, 4, 8)}

    def figure(count: int) -> Figure:
        what = f"Workers: {count}, each with {PLACES} places, on images whose manifest takes {DELAY_SECONDS} s"
        return Figure(what, f"{rates[count]:.1f} jobs a second: {rates[count] / rates[1]:.1f}x")

    return [figure(count) for count in rates]


CASES: dict[str, Callable[[Load], list[Figure]]] = {case.__name__: case for case in (insert, workers)}
