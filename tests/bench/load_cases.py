"""What the load benchmark measures, and the goal for each figure."""

import json
import random
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any

from service import Service, Site
from shell import BenchError, progress

ARTIFACTS, JOBS = 200, 2_000
SHALLOW, DEEP = 1_000, 100_000
ROUNDS = 41
LEASES = 800
KILLS = 20
IDLE_SECONDS = 10
REGISTRY = "[[registries]]\nname = 'nowhere'\nurl = 'https://registry.invalid'"
"""Its images are only ever queued, or leased by an offline worker, which rejects them at once."""


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    goal: str = ""
    is_met: bool = True


@dataclass(frozen=True)
class Load:
    program: Path
    filler: Path
    """What `fill.rs` builds."""
    scratch: Path
    image: str
    packages: Sequence[Path]
    advisories: Path

    @cached_property
    def _imported(self) -> Path:
        site = Site(self.program, self.scratch, "")
        site.time("advisories", "import", self.advisories)
        return site.data / "advisories"

    def site(self, configuration: str = "") -> Site:
        site = Site(self.program, self.scratch, configuration)
        shutil.copytree(self._imported, site.data / "advisories")
        return site

    def names_for(self, artifacts: Sequence[Path], count: int) -> list[Path]:
        """Equally many for each artifact, in a shuffled order."""
        folder, names = Path(mkdtemp(dir=self.scratch)), []
        for number in range(count):
            artifact = artifacts[number % len(artifacts)]
            names.append(folder / f"{number}-{artifact.name}")
            names[-1].symlink_to(artifact)
        random.Random(0).shuffle(names)
        return names

    @cached_property
    def backlog(self) -> list[Path]:
        if len(self.packages) < ARTIFACTS:
            raise BenchError(f"the corpus has {len(self.packages)} packages, and this needs {ARTIFACTS}")
        return self.names_for(random.Random(0).sample(self.packages, ARTIFACTS), JOBS)

    def with_backlog(self, configuration: str = "") -> Site:
        site = self.site(configuration)
        site.backfill(self.backlog)
        return site

    def reports(self, site: Site) -> list[Any]:
        site.time("cache", "verify")
        return list(site.json("why", *self.backlog, exit_codes=(0, 1, 3))["reports"])


def _differing(reports: Sequence[Any], expected: Sequence[Any]) -> int:
    """Leaves out what tells of the run: times, and which job made each result."""
    lasting = ("target", "digest", "verdict", "findings", "gaps", "packages")
    return sum(any(one[key] != other[key] for key in lasting) for one, other in zip(reports, expected, strict=True))


def _scanned_once(reports: Sequence[Any], how: str) -> Figure:
    rows = [row for report in reports for row in report["invocations"] if row["source"] == "ran"]
    runs = Counter((row["input"], row["scanner"]) for row in rows)
    count = len({digest for digest, _ in runs} - {digest for (digest, _), times in runs.items() if times > 1})
    return Figure(f"Artifacts with one run of each scanner, {how}", str(count), str(ARTIFACTS), count == ARTIFACTS)


def drain(load: Load) -> list[Figure]:
    """2,000 jobs over 200 packages, against one job at a time with reuse off"""
    sites = [load.with_backlog() for _ in range(5)]
    seconds = median(site.time("serve", "--drain") for site in sites)
    one_by_one = load.with_backlog("worker.max_concurrent = 1")
    slow_seconds = one_by_one.time("serve", "--drain", "--no-reuse")
    reports = load.reports(sites[0])
    if differing := _differing(reports, load.reports(one_by_one)):
        raise BenchError(f"{differing} reports differ between the two drains")
    ratio = slow_seconds / seconds
    measured = f"{seconds:.2f} s against {slow_seconds:.1f} s: {ratio:.1f}x"
    return [
        _scanned_once(reports, f"after {JOBS:,} jobs"),
        Figure("Drain (median of 5) against one job at a time without reuse", measured, "10x", ratio >= 10),
    ]


def kills(load: Load) -> list[Figure]:
    """the same backlog, with `kill -9` at 20 random points"""
    calm, killed = load.with_backlog(), load.with_backlog()
    calm.time("serve", "--drain")
    interrupted = 0
    for left in sorted(random.Random(0).sample(range(1, JOBS), KILLS), reverse=True):
        with killed.serve() as service:
            _wait_for_backlog(service, left)
        interrupted += killed.json("status")["open_jobs"] > 0
    killed.time("serve", "--drain")
    reports = load.reports(killed)
    differing = _differing(reports, load.reports(calm))
    return [
        Figure(f"Reports that differ after {interrupted} kills in mid-drain", str(differing), "0", differing == 0),
        _scanned_once(reports, "after the kills"),
    ]


def _wait_for_backlog(service: Service, left: int, pause_seconds: float = 0.005) -> None:
    service.wait_until(lambda: service.open_jobs() <= left, pause_seconds)


def _seconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def _seconds_to_ask(service: Service, path: str, body: object = None) -> float:
    started = time.perf_counter()
    service.ask(path, body)
    return time.perf_counter() - started


def _seconds_per_lease(site: Site, round_number: int) -> float:
    """From the log, which leaves out the service's start. The queue is filled up again afterwards."""
    before = site.json("status")["open_jobs"]
    with site.serve("--offline", "--log-format", "json") as service:
        _wait_for_backlog(service, before - LEASES - 100)
    lines = [json.loads(line) for line in site.log.read_text().splitlines() if '"rejected"' in line][:LEASES]
    spent = before - site.json("status")["open_jobs"]
    site.backfill(f"registry.invalid/again{round_number}:{number}" for number in range(spent))
    return _seconds_between(lines[0]["timestamp"], lines[-1]["timestamp"]) / len(lines)


def depth(load: Load) -> list[Figure]:
    """submit, lease and status with 100,000 jobs queued, against 1,000"""
    sites = {count: load.site(REGISTRY) for count in (SHALLOW, DEEP)}
    for count, site in sites.items():
        site.backfill(f"registry.invalid/app{number % 500}:{number}" for number in range(count))
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as cleanup:
        consoles = {count: cleanup.enter_context(site.serve("--roles", "console")) for count, site in sites.items()}
        for number in range(ROUNDS):
            for count, site in sites.items():
                seconds["`submit`"][count].append(site.time("submit", f"registry.invalid/typed:{number}"))
                seconds["`status`"][count].append(site.time("status"))
            for count, console in consoles.items():
                order = {"target": f"registry.invalid/posted:{number}"}
                seconds["Submit by API"][count].append(_seconds_to_ask(console, "jobs", order))
                seconds["Status by API"][count].append(_seconds_to_ask(console, "status"))
    for number in range(5):
        for count, site in sites.items():
            seconds["Leasing and ending a job"][count].append(_seconds_per_lease(site, number))

    def figure(what: str) -> Figure:
        shallow, deep = (1000 * median(seconds[what][count]) for count in (SHALLOW, DEEP))
        measured = f"{deep:.2f} ms against {shallow:.2f} ms: {deep / shallow:.2f}x"
        return Figure(f"{what}, {DEEP:,} queued against {SHALLOW:,} (medians)", measured, "2x", deep <= 2 * shallow)

    return [figure(what) for what in seconds]


def memory(load: Load) -> list[Figure]:
    """the service's memory while it drains 100,000 jobs, and its processor time once idle"""
    site, smallest = load.site(), sorted(load.packages, key=lambda package: package.stat().st_size)[:100]
    site.backfill(load.names_for(smallest, DEEP))
    with site.serve() as service:
        started = time.perf_counter()
        _wait_for_backlog(service, 0, pause_seconds=0.1)
        seconds, peak = time.perf_counter() - started, service.peak_bytes() / 2**20
        progress(
            f"drained in {seconds:.0f} s; the data file has {site.json('cache', 'stats')['file_bytes'] / 2**20:.0f} MiB"
        )
        before = service.processor_seconds()
        time.sleep(IDLE_SECONDS)
        share = (service.processor_seconds() - before) / IDLE_SECONDS
    what = f"Peak memory outside the sandboxes, draining {DEEP:,} jobs over 100 small packages in {seconds:.0f} s"
    return [
        Figure(what, f"{peak:.0f} MiB", "150 MiB", peak < 150),
        Figure(f"Share of one core when idle, over {IDLE_SECONDS} s", f"{share:.1%}", "1%", share < 0.01),
    ]


def wake(load: Load) -> list[Figure]:
    """how soon an idle worker that does not poll takes up what another process submits"""
    site, waits = load.site("worker.idle_poll_secs = 86400"), []
    with site.serve() as service:
        for name in load.names_for([min(load.packages, key=lambda package: package.stat().st_size)], ROUNDS):
            time.sleep(0.1)
            number = site.json("submit", name)["jobs"][0]["id"]
            _wait_for_backlog(service, 0)
            job = service.ask(f"jobs/{number}")
            waits.append(_seconds_between(job["submitted_at"], job["ended_at"]))
    usual, worst = 1000 * median(waits), 1000 * max(waits)
    what = f"From a submission in another process to its verdict, {ROUNDS} times"
    return [Figure(what, f"median {usual:.0f} ms, at most {worst:.0f} ms", "100 ms", worst <= 100)]


CASES: dict[str, Callable[[Load], list[Figure]]] = {case.__name__: case for case in (drain, kills, depth, memory, wake)}
