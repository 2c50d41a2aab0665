"""One data directory, and the commands and services that the load benchmark runs on it."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from command import Command
from shell import BenchError, tail

TOKEN = "only-for-the-benchmark"


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    connection: HTTPConnection

    def ask(self, path: str, body: object = None) -> Any:
        """A POST if there is a body."""
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        self.connection.request(method, f"/api/v1/{path}", text, {"Authorization": f"Bearer {TOKEN}"})
        response = self.connection.getresponse()
        answer = json.load(response)
        if response.status >= 300:
            raise BenchError(f"{method} {path} answered {response.status}: {answer}")
        return answer

    def open_jobs(self) -> int:
        return int(self.ask("status")["open_jobs"])

    def wait_until(self, holds: Callable[[], object], pause_seconds: float = 0.005) -> None:
        while not holds():
            if self.process.poll() is not None:
                raise BenchError(f"the service exited with {self.process.returncode}")
            time.sleep(pause_seconds)

    def peak_bytes(self) -> int:
        """The kernel's own high-water mark, which leaves out the sandboxes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def processor_seconds(self) -> float:
        return _processor_seconds(self.process.pid)


def _processor_seconds(pid: int) -> float:
    """Without its children's."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Site:
    """Starts empty. It fetches no advisories."""

    def __init__(self, program: Path, scratch: Path, configuration: str) -> None:
        self._program, self._root = program, Path(mkdtemp(dir=scratch))
        self.data, self.log = self._root / "data", self._root / "log"
        (self._root / "config.toml").write_text(configuration)
        self.environment = {
            "TIDEWAITER_CONFIG": str(self._root / "config.toml"),
            "TIDEWAITER_DATA_DIR": str(self.data),
            "TIDEWAITER_TOKEN": TOKEN,
            # A password's finding has the same id only under the same key.
            "TIDEWAITER_IDENTITY_KEY": TOKEN,
            "TIDEWAITER_ADVISORIES_URL": "",
        }

    def time(self, *words: str | Path, exit_codes: Collection[int] = (0,)) -> float:
        return Command([self._program, *words], exit_codes, self.environment).run(self._root)

    def json(self, *words: str | Path, exit_codes: Collection[int] = (0,)) -> Any:
        self.time(*words, "--format", "json", exit_codes=exit_codes)
        return json.loads((self._root / "stdout").read_bytes())

    def own_processor_seconds(self, *words: str) -> float:
        with (
            self.log.open("wb") as log,
            subprocess.Popen([self._program, *words], stderr=log, env=os.environ | self.environment) as process,
        ):
            # Once it is reaped, its time is mixed with its children's.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds = _processor_seconds(process.pid)
        if process.returncode != 0:
            raise BenchError(f"`{words[0]}` exited with {process.returncode}\n{tail(self.log.read_bytes())}")
        return seconds

    def backfill(self, targets: Iterable[str | Path]) -> None:
        listing = self._root / "targets.txt"
        listing.write_text("\n".join(map(str, targets)))
        self.time("submit", "--lane", "backfill", "--from", listing)
        # Otherwise the next commit pays for what was written to set the case up.
        os.sync()

    @contextmanager
    def serve(self, *options: str, command: str = "serve") -> Iterator[Service]:
        """Ends with `kill -9`."""
        words = [str(self._program), command, "--listen", "127.0.0.1:0", *options]
        with (
            self.log.open("wb") as log,
            subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, env=os.environ | self.environment) as process,
        ):
            try:
                address = process.stdout.readline().decode().strip().partition("http://")[2] if process.stdout else ""
                if not address:
                    raise BenchError(f"the service did not start\n{tail(self.log.read_bytes())}")
                yield Service(process, HTTPConnection(address))
            finally:
                process.kill()
