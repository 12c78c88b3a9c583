"""Runs shards on Ray, which schedules them and runs those of a lost worker again."""

import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from passonce.errors import BadInput, Unavailable, shown
from passonce.model import Model
from passonce.training.parallel import Assignment, Outcome, are_sorted, learn_shard, train_in_shards
from passonce.training.passes import Plan, Trained, train
from passonce.training.sources import Files

RETRIES = 5
PRIVATE = {  # Ray reads these as it is imported
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this makes Ray listen on loopback only
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
}


def train_on_ray(model: Model, files: Files, address: str, plan: Plan, count: int | None = None) -> Trained:
    """Files that are sorted by label are shuffled and learned here, unless the plan forbids that."""
    if not find_spec("ray"):
        raise BadInput("Ray is not installed: in a clone of passonce, run pip install '.[ray]'")
    if plan.shuffle is None and all(map(os.path.isfile, files.paths)) and are_sorted(model, files):
        return train(model, files, plan)
    with ExitStack() as stack:

        def run(seed: bytes, shards: list[list[Assignment]]) -> Iterator[Outcome]:
            stack.enter_context(connected(address))  # not before, so that a mistake in the job is told at once
            return run_on_ray(seed, shards)

        return Trained(train_in_shards(model, files, run, count), 1)


def run_on_ray(seed: bytes, shards: list[list[Assignment]]) -> Iterator[Outcome]:
    import ray

    task, shared = ray.remote(num_cpus=1, max_retries=RETRIES)(learn_shard), ray.put(seed)
    pending = [task.remote(shared, jobs) for jobs in shards]
    try:
        while pending:
            yield ray.get(pending.pop(0))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise Unavailable(f"a shard could not be learned on Ray: {cause}") from None


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A cluster's address, or `local` for a private Ray that lasts as long as this block."""
    if address == "local":
        os.environ.update(PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex())
    else:
        _require_listening(address)
    import ray

    if address == "local":
        # Even with no dashboard and no statistics, this process would ask cloud metadata services where it runs.
        ray._private.node.Node.start_api_server = lambda *_, **__: None
    try:
        ray.init(address, logging_level="error", log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise Unavailable(f"cannot use Ray at {shown(address)}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _require_listening(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if address == "auto":
        return
    if not (found := re.fullmatch(r"(?:ray://)?\[?([^\s/]+?)\]?:([0-9]{1,5})", address)):
        raise BadInput(f"a Ray address is local, auto, HOST:PORT or ray://HOST:PORT, not {shown(address)}")
    try:
        socket.create_connection((found[1], int(found[2])), timeout=10).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise Unavailable(f"no Ray answers at {shown(address)}: {error}") from None
