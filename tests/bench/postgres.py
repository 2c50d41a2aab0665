"""A real PostgreSQL with its default settings, on a loopback port, in a temporary folder."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from shell import BenchError, run, tail

NOBODY = 65534
"""PostgreSQL refuses to run as root."""


def _program(name: str) -> str:
    """Debian keeps these out of the path."""
    return max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=name)


def query(url: str, sql: str) -> str:
    return run(_program("psql"), "--no-psqlrc", "--quiet", "-At", "--dbname", url, "--command", sql).decode().strip()


@dataclass(frozen=True)
class Postgres:
    address: str

    def new_database(self) -> str:
        """Gives its URL."""
        name = f"bench_{uuid4().hex}"
        query(f"{self.address}/postgres", f"CREATE DATABASE {name}")
        return f"{self.address}/{name}"


@contextmanager
def postgres() -> Iterator[Postgres]:
    user, password = NOBODY if os.geteuid() == 0 else None, uuid4().hex
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as name:
        folder, log = Path(name), Path(name) / "log"
        (folder / "password").write_text(password)
        for path in (folder, folder / "password") if user else ():
            os.chown(path, NOBODY, NOBODY)
        options = ["--no-sync", "--username=bench", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        initdb = [_program("initdb"), *options, "--locale=C", "cluster"]
        subprocess.run(initdb, cwd=folder, user=user, group=user, stdout=subprocess.DEVNULL, check=True)
        words = [_program("postgres"), "-D", "cluster", "-k", name, "-h", "127.0.0.1", "-p", str(port)]
        with log.open("wb") as said, subprocess.Popen(words, cwd=folder, user=user, group=user, stderr=said) as server:
            try:
                while b"ready to accept connections" not in log.read_bytes():
                    if server.poll() is not None:
                        raise BenchError(f"PostgreSQL did not start\n{tail(log.read_bytes())}")
                    time.sleep(0.05)
                yield Postgres(f"postgres://bench:{password}@127.0.0.1:{port}")
            finally:
                server.send_signal(signal.SIGQUIT)
