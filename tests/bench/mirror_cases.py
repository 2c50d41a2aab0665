"""How fast the mirror is, and what it costs the service."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from archives import tar_of
from load_cases import ARTIFACTS, JOBS, Figure, Load
from postgres import Postgres, postgres, query
from shell import BenchError

ROUNDS = 5
PINS = 500
MANY_JOBS = 5_000
ROWS_A_SECOND = 10_000
TYPED_TABLES = """SELECT table_name FROM information_schema.columns JOIN information_schema.tables USING (table_name)
    WHERE column_name = 'source_key' AND table_type <> 'VIEW'"""


def _require_verdicts(url: str, count: int) -> None:
    if (found := int(query(url, "SELECT count(*) FROM verdicts"))) != count:
        raise BenchError(f"the mirror has {found} verdicts, and should have {count}")


def carry(load: Load) -> list[Figure]:
    """how many rows a second the mirror takes from the outbox and as a whole copy, and gives back"""
    with postgres() as server:
        site, url = load.site(), server.new_database()
        site.time("mirror", "sync", "--database-url", url)
        site.backfill(load.names_for(load.packages[:ARTIFACTS], MANY_JOBS))
        site.time("serve", "--drain")
        seconds = {
            "From the outbox": site.time("mirror", "sync", "--database-url", url),
            "A whole copy": site.time("mirror", "sync", "--database-url", server.new_database()),
            "`restore`": load.site().time("restore", "--database-url", url),
        }
        _require_verdicts(url, MANY_JOBS)
        stored = int(query(url, "SELECT count(*) FROM stored_rows"))
        typed = sum(int(query(url, f"SELECT count(*) FROM {table}")) for table in query(url, TYPED_TABLES).split())

    def figure(how: str) -> Figure:
        what, rate = f"{how}: {stored:,} stored rows, which make {typed:,} typed ones", stored / seconds[how]
        return Figure(what, f"{rate:,.0f} stored rows a second", f"{ROWS_A_SECOND:,}", rate >= ROWS_A_SECOND)

    return [figure(how) for how in seconds]


def _added_time(load: Load, server: Postgres, targets: Sequence[Path], what: str) -> Figure:
    def milliseconds_per_job(*options: str) -> float:
        site = load.site()
        site.backfill(targets)
        return 1000 * site.own_processor_seconds("serve", "--drain", *options) / len(targets)

    plain, mirrored = [], []
    for _ in range(ROUNDS):
        url = server.new_database()
        plain.append(milliseconds_per_job())
        mirrored.append(milliseconds_per_job("--database-url", url))
        _require_verdicts(url, len(targets))
    added = median(mirrored) / median(plain) - 1
    measured = f"{median(mirrored):.2f} ms against {median(plain):.2f} ms: {added:+.0%}"
    return Figure(f"The service's own processor time per job, {what} (medians)", measured, "+10%", added < 0.1)


def cost(load: Load) -> list[Figure]:
    """the processor time that the mirror adds to the service, without its sandboxes or PostgreSQL"""
    pinned, pins = load.scratch / "pinned.tar", "".join(f"library{number}==1.0\n" for number in range(PINS))
    pinned.write_bytes(b"".join(tar_of({"requirements.txt": pins.encode()})))
    with postgres() as server:
        return [
            _added_time(load, server, load.packages, f"{len(load.packages)} new packages"),
            _added_time(load, server, load.backlog, f"{JOBS:,} jobs over {ARTIFACTS} packages"),
            _added_time(load, server, load.names_for([pinned], JOBS // 2), f"reused, with {PINS} packages each"),
        ]


CASES: dict[str, Callable[[Load], list[Figure]]] = {case.__name__: case for case in (carry, cost)}
