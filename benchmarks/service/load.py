"""HTTP load from wrk, and servers to put it on."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import httpx

from tests.processes import Broker, Process, Service, free_port

SCRIPT = Path(__file__).with_name("requests.lua")


class Measured(NamedTuple):
    rate: float  # requests a second
    median: float  # milliseconds
    slowest_percent: float


def post(url: str, bodies: Sequence[object], connections: int, seconds: int = 4, paths: Sequence[str] = ()) -> Measured:
    """Send the bodies round and round, each connection waiting for its reply, to the URL or to `paths` in turn."""
    with listed(bodies, paths or [httpx.URL(url).raw_path.decode()]) as requests:
        return send(url, requests, connections, seconds)


@contextmanager
def listed(bodies: Sequence[object], paths: Sequence[str]) -> Iterator[str]:
    """A file of requests for `send`."""
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.writelines(f"{paths[n % len(paths)]} {json.dumps(body)}\n" for n, body in enumerate(bodies))
        listing.flush()
        os.fsync(listing.fileno())  # or the system would write it out during a timed run
        yield listing.name


def send(url: str, requests: str, connections: int, seconds: int) -> Measured:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-T30", "-s", SCRIPT, url]
    *figures, failed = json.loads(subprocess.check_output([*command, "--", requests, token_hex(8)]).splitlines()[-1])
    if failed:
        raise SystemExit(f"{failed} requests to {url} failed")
    return Measured(*figures)


class Peer(Process):
    """An app of peers.py, under uvicorn."""

    def __init__(self, folder: Path, app: str) -> None:
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", f"peers:{app}", f"--app-dir={SCRIPT.parent}", f"--port={port}"]
        super().__init__(folder, [*command, "--log-level=error", "--lifespan=off"])
        self.url = f"http://127.0.0.1:{port}"

    def answers(self) -> bool:
        return httpx.get(f"{self.url}/docs", trust_env=False).is_success


@contextmanager
def running(kind: type[Service | Broker | Peer], *arguments: str) -> Iterator:
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder), *arguments) as process:
        yield process
