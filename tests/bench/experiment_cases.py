"""How long an experiment's largest hold takes."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

from load_cases import Figure, Load
from postgres import postgres, query
from service import Site
from shell import BenchError

HOLDS, QUERIES, PAGE_SIZE, COHORT_SHARE = 250_000, 100, 100, 100
FOUND = HOLDS // QUERIES + COHORT_SHARE
MOST_SECONDS = 5


class Search(BaseHTTPRequestHandler):
    """Docker Hub's search, where no two queries share a result. It has no images."""

    def do_GET(self) -> None:
        if not (asked := dict(parse_qsl(urlsplit(self.path).query))):
            self.send_error(404)
            return
        first = (int(asked["page"]) - 1) * PAGE_SIZE
        names = [f"owner-{rank * 7919 % FOUND}/{asked['query']}-service" for rank in range(first, first + PAGE_SIZE)]
        rows = [{"repo_name": name} for name in names]
        body = json.dumps({"count": FOUND, "next": "more" if first + PAGE_SIZE < FOUND else "", "results": rows})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def planned(load: Load) -> Iterator[Site]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Search) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        host, file = f"127.0.0.1:{server.server_port}", Path(mkdtemp(dir=load.scratch)) / "experiment.toml"
        file.write_text(
            f"name = 'holds'\nregistry = '{host}'\nqueries = {[f'word{number}' for number in range(QUERIES)]}\n"
            f"pages = {FOUND // PAGE_SIZE}\nrepositories_per_query = {COHORT_SHARE}\nceiling = 20000"
        )
        site = load.site(f"[docker_hub]\nurl = 'http://{host}'\nregistry = '{host}'")
        site.time("experiment", "start", file)
        site.time("serve", "--drain")
        yield site
        server.shutdown()


def _approve(site: Site, how: str) -> Figure:
    sha256 = site.json("experiment", "plan")["sha256"]
    started = time.monotonic()
    placed = site.json("experiment", "approve", sha256)["repositories_on_hold"]
    seconds = time.monotonic() - started
    if placed != HOLDS:
        raise BenchError(f"it placed {placed} holds, and should have placed {HOLDS}")
    what = f"`experiment approve` with {HOLDS:,} holds, {how}"
    return Figure(what, f"{seconds:.1f} s", f"{MOST_SECONDS} s", seconds < MOST_SECONDS)


def holds(load: Load) -> list[Figure]:
    """how long the approval of an experiment with 250,000 holds takes"""
    with planned(load) as site:
        alone = _approve(site, "no mirror")
    with planned(load) as site, postgres() as server:
        url = server.new_database()
        site.time("mirror", "sync", "--database-url", url)
        mirrored = _approve(site, "into a mirror's outbox too")
        site.time("mirror", "sync", "--database-url", url)
        if int(query(url, "SELECT count(*) FROM experiment_holds")) != HOLDS:
            raise BenchError("the mirror lacks some of the holds")
    return [alone, mirrored]


CASES: dict[str, Callable[[Load], list[Figure]]] = {"holds": holds}
