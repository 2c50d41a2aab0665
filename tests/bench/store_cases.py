"""How the commands fare with a large data file, and on a slow disk."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from load_cases import JOBS, Figure, Load
from service import Site
from shell import run

FEW_IMAGES, MANY_IMAGES = 84, 84_000
"""Each has twelve results."""
ROUNDS = 5
VERDICTS = (0, 1, 3)


def _seconds_to_start(site: Site) -> float:
    """Leaves the data file as `kill -9` does."""
    started = time.perf_counter()
    with site.serve("--offline") as service:
        service.ask("status")
        return time.perf_counter() - started


def _quick_commands(site: Site, package: Path, number: int) -> Iterator[tuple[str, float]]:
    leaky = f"registry.invalid/filled{10 * number + 9}:{10 * number + 9}"
    report = site.json("why", leaky, exit_codes=VERDICTS)["reports"][0]
    yield "`scan` of a new package", site.time("scan", package, exit_codes=VERDICTS)
    yield "`scan` again", site.time("scan", package, exit_codes=VERDICTS)
    yield "`why`", site.time("why", leaky, exit_codes=VERDICTS)
    yield "`wait`", site.time("wait", leaky, exit_codes=VERDICTS)
    yield "`status`", site.time("status")
    yield "`cache stats`", site.time("cache", "stats")
    yield "`cache list`", site.time("cache", "list")
    yield "`cache show`", site.time("cache", "show", report["digest"])
    yield "`waive`", site.time("waive", report["findings"][0]["id"], "--reason", f"round {number}", "--expires", "1d")
    yield "A start of `serve`, to its first answer", _seconds_to_start(site)
    yield "`status` after `kill -9`", site.time("status")
    yield "`submit` after `kill -9`", site.time("submit", package)
    yield "`submit`", site.time("submit", package, "--scanners", "secrets")


def _whole_file_commands(load: Load, site: Site) -> Iterator[tuple[str, float]]:
    for database in (site.data / "advisories").glob("*.db"):
        database.touch()
    yield "The first `scan` after the advisories change", site.time("scan", load.packages[0], exit_codes=VERDICTS)
    yield "`advisories import`, which reviews all", site.time("advisories", "import", load.advisories)
    yield "`cache verify`", site.time("cache", "verify")
    yield "`doctor`", site.time("doctor")
    yield "`backup`", site.time("backup", site.data.with_name("backup"))
    yield "`restore`", Site(load.program, load.scratch, "").time("restore", site.data.with_name("backup"))
    run(load.filler, site.data, str(MANY_IMAGES // 10))
    yield "`cache prune --all`, once a tenth is replaced", site.time("cache", "prune", "--all")


def million(load: Load) -> list[Figure]:
    """every command with a million results in the data file"""
    sites = {count: load.site() for count in (FEW_IMAGES, MANY_IMAGES)}
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for count, site in sites.items():
        run(load.filler, site.data, str(count))
        site.time("serve", "--drain", "--offline")
    os.sync()
    for number, package in enumerate(sorted(load.packages, key=lambda it: it.stat().st_size)[:ROUNDS]):
        for count, site in sites.items():
            for what, taken in _quick_commands(site, package, number):
                seconds[what][count].append(taken)

    def figure(what: str) -> Figure:
        few, many = (1000 * median(seconds[what][count]) for count in sites)
        return Figure(f"{what}, against a thousand results (medians)", f"{many:.1f} ms against {few:.1f} ms")

    stats = sites[MANY_IMAGES].json("cache", "stats")
    size = Figure(f"The data file with {stats['results']:,} results", f"{stats['file_bytes'] / 2**20:,.0f} MiB")
    whole = [Figure(what, f"{taken:.2f} s") for what, taken in _whole_file_commands(load, sites[MANY_IMAGES])]
    return [size, *map(figure, seconds), *whole]


def disk(load: Load) -> list[Figure]:
    """the flushes that scans and a drain wait for, when each takes 10 ms"""
    library, log = load.scratch / "slow_disk.so", load.scratch / "flushes"
    run("cc", "-shared", "-fPIC", "-O", "-o", library, Path(__file__).with_name("slow_disk.c"))

    def figure(what: str, site: Site, *words: str | Path) -> Figure:
        log.write_bytes(b"")
        site.environment |= {"LD_PRELOAD": str(library), "FLUSH_LOG": str(log)}
        seconds = site.time(*words, exit_codes=VERDICTS)
        return Figure(f"{what}, on a slow disk", f"{log.stat().st_size} flushes, {seconds:.2f} s")

    with_image = load.site()
    return [
        figure("An image, with a new data file", with_image, "scan", load.image),
        figure("The same again", with_image, "scan", load.image),
        figure(f"{len(load.packages)} packages", load.site(), "scan", *load.packages),
        figure(f"A drain of {JOBS:,} jobs", load.with_backlog(), "serve", "--drain"),
    ]


CASES: dict[str, Callable[[Load], list[Figure]]] = {case.__name__: case for case in (million, disk)}
