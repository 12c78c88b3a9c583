"""LaSVM on distorted digits: the test error as the examples grow. The stream is that of `train --distort`."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.images.digits import mnist
from passonce import Model
from passonce.data.distortions import distorted
from passonce.data.images import Images

STEP, FIRST_CHECKPOINT = 1000, 30_000  # examples; each later checkpoint has twice as many
HEADER = ("examples", "CPU minutes", "support vectors", "peak MB", "error %")


def growth(folder: Path, examples: int, minutes: float) -> Iterator[tuple]:
    (images, labels), (test, truth) = mnist(folder, "train"), mnist(folder, "t10k")
    model, spent, checkpoint = Model(learner="lasvm"), 0.0, FIRST_CHECKPOINT
    while model.version < examples and spent < minutes:
        began = time.process_time()
        rows = np.arange(model.version, min(model.version + STEP, examples)) % len(labels)
        model.learn(distorted(Images.of(images[rows]), model.version).fitted(28, 28, 1), labels[rows])
        spent += (time.process_time() - began) / 60
        if model.version in (checkpoint, examples) or spent >= minutes:
            checkpoint *= 2
            error = 100 * np.mean([answer["y"] for answer in model.predict(test)] != truth)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            yield model.version, spent, model.learner.size()["support_vectors"], peak, f"{error:.2f}"


def main() -> None:
    parser = report.parser(__doc__, needs_data=True)
    parser.add_argument("--examples", type=int, default=8_100_000, help="stop after this many")
    parser.add_argument("--minutes", type=float, default=60, help="or after this much CPU time; inf goes to the end")
    given = parser.parse_args()
    report.table("Distorted digits", HEADER, growth(given.data, given.examples, given.minutes))


if __name__ == "__main__":
    main()
