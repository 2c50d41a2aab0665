"""Times the `osv` scanner on lock files, against an API on loopback that answers every request late.

One package in ten has an advisory of its own, and each of those costs a request.
"""

import argparse
import json
import subprocess
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from advisory_site import Json, record
from dependencies import Registry, write_lock_file
from shell import BenchError

LATENCY = 0.05
PACKAGES_PER_ADVISORY = 10


class Api(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.methods: list[str] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Api

    def do_POST(self) -> None:
        queries = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["queries"]
        names = [query["package"]["name"] for query in queries]
        self.answer({"results": [{"vulns": [{"id": name}]} if has_advisory(name) else {} for name in names]})

    def do_GET(self) -> None:
        name = self.path.rpartition("/")[2]
        self.answer(record(name, "npm", name, [{"introduced": "0"}]))

    def answer(self, document: Json) -> None:
        self.server.methods.append(self.command)
        time.sleep(LATENCY)
        body = json.dumps(document).encode()
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def has_advisory(name: str) -> bool:
    return name.startswith("part-") and int(name.removeprefix("part-")) % PACKAGES_PER_ADVISORY == 0


def scan(program: Path, api: Api, registry: Registry, arguments: list[str | Path]) -> int:
    """Returns how many advisories were found."""
    api.methods.clear()
    with TemporaryDirectory() as home:
        configuration = Path(home, "tidewaiter.toml")
        configuration.write_text(f"network.osv.url = 'http://127.0.0.1:{api.server_port}'")
        figures = ["/usr/bin/time", "--quiet", "--format", "  %e s, %U s of it user time; at most %M KiB"]
        command = [*figures, program, "--config", configuration, "scan", "--format", "json", *arguments]
        variables = {"NPM_CONFIG_REGISTRY": registry.url, "HOME": home}
        output = subprocess.run(command, check=False, stdout=subprocess.PIPE, env=variables, cwd=home).stdout
    print(f"  {api.methods.count('POST')} batches and {api.methods.count('GET')} records", flush=True)
    return sum(
        finding["scanner"] == "osv" for report in json.loads(output)["reports"] for finding in report["findings"]
    )


def main(program: Path, archive: bytes) -> None:
    with TemporaryDirectory() as folder, Api() as api, Registry(LATENCY) as registry:
        for server in (api, registry):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        lock_file = Path(folder, "package-lock.json")
        for count, options in [(1000, []), (10_000, []), (1000, ["--deps"])]:
            write_lock_file(lock_file, registry, [archive], count)
            print("A job for each package:" if options else "One job:", flush=True)
            found = scan(program, api, registry, ["--scanners", "osv", *options, lock_file])
            if found != count // PACKAGES_PER_ADVISORY:
                raise BenchError(f"{found} advisories were found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("archive", type=Path, help="a small npm tarball, which stands in for every package")
    given = parser.parse_args()
    main(given.program.resolve(), given.archive.read_bytes())
