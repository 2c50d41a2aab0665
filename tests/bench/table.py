"""Lays the results out as Markdown."""

import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from measure import PEER_BUDGET_SECONDS, Result, Score

ABSENT = "-"


def render(results: Mapping[str, Result], corpus: str, versions: Sequence[str], runs: int) -> str:
    scores = [score for result in results.values() for score in (result.ours, *result.peers)]
    scanners = list(dict.fromkeys(score.scanner for score in scores))
    rows = [
        ["Case", *scanners, "Ratio to fastest peer", "Goal", f"Peak MiB ({' / '.join(scanners)})"],
        ["---", *["---:"] * (len(scanners) + 3)],
        *(_row(name, result, scanners, runs) for name, result in results.items()),
    ]
    lines = [
        f"{_processor()}, {len(os.sched_getaffinity(0))} cores. The {corpus} corpus. {', '.join(versions)}.",
        "",
        f"Whole-process wall time with a warm page cache: the median of {_count(runs)}, interleaved.",
    ]
    if any(len(score.seconds) < runs for score in scores):
        lines.append(f"A peer gets no more runs of a case once it has used {PEER_BUDGET_SECONDS} s.")
    lines += ["Memory is the peak resident total of a command's processes, sampled in a separate run.", ""]
    return "\n".join(lines + [f"| {' | '.join(row)} |" for row in rows])


def _row(name: str, result: Result, scanners: Sequence[str], runs: int) -> list[str]:
    by_scanner = {score.scanner: score for score in (result.ours, *result.peers)}
    scores = [by_scanner.get(scanner) for scanner in scanners]
    times = [_time(score, runs) if score else ABSENT for score in scores]
    peaks = [f"{score.peak_bytes / 2**20:.0f}" if score else ABSENT for score in scores]
    unread = "".join(f" ({scanner} did not read the layers)" for scanner in result.unread_by)
    return [f"`{name}`: {result.case.title}{unread}", *times, *_ratio_and_goal(result), " / ".join(peaks)]


def _time(score: Score, runs: int) -> str:
    seconds = score.median_seconds
    text = f"{seconds:.3f} s" if seconds < 1 else f"{seconds:.2f} s"
    return text if len(score.seconds) == runs else f"{text} ({_count(len(score.seconds))})"


def _ratio_and_goal(result: Result) -> tuple[str, str]:
    goal = result.case.goal
    if not result.peers:
        return ABSENT, f"{goal:g}x" if goal else ABSENT
    ratio = min(peer.median_seconds for peer in result.peers) / result.ours.median_seconds
    if allowance := result.case.allowance:
        return f"{1 / ratio:.2f}x the time", f"at most {allowance:g}x, {'met' if 1 / ratio <= allowance else 'missed'}"
    return f"{ratio:.2f}x", f"{goal:g}x, {'met' if ratio >= goal else 'missed'}" if goal else ABSENT


def _count(runs: int) -> str:
    return "1 run" if runs == 1 else f"{runs} runs"


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
