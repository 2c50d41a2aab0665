"""The benchmark's inputs, made from real Debian, PyPI and npm packages.

images      an OCI layout, tags v1 to vN: the versions of one application image
packages    the npm tarballs and PyPI files that the newest version is made of
tree        the newest version's files, unpacked, with nothing planted
truth.json  every planted credential: its SHA-256, and per tag its layer position and path

The base layer is rebuilt now and then and the dependencies move on, as on a real registry:
the layer digests change while most files stay the same.
"""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

import install
from answers import Planted, read_truth, write_truth
from archives import tar_of
from fakes import Fakes
from oci import PATH_VARIABLE, Image, Layer, Layout, Step
from shell import BenchError, progress, run

RECIPE_FOLDER = Path(__file__).resolve().parent / "recipes"
RECIPES = sorted(file.stem for file in RECIPE_FOLDER.glob("*.json"))
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
FIRST_BUILD = 1_750_000_000
WEEK = 7 * 86_400
APP_POSITION = 4


class Version(TypedDict, total=False):
    """What changed since the version before. The first version names both `python` and `node`."""

    rebuild_base: bool
    python: list[str]
    node: list[str]


class Recipe(TypedDict):
    seed: str
    codec: str
    debian: list[str]
    python: list[str]
    node: list[str]
    versions: list[Version]


@dataclass(frozen=True)
class Specimen:
    """An image, and what a scan of it must find."""

    image: Image
    planted: list[Planted]


@dataclass(frozen=True)
class Corpus:
    root: Path

    @staticmethod
    def prepared(work: Path, recipe: str = RECIPES[0]) -> "Corpus":
        """The corpus of one of RECIPES, which is built under `work` unless it is there already."""
        corpus = Corpus(work / "corpora" / recipe)
        if not (corpus.root / "truth.json").exists():
            shutil.rmtree(corpus.root, ignore_errors=True)
            corpus._build(RECIPE_FOLDER / f"{recipe}.json")
        return corpus

    def versions(self) -> list[Specimen]:
        layout = Layout(self.root / "images")
        return [Specimen(Image(layout, tag), planted) for tag, planted in read_truth(self.root / "truth.json").items()]

    def newest(self) -> Specimen:
        return self.versions()[-1]

    def packages(self) -> list[Path]:
        return sorted((self.root / "packages").iterdir())

    def tree(self) -> Path:
        return self.root / "tree"

    def _build(self, recipe_file: Path) -> None:
        if os.geteuid() != 0:
            raise BenchError("building the corpus needs root, for debootstrap")
        install.debian_programs("debootstrap", "zstd", "npm")
        progress(f"building the corpus in {self.root}")
        recipe: Recipe = json.loads(recipe_file.read_text())
        staging = self.root / "staging"
        builder = _Builder(recipe, staging, Layout(self.root / "images"))
        truth = {}
        for number, version in enumerate(recipe["versions"], 1):
            truth[f"v{number}"] = builder.add_version(number, version)
            progress(f"v{number} built")
        builder.fetch_packages(self.root / "packages")
        builder.copy_tree(self.tree())
        shutil.rmtree(staging)
        # Written last, because it marks the corpus as complete.
        write_truth(self.root / "truth.json", truth)


class _Builder:
    """Keeps the latest version's three parts unpacked, and replaces a part when the recipe changes it."""

    def __init__(self, recipe: Recipe, staging: Path, layout: Layout) -> None:
        self._recipe, self._layout = recipe, layout
        self._base, self._python, self._node = staging / "base", staging / "python", staging / "node"
        self._layers: dict[Path, Layer] = {}
        self._requirements: list[str] = []
        self._fakes = Fakes(recipe["seed"])
        self._lasting_token = self._fakes.github()
        staging.mkdir(parents=True)
        self._install_debian()

    def add_version(self, number: int, version: Version) -> list[Planted]:
        tag, mtime, codec = f"v{number}", FIRST_BUILD + number * WEEK, self._recipe["codec"]
        self._update_layers(version, mtime)
        own, removed, in_env = self._tokens_for(number)
        files = {
            "app/settings.py": f'RELEASE = "{tag}"\nGITHUB_TOKEN = "{self._lasting_token}"\n'.encode(),
            "app/deploy.yaml": f"release: {tag}\napi_token: {own}\n".encode(),
            "app/build.env": f"BUILD_TOKEN={removed}\n".encode(),
        }
        steps = [
            Step("COPY base /", self._layers[self._base]),
            Step("COPY python /", self._layers[self._python]),
            Step("COPY node /", self._layers[self._node]),
            Step("COPY app /app", self._layout.add_layer(tar_of(files, mtime), codec)),
            Step("RUN rm /app/build.env", self._layout.add_layer(tar_of({"app/.wh.build.env": b""}, mtime), codec)),
        ]
        created = datetime.fromtimestamp(mtime, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._layout.add_image(tag, steps, created, {"Env": [PATH_VARIABLE, f"SERVICE_TOKEN={in_env}"]})
        return [
            Planted.of(self._lasting_token, APP_POSITION, "app/settings.py"),
            Planted.of(own, APP_POSITION, "app/deploy.yaml"),
            Planted.of(removed, APP_POSITION, "app/build.env", deleted=True),
            Planted.of(in_env),
        ]

    def fetch_packages(self, folder: Path) -> None:
        folder.mkdir()
        lock = json.loads((self._node / "opt/web/package-lock.json").read_text())["packages"]
        installed = {
            f"{entry.get('name', path.rpartition('node_modules/')[2])}@{entry['version']}"
            for path, entry in lock.items()
            if path and not entry.get("optional")
        }
        run("npm", "pack", "--loglevel=error", "--ignore-scripts", "--prefer-offline", *sorted(installed), cwd=folder)
        run(*PIP, "download", "--dest", folder, *self._requirements)

    def copy_tree(self, folder: Path) -> None:
        folder.mkdir()
        for part in (self._base, self._python, self._node):
            run("cp", "-a", f"{part}/.", folder)

    def _tokens_for(self, number: int) -> list[str]:
        fakes = self._fakes
        kinds = [fakes.github, fakes.slack, fakes.stripe, fakes.gitlab, fakes.npm, fakes.sendgrid]
        return [kinds[(number + offset) % len(kinds)]() for offset in range(3)]

    def _update_layers(self, version: Version, mtime: int) -> None:
        if version.get("rebuild_base") or self._base not in self._layers:
            self._pack(self._base, mtime)
        if "node" in version:
            self._install_node(self._recipe["node"] + version["node"])
            self._pack(self._node, mtime)
        if "python" in version:
            self._install_python(self._recipe["python"] + version["python"])
        # Packed for every version, so its digest changes even when no file in it does.
        self._pack(self._python, mtime)

    def _pack(self, part: Path, mtime: int) -> None:
        tar = run("tar", "--sort=name", f"--mtime=@{mtime}", "--numeric-owner", "-C", part, "-c", ".")
        self._layers[part] = self._layout.add_layer([tar], self._recipe["codec"])

    def _install_debian(self) -> None:
        include = "--include=" + ",".join(self._recipe["debian"])
        run("debootstrap", "--variant=minbase", include, "bookworm", self._base)
        for leftover in ("var/cache/apt", "var/lib/apt/lists", "dev"):
            shutil.rmtree(self._base / leftover)

    def _install_python(self, requirements: list[str]) -> None:
        shutil.rmtree(self._python, ignore_errors=True)
        flags = ("--no-compile", "--no-warn-conflicts", "--root-user-action=ignore")
        run(*PIP, "install", *flags, "--target", self._python / "opt/py", *requirements)
        self._requirements = requirements

    def _install_node(self, requirements: list[str]) -> None:
        shutil.rmtree(self._node, ignore_errors=True)
        app = self._node / "opt/web"
        app.mkdir(parents=True)
        (app / "package.json").write_text('{"name":"web","version":"1.0.0"}')
        run("npm", "install", "--loglevel=error", "--ignore-scripts", "--no-audit", "--no-fund", *requirements, cwd=app)
