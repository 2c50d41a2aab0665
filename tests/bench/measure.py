"""Measures one case: every scanner in turn, round after round."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from answers import UnreadError
from command import Command
from memory import MemoryWatch
from shell import progress
from workspace import Workspace

PEER_BUDGET_SECONDS = 60
"""A peer sits out a case's remaining rounds once its timed runs add up to this."""


@dataclass(frozen=True)
class Entry:
    """One scanner's part in a case. Each run starts with an empty cache, which all its commands share."""

    scanner: str
    timed: Sequence[Command]
    first: Sequence[Command] = ()
    """Run before the timed commands, and not measured."""


@dataclass(frozen=True)
class Case:
    title: str
    ours: Entry
    peers: Sequence[Entry] = ()
    goal: float | None = None
    """How many times faster than the fastest peer we mean to be."""
    allowance: float | None = None
    """Instead of a goal: how many times the fastest peer's time we may take."""
    slow_peers: Sequence[str] = ()
    """Those that are known to take at least twice as long as the fastest."""

    def without_slow_peers(self) -> "Case":
        return replace(self, peers=[peer for peer in self.peers if peer.scanner not in self.slow_peers])


@dataclass
class Score:
    scanner: str
    peak_bytes: int
    seconds: list[float] = field(default_factory=list)

    @property
    def median_seconds(self) -> float:
        return median(self.seconds)


@dataclass(frozen=True)
class Result:
    case: Case
    ours: Score
    peers: Sequence[Score]
    unread_by: Sequence[str]
    """The peers that were not timed, because they did not read the input."""


def measure(name: str, case: Case, workspace: Workspace, runs: int) -> Result:
    entries, scores, unread_by = [], [], []
    # Sampling takes processor time, so memory has a run of its own. It also warms the page cache.
    for entry in (case.ours, *case.peers):
        try:
            scores.append(_measure_memory(name, entry, workspace))
            entries.append(entry)
        except UnreadError as error:
            progress(f"{name}: {entry.scanner} is not timed: {error}")
            unread_by.append(entry.scanner)
    for number in range(1, runs + 1):
        for entry, score in zip(entries, scores, strict=True):
            if entry is case.ours or sum(score.seconds) < PEER_BUDGET_SECONDS:
                score.seconds.append(_run(entry, workspace))
                progress(f"{name}: {entry.scanner}, run {number}: {score.seconds[-1]:.3f} s")
    return Result(case, scores[0], scores[1:], unread_by)


def _measure_memory(name: str, entry: Entry, workspace: Workspace) -> Score:
    watch = MemoryWatch()
    _run(entry, workspace, watch)
    progress(f"{name}: {entry.scanner}, peak memory: {watch.peak_bytes / 2**20:.0f} MiB")
    return Score(entry.scanner, watch.peak_bytes)


def _run(entry: Entry, workspace: Workspace, watch: MemoryWatch | None = None) -> float:
    workspace.reset()
    for command in entry.first:
        command.run(workspace.memory)
    return sum(command.run(workspace.memory, watch) for command in entry.timed)
