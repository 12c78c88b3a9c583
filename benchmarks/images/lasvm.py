"""LaSVM on distorted digits: the test error as the examples grow. The stream is that of `train --distort`."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.images.digits import mnist
from passonce import Model
from passonce.data.inputs.distortions import distorted
from passonce.data.inputs.images import Images

STEP, DOUBLINGS = 1000, [30_000 << n for n in range(9)]  # examples
BUDGET = 400_000  # support vectors. The default would be full before 8.1 million, and evicting costs accuracy.
EVERY = 10  # minutes, there is a checkpoint too
HEADER = ("examples", "CPU minutes", "support vectors", "peak MB", "error %")


def growth(folder: Path, examples: int, minutes: float) -> Iterator[tuple]:
    (images, labels), (test, truth) = mnist(folder, "train"), mnist(folder, "t10k")
    Model(learner="lasvm").learn(images[:9], labels[:9])  # compiles
    model, spent = Model(learner="lasvm", budget=BUDGET), 0.0
    while model.version < examples and spent < minutes:
        began, before = time.process_time(), spent
        rows = np.arange(model.version, min(model.version + STEP, examples)) % len(labels)
        model.learn(distorted(Images.of(images[rows]), model.version).fitted(28, 28, 1), labels[rows])
        spent += (time.process_time() - began) / 60
        if model.version in (*DOUBLINGS, examples) or spent >= minutes or spent // EVERY > before // EVERY:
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
