"""Says what was planted in an image, and checks Tidewaiter's report against it."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from shell import BenchError

Json = dict[str, Any]
PackageKey = str
"""A package URL without its qualifiers and escapes, in lower case."""
LEAST_SHARE_OF_PACKAGES = 0.97
"""The peers also list each package.json inside another package, such as its examples. Tidewaiter does not."""


class UnreadError(BenchError):
    """A peer did not read the image's layers."""


@dataclass(frozen=True)
class Planted:
    """A made-up credential and its place. One in the image's Env has neither position nor path."""

    secret_sha256: str
    position: int | None
    path: str | None
    deleted: bool

    @staticmethod
    def of(token: str, position: int | None = None, path: str | None = None, *, deleted: bool = False) -> "Planted":
        return Planted(hashlib.sha256(token.encode()).hexdigest(), position, path, deleted)

    def is_at(self, location: Json) -> bool:
        position = location["layer"]["position"] if location["layer"] else None
        return (
            position == self.position
            and (self.path is None or location["path"] == self.path)
            and location["in_final_image"] == (not self.deleted)
        )


def write_truth(file: Path, truth: Mapping[str, Sequence[Planted]]) -> None:
    file.write_text(json.dumps(truth, default=asdict, indent=1))


def read_truth(file: Path) -> dict[str, list[Planted]]:
    """What was planted in each tag, oldest tag first."""
    return {tag: [Planted(**entry) for entry in entries] for tag, entries in json.loads(file.read_text()).items()}


def check_image(planted: Sequence[Planted], output: bytes) -> None:
    try:
        (report,) = json.loads(output)["reports"]
        problems = _missed(planted, report["findings"]) + _unplanted(planted, report["findings"])
        if "SCAN_INCOMPLETE" in report["verdict"]["reasons"]:
            problems.append(f"the scan did not finish: {report['gaps']}")
    except (KeyError, TypeError, ValueError) as error:
        raise BenchError(f"the output is not one JSON report: {error!r}") from error
    if problems:
        raise BenchError("\n  ".join([f"wrong answer for {report['target']}:", *problems]))


def _missed(planted: Sequence[Planted], findings: list[Json]) -> list[str]:
    reported = {finding.get("secret_sha256"): finding["locations"] for finding in findings}
    problems = []
    for secret in planted:
        locations = reported.get(secret.secret_sha256)
        if locations is None:
            problems.append(f"missed {secret}")
        elif not any(secret.is_at(location) for location in locations):
            problems.append(f"misplaced {secret}: reported at {locations}")
    return problems


def _unplanted(planted: Sequence[Planted], findings: list[Json]) -> list[str]:
    known = {secret.secret_sha256 for secret in planted}
    return [
        f"false alarm: {finding['rule']} ({finding['severity']}) at {finding['locations'][:3]}"
        for finding in findings
        if finding["severity"] in ("high", "critical") and finding.get("secret_sha256") not in known
    ]


def check_layers_were_read(planted: Sequence[Planted], output: bytes) -> None:
    """For a peer, which may pass over a layer that it cannot read, and would then seem fast."""
    if not any(Path(secret.path).name.encode() in output for secret in planted if secret.path):
        raise UnreadError("it reports no planted file")


def packages_in(cyclonedx: bytes) -> set[PackageKey]:
    purls = (component["purl"] for component in json.loads(cyclonedx)["components"] if "purl" in component)
    return {_key_of(purl) for purl in purls}


def _key_of(purl: str) -> PackageKey:
    name, at, version = unquote(purl.partition("?")[0]).lower().rpartition("@")
    # To PyPI, a dot, an underscore and a hyphen in a name are the same.
    return (re.sub(r"[._]", "-", name) if name.startswith("pkg:pypi/") else name) + at + version


def check_inventory(expected: Set[PackageKey], output: bytes) -> None:
    listed = packages_in(output)
    if not listed or len(expected & listed) < LEAST_SHARE_OF_PACKAGES * len(expected):
        raise BenchError(f"{len(listed)} packages are listed; of {len(expected)}, these are not: {expected - listed}")
