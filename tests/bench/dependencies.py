"""Times `scan --deps` on a package-lock.json, against a registry on loopback that answers every request late.

The archives are real npm tarballs, used in turn. Each copy gets its own gzip header, so none is reused for another.
"""

import argparse
import base64
import gzip
import hashlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from advisory_site import Json, Site, record, write_dump
from late_server import LateServer, timed
from shell import BenchError

VERSIONS = [f"1.{minor}.0" for minor in range(50)]
TIME_IN_GZIP_HEADER = slice(4, 8)


class Registry(LateServer):
    def publish(self, name: str, archive: bytes) -> Json:
        """Returns the entry for the lock file."""
        path = f"/{name}/-/{name}-{VERSIONS[-1]}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        manifest = {"name": name, "description": "x" * 1500, "dist": {"tarball": path, "integrity": integrity}}
        versions = {version: manifest | {"version": version} for version in VERSIONS}
        packument = {"name": name, "versions": versions, "time": dict.fromkeys(VERSIONS, "2020-01-01T00:00:00Z")}
        self.documents |= {f"/{name}": gzip.compress(json.dumps(packument).encode(), 1), path: archive}
        return {"version": VERSIONS[-1], "resolved": self.url + path, "integrity": integrity}


def write_lock_file(path: Path, registry: Registry, archives: list[bytes], count: int) -> None:
    packages, size = {}, 0
    for number in range(count):
        archive = bytearray(archives[number % len(archives)])
        archive[TIME_IN_GZIP_HEADER] = number.to_bytes(4)
        packages[f"node_modules/part-{number}"] = registry.publish(f"part-{number}", bytes(archive))
        size += len(archive)
    path.write_text(json.dumps({"lockfileVersion": 3, "packages": packages}))
    print(f"{count} packages, {size / 1e6:.0f} MB of archives, {registry.latency * 1000:.0f} ms for each request")


def scan(program: Path, registry: Registry, lock_file: Path, count: int) -> int:
    """Returns how many archives were downloaded."""
    registry.asked.clear()
    summary = timed(program, lock_file.parent, ["scan", "--deps", lock_file], NPM_CONFIG_REGISTRY=registry.url)[
        "summary"
    ]
    if summary["allowed"] + summary["warned"] + summary["denied"] != count:
        raise BenchError(f"not every package has a full answer: {summary}")
    downloads = sum(path.endswith(".tgz") for path in registry.asked)
    print(f"  {len(registry.asked)} requests, {downloads} of them for archives")
    return downloads


def main(program: Path, archives: list[bytes], count: int, latency: float) -> None:
    with TemporaryDirectory() as name, Registry(latency) as registry:
        site, lock_file = Site(program, Path(name, "data")), Path(name, "package-lock.json")
        site.take_in(write_dump(Path(name, "all.zip"), [record("TEST-1", "npm", "part-0", [{"introduced": "0"}])]))
        write_lock_file(lock_file, registry, archives, count)
        print("Cold:", flush=True)
        scan(program, registry, lock_file, count)
        print("Again:", flush=True)
        if scan(program, registry, lock_file, count):
            raise BenchError("the second scan downloaded archives")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("archives", type=Path, help="a folder of npm tarballs, such as the corpus's `packages`")
    parser.add_argument("--packages", type=int, default=1000)
    parser.add_argument("--latency-ms", type=int, default=50)
    arguments = parser.parse_args()
    tarballs = [path.read_bytes() for path in sorted(arguments.archives.glob("*.tgz"))]
    if not tarballs:
        parser.error(f"{arguments.archives} holds no .tgz file")
    main(arguments.program.resolve(), tarballs, arguments.packages, arguments.latency_ms / 1000)
