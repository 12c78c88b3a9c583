"""python -m benchmarks.service.crashes [COUNT]: simulated crashes, each compared bit for bit with a calm run."""

import logging
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

from tests.store.crashing import crash


def main(wanted: int = 10_000) -> None:
    logging.disable(logging.WARNING)  # each torn tail is logged
    outcomes = Counter[bool]()
    for seed in count():
        with tempfile.TemporaryDirectory() as folder:
            outcomes += crash(seed, Path(folder), wanted - outcomes.total())
        print(f"\r{outcomes.total():,} crashes in {seed + 1} scripts", end="", flush=True)
        if outcomes.total() == wanted:
            break
    print(f": nothing acknowledged was lost, and the event under way survived {outcomes[True]:,} of them")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
