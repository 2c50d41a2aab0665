"""Fills a data directory for the console's benchmark, by really scanning all that is in it."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from advisory_site import Json, record, write_dump
from archives import tar_of
from fakes import Fakes
from oci import Layout, Step
from service import Site

ARTIFACTS, DISTINCT_ARCHIVES = 100_000, 2_000
PACKAGES, FLAWS_PER_PACKAGE = 200, 5
VERSIONS = 20
FINDINGS_OF_THE_LARGEST, PACKAGES_OF_THE_LARGEST = 100_000, 50_000
WAIVERS = 5_000


def _advisories() -> Iterator[Json]:
    for number in range(PACKAGES * FLAWS_PER_PACKAGE):
        flaw = record(f"BENCH-{number}", "PyPI", f"lib{number % PACKAGES}", [{"introduced": "0"}, {"fixed": "2.0"}])
        yield flaw | {"aliases": [f"CVE-2030-{10_000 + number}"], "summary": f"Made-up flaw number {number}"}


def _settings(tokens: list[str]) -> bytes:
    return "".join(f"TOKEN={token}\n" for token in tokens).encode()


def _archives(folder: Path, fakes: Fakes) -> list[Path]:
    """Each has a token that all have, and three of its own. Every token is in three files: twelve places."""
    shared, archives = fakes.github(), []
    for number in range(DISTINCT_ARCHIVES):
        settings = _settings([shared, fakes.github(), fakes.npm(), fakes.gitlab()])
        archives.append(folder / f"{number}.tar")
        archives[-1].write_bytes(b"".join(tar_of({f"config/{name}.env": settings for name in ("dev", "ci", "live")})))
    return archives


def _names(folder: Path, archives: list[Path]) -> list[Path]:
    names = [folder / f"team{number % 97}-service{number}-1.0.tar" for number in range(ARTIFACTS)]
    for number, name in enumerate(names):
        name.symlink_to(archives[number % len(archives)])
    random.Random(0).shuffle(names)
    return names


def _images(folder: Path, fakes: Fakes) -> list[str]:
    """Versions of an image with a thousand vulnerabilities."""
    layout = Layout(folder / "shop")
    metadata = "Metadata-Version: 2.1\nName: lib{}\nVersion: 1.0\n"
    installed = {
        f"site-packages/lib{it}-1.0.dist-info/METADATA": metadata.format(it).encode() for it in range(PACKAGES)
    }
    base = Step("RUN pip install -r requirements.txt", layout.add_layer(tar_of(installed)))
    for version in range(1, VERSIONS + 1):
        app = Step("COPY . /app", layout.add_layer(tar_of({"app/.env": _settings([fakes.github()])})))
        layout.add_image(f"v{version}", [base, app], f"2030-01-{version:02}T00:00:00Z", {})
    return [f"oci:{layout.root}:v{version}" for version in range(1, VERSIONS + 1)]


def _lock_file(count: int) -> str:
    packages = {f"node_modules/part{number}": {"version": "1.0.0", "license": "MIT"} for number in range(count)}
    return json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2)


def _reports(folder: Path, fakes: Fakes) -> list[Path]:
    """The largest of each kind, and one of a tenth of its size."""
    for name, share in (("large", 10), ("largest", 1)):
        tokens = [fakes.github() for _ in range(FINDINGS_OF_THE_LARGEST // share)]
        (folder / f"{name}.env").write_bytes(_settings(tokens))
        lock_file = _lock_file(PACKAGES_OF_THE_LARGEST // share).encode()
        (folder / f"{name}.tar").write_bytes(b"".join(tar_of({"package-lock.json": lock_file})))
    return sorted(folder.glob("large*"))


def _waivers(folder: Path) -> Path:
    """For findings that nothing has."""
    entry = '[[waiver]]\nfinding = "{:024x}"\nreason = "accepted"\nexpires = 2999-01-01\n'
    (folder / "waivers.toml").write_text("".join(entry.format(number) for number in range(WAIVERS)))
    return folder / "waivers.toml"


def fill(site: Site, folder: Path) -> None:
    fakes = Fakes("console")
    site.time("advisories", "import", write_dump(folder / "all.zip", _advisories()))
    site.time("waive", "--from", _waivers(folder))
    site.backfill([*_reports(folder, fakes), *_images(folder, fakes), *_names(folder, _archives(folder, fakes))])
    site.time("serve", "--drain")


def backlog(folder: Path) -> list[Path]:
    """Without reuse, it keeps every core busy for minutes, and commits many times a second."""
    words = random.Random(0).choices(["let", "value", "=", "call(", ");\n", "return", "if", "{", "}"], k=2_000_000)
    (folder / "busy.tar").write_bytes(b"".join(tar_of({"main.js": " ".join(words).encode()})))
    names = [folder / f"busy{number}.tar" for number in range(20_000)]
    for name in names:
        name.symlink_to("busy.tar")
    return names
