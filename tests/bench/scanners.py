"""The command lines of Tidewaiter and its peers."""

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from answers import PackageKey, Planted, check_image, check_inventory, check_layers_were_read
from command import Command
from corpus import Specimen
from history import check_timeline
from oci import Image
from shell import run
from workspace import Workspace

# Left alone, the peers call outside hosts, and Kingfisher tries the keys that it finds.
WITHOUT_NETWORK = ("unshare", "-n") if os.geteuid() == 0 else ("unshare", "-n", "--map-root-user")


@dataclass(frozen=True)
class Tidewaiter:
    program: Path
    workspace: Workspace

    name = "Tidewaiter"
    DENIED = 1

    def version(self) -> str:
        return f"{self.name} {_last_word(run(self.program, '--version'))}"

    def image(self, specimen: Specimen, scanners: str = "secrets") -> Command:
        words = self._scan(self._target(specimen.image), "--offline", scanners=scanners)
        return Command(words, [self.DENIED], check=partial(check_image, specimen.planted))

    def history(self, versions: Sequence[Specimen]) -> Command:
        _, _, *arguments = self._scan(f"oci:{versions[0].image.layout.root}", "--offline")
        return Command([self.program, "history", *arguments], [self.DENIED], check=partial(check_timeline, versions))

    def inventory(self, image: Image, expected: Set[PackageKey]) -> Command:
        words = self._scan(self._target(image), "--offline", scanners="inventory", output="cyclonedx")
        return Command(words, check=partial(check_inventory, expected))

    def pull(self, reference: str, planted: Sequence[Planted]) -> Command:
        no_proxy = {"NO_PROXY": "*", "no_proxy": "*"}
        return Command(self._scan(reference), [self.DENIED], no_proxy, partial(check_image, planted))

    def files(self, *paths: Path) -> Command:
        """Expects nothing in them to be denied."""
        return Command(self._scan(*paths, "--offline"))

    def _target(self, image: Image) -> str:
        return f"oci:{image.layout.root}:{image.tag}"

    def _scan(self, *arguments: str | Path, scanners: str = "secrets", output: str = "json") -> list[str | Path]:
        options = ("--scanners", scanners, "--format", output, "--data-dir", self.workspace.cache)
        return [self.program, "scan", *arguments, *options]


@dataclass(frozen=True)
class Trivy:
    program: Path
    workspace: Workspace

    name = "Trivy"

    def version(self) -> str:
        # conda-forge's build calls itself "dev"; the record of its package knows better.
        for record in self.program.parents[1].glob("conda-meta/trivy-*.json"):
            return f"{self.name} {record.name.split('-')[1]}"
        return f"{self.name} {_last_word(run(*WITHOUT_NETWORK, self.program, '--version'))}"

    def image(self, specimen: Specimen) -> Command:
        source = f"{specimen.image.layout.root}:{specimen.image.tag}"
        scan = self._scan("image", "--input", source, "--scanners", "secret", "--image-config-scanners", "secret")
        return replace(scan, check=partial(check_layers_were_read, specimen.planted))

    def inventory(self, image: Image) -> Command:
        # For a jar it needs a database that it downloads, so it is spared those. Tidewaiter reads them.
        source = f"{image.layout.root}:{image.tag}"
        return self._scan("image", "--input", source, "--format", "cyclonedx", "--skip-files", "**/*.jar")

    def files(self, *paths: Path) -> Command:
        return self._scan("rootfs", *paths, "--scanners", "secret")

    def _scan(self, *arguments: str | Path) -> Command:
        options = ("--cache-dir", self.workspace.cache)
        offline = ("--offline-scan", "--skip-db-update", "--skip-version-check", "--disable-telemetry")
        words = [*WITHOUT_NETWORK, self.program, *arguments, *options, *offline]
        return Command(words, environment={"TMPDIR": str(self.workspace.temporary)})


@dataclass(frozen=True)
class Kingfisher:
    program: Path
    workspace: Workspace

    name = "Kingfisher"
    FOUND = 200
    FAILED = 1

    def __post_init__(self) -> None:
        # It compiles its rules on first use and keeps them. That belongs to installing it, not to a scan.
        self.files(self.workspace.temporary).run(self.workspace.memory)

    def version(self) -> str:
        return f"{self.name} {_last_word(run(*WITHOUT_NETWORK, self.program, '--version'))}"

    def image(self, specimen: Specimen) -> Command:
        scan = self._scan("docker", "--archive", _saved(specimen.image, self.workspace))
        check = partial(check_layers_were_read, specimen.planted)
        # It fails on zstd layers, and the check then has the table say so.
        return replace(scan, exit_codes=[*scan.exit_codes, self.FAILED], check=check)

    def files(self, *paths: Path) -> Command:
        return self._scan(*paths)

    def _scan(self, *arguments: str | Path) -> Command:
        words = [*WITHOUT_NETWORK, self.program, "scan", *arguments, "--no-validate", "--no-update-check"]
        environment = {
            "TMPDIR": str(self.workspace.temporary),
            "KF_RULE_CACHE_DIR": str(self.workspace.root / "kingfisher-rules"),
        }
        return Command(words, [0, self.FOUND], environment)


@dataclass(frozen=True)
class Syft:
    program: Path
    workspace: Workspace

    name = "Syft"

    def version(self) -> str:
        return f"{self.name} {_last_word(run(*WITHOUT_NETWORK, self.program, '--version'))}"

    def inventory(self, image: Image) -> Command:
        source = f"oci-archive:{_saved(image, self.workspace)}"
        environment = {"TMPDIR": str(self.workspace.temporary), "SYFT_CHECK_FOR_APP_UPDATE": "false"}
        return Command([*WITHOUT_NETWORK, self.program, source, "-o", "cyclonedx-json"], environment=environment)


Peer = Trivy | Kingfisher | Syft


def _saved(image: Image, workspace: Workspace) -> Path:
    """For a peer that cannot pick a tag from a layout: the same blobs, as `docker save` writes them."""
    archive = workspace.scratch / f"{image.tag}.tar"
    if not archive.exists():
        with archive.open("wb") as file:
            file.writelines(image.docker_save("app"))
    return archive


def _last_word(output: bytes) -> str:
    """Of the first line, which is where each of them puts its version."""
    return output.decode().partition("\n")[0].rpartition(" ")[2]
