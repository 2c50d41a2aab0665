"""Times the `osv` scanner on lock files, against an API on loopback that answers every request late.

One package in ten has an advisory of its own, and each of those costs a request.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from advisory_site import record
from dependencies import Registry, write_lock_file
from late_server import LateServer, timed
from shell import BenchError

PACKAGES_PER_ADVISORY = 10


class Api(LateServer):
    def answer(self, path: str, body: bytes) -> bytes:
        if not body:
            name = path.rpartition("/")[2]
            return json.dumps(record(name, "npm", name, [{"introduced": "0"}])).encode()
        names = [query["package"]["name"] for query in json.loads(body)["queries"]]
        results = [{"vulns": [{"id": name}]} if has_advisory(name) else {} for name in names]
        return json.dumps({"results": results}).encode()


def has_advisory(name: str) -> bool:
    return name.startswith("part-") and int(name.removeprefix("part-")) % PACKAGES_PER_ADVISORY == 0


def scan(program: Path, api: Api, registry: Registry, arguments: list[str | Path]) -> int:
    """Returns how many advisories were found."""
    api.asked.clear()
    with TemporaryDirectory() as home:
        configuration = Path(home, "tidewaiter.toml")
        configuration.write_text(f"network.osv.url = '{api.url}'")
        arguments = ["--config", configuration, "scan", *arguments]
        reports = timed(program, Path(home), arguments, NPM_CONFIG_REGISTRY=registry.url)["reports"]
    batches = api.asked.count("/v1/querybatch")
    print(f"  {batches} batches and {len(api.asked) - batches} records", flush=True)
    return sum(finding["scanner"] == "osv" for report in reports for finding in report["findings"])


def main(program: Path, archive: bytes) -> None:
    with TemporaryDirectory() as folder, Api() as api, Registry() as registry:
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
