"""Times `history` on a repository with many tags, against a registry on loopback that answers every request late.

Each image has a shared base, a layer that changes with every tenth tag, and a small one of its own.
"""

import argparse
import gzip
import hashlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from advisory_site import Json
from archives import tar_of
from late_server import LateServer, timed
from oci import CONFIG_TYPE, LAYER_TYPE, MANIFEST_TYPE
from shell import BenchError

REPOSITORY = "/v2/shop/app"
DEPTH = 10


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def add_blob(registry: LateServer, content: bytes, media_type: str) -> Json:
    registry.documents[f"{REPOSITORY}/blobs/{digest_of(content)}"] = content
    return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}


def add_image(registry: LateServer, number: int) -> None:
    names = ["base", f"libraries-{number // 10}", f"app-{number}"]
    tars = [b"".join(tar_of({name: b"nothing to see\n" * 1000})) for name in names]
    config = {"os": "linux", "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]}}
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": add_blob(registry, json.dumps(config).encode(), CONFIG_TYPE),
        "layers": [add_blob(registry, gzip.compress(tar, mtime=0), f"{LAYER_TYPE}+gzip") for tar in tars],
    }
    registry.documents[f"{REPOSITORY}/manifests/v{number}"] = json.dumps(manifest).encode()


def main(program: Path, count: int) -> None:
    with TemporaryDirectory() as home, LateServer() as registry:
        for number in range(count):
            add_image(registry, number)
        tags = json.dumps({"tags": [f"v{number}" for number in range(count)]}).encode()
        registry.documents |= {"/v2/": b"{}", f"{REPOSITORY}/tags/list": tags, f"{REPOSITORY}/manifests/latest": b""}
        for title, options in [(f"{DEPTH} of {count} tags", [f"--depth={DEPTH}"]), ("All", []), ("All again", [])]:
            print(f"{title}:", flush=True)
            registry.asked.clear()
            versions = timed(program, Path(home), ["history", f"{registry.host}/shop/app", *options])["versions"]
            print(f"  {len(registry.asked)} requests")
            if sum(version["complete"] for version in versions) != (DEPTH if options else count):
                raise BenchError("not every version was scanned in full")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--tags", type=int, default=1000)
    arguments = parser.parse_args()
    main(arguments.program.resolve(), arguments.tags)
