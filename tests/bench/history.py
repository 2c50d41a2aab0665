"""Checks a timeline against what was planted in each tag."""

import json
from collections.abc import Sequence

from corpus import Specimen
from shell import BenchError


def check_timeline(versions: Sequence[Specimen], output: bytes) -> None:
    planted: dict[str, list[str]] = {}
    for version in versions:
        for secret in {each.secret_sha256 for each in version.planted}:
            planted.setdefault(secret, []).append(version.image.tag)
    timeline = json.loads(output)
    reported = {finding.get("secret_sha256"): finding["tags"] for finding in timeline["findings"]}
    for secret, tags in planted.items():
        if reported.get(secret) != tags:
            raise BenchError(f"{secret} is planted in {tags}, but reported in {reported.get(secret)}")
    if not all(version["complete"] for version in timeline["versions"]):
        raise BenchError("a version was not scanned in full")
