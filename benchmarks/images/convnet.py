"""The convnet's error on MNIST as distorted digits go by, on other images, and its speed against PyTorch."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.images.digits import mnist
from passonce import Model
from passonce.data.batch import Batch, Labels
from passonce.data.inputs.distortions import distorted
from passonce.data.inputs.images import Images
from passonce.learners.convnet.estimator import PERIOD
from passonce.learners.convnet.net import HIDDEN, MAPS, SIDES

BLOCK = 10_000
MARKS = (100_000, 300_000, 600_000, *range(1_000_000, 100_000_000, 500_000))
HEADER = ("error %", "error % that it expects", "CPU seconds")


def batch_of(images: Images, labels: np.ndarray) -> Batch:
    return Batch(images, Labels.of(labels.tolist()), np.ones(len(labels)), np.arange(1, len(labels) + 1))


def errors(model: Model, images: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    answers = model.predict_batch(batch_of(Images.of(images), labels))
    wrong = [answer["y"] != label for answer, label in zip(answers, labels)]
    return 100 * np.mean(wrong), 100 - 100 * np.mean([max(answer["proba"].values()) for answer in answers])


def one_pass(folder: Path) -> Iterator[tuple]:
    digits, test = mnist(folder, "train"), mnist(folder, "t10k")
    usps = [np.loadtxt(folder / "usps" / f"{part}.csv.gz", delimiter=",") for part in ("train", "test")]
    with np.load(folder / "orl_faces" / "faces.npz") as file:
        faces, people, known = file["images"], file["subject"], np.arange(400) % 10 < 7
    for name, ((x, y), held_out) in {
        "MNIST": (digits, test),
        "MNIST's first 50": ([part[:50] for part in digits], test),
        "USPS, dark on light": [
            (np.uint8(127.5 * (1 - t[:, 1:])).reshape(-1, 16, 16), np.int64(t[:, 0])) for t in usps
        ],
        "ORL faces, person by person": ((faces[known], people[known]), (faces[~known], people[~known])),
    }.items():
        model, start = Model(learner="convnet"), time.process_time()
        model.learn_batch(batch_of(Images.of(x), y))
        seconds = time.process_time() - start
        yield name, len(y), *errors(model, *held_out), seconds


def stream(folder: Path, count: int) -> Iterator[tuple]:
    (images, labels), test, model, seconds = (
        mnist(folder, "train"),
        mnist(folder, "t10k"),
        Model(learner="convnet"),
        0.0,
    )
    for first in range(0, count, BLOCK):
        rows, start = np.arange(first, first + BLOCK) % len(labels), time.process_time()
        model.learn_batch(batch_of(distorted(Images.of(images[rows]), first), labels[rows]))
        seconds += time.process_time() - start
        if model.version in MARKS or model.version >= count:
            yield model.version, *errors(model, *test), seconds


def torch_seconds(images: np.ndarray, labels: np.ndarray) -> float:
    """The same layers, minibatch and kind of step. It neither averages nor answers each image before learning it."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    pooled = [(nn.Conv2d(*shape), nn.MaxPool2d(2), nn.ReLU()) for shape in zip((1, *MAPS), MAPS, SIDES)]
    top = nn.Flatten(), nn.Linear(4 * MAPS[-1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 10)
    net = nn.Sequential(*sum(pooled, ()), *top).to(memory_format=torch.channels_last)  # its faster layout
    steps = torch.optim.RMSprop(net.parameters(), 1e-3)
    x, y = torch.tensor(np.pad(images, ((0, 0), (2, 2), (2, 2)))[:, None] / np.float32(255)), torch.tensor(labels)
    start = time.process_time()
    for inputs, targets in zip(x.split(PERIOD), y.split(PERIOD)):
        steps.zero_grad()
        nn.functional.cross_entropy(net(inputs), targets).backward()
        steps.step()
    return time.process_time() - start


def speeds(folder: Path) -> Iterator[tuple]:
    """A whole pass from a new model, so ours includes the rehearsals of its first images."""
    images, labels = mnist(folder, "train")
    Model(learner="convnet").learn_batch(batch_of(Images.of(images[:5]), labels[:5]))  # loads the kernels
    batch = batch_of(Images.of(images), labels)
    ours = report.best_of(1, lambda: Model(learner="convnet").learn_batch(batch), time.process_time).seconds
    theirs = torch_seconds(images, labels)
    yield len(labels) / ours, len(labels) / theirs, report.ratio(theirs / ours)


def main() -> None:
    parser = report.parser(__doc__, needs_data=True)
    parser.add_argument("--distort", type=int, metavar="N", help="learn this many distorted digits, such as 4000000")
    parser.add_argument("--torch", action="store_true", help="race PyTorch, which must be installed")
    given = parser.parse_args()
    if given.distort:
        report.table("Distorted digits", ("examples", *HEADER), stream(given.data, given.distort))
    elif given.torch:
        report.table("Images learned a second, on one core", ("convnet", "PyTorch", "ratio"), speeds(given.data))
    else:
        report.table("One pass", ("set", "examples", *HEADER), one_pass(given.data))


if __name__ == "__main__":
    main()
