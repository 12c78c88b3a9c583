"""Scores guesses against labels. Every sum runs row by row, so its bits do not depend on where batches were cut."""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, routine, step

LARGEST = 1e100  # errors and targets are cut off here, and weights below, so that sums of their products stay finite
LIGHTEST, HEAVIEST = 1e-50, 1e50
LEAST_PROBABILITY = 1e-7  # so one row adds at most 16.1 to the log loss
RARE = 0.4  # of two classes, one with less than this share is clearly the rarer
CHANCE_BINS = 10

# A judged row. SCORE ranks class 1 against class 0. CHANCE is the probability that was given to an event (class 1 of
# two, or the likeliest of many) and SURPRISE is 1 - CHANCE if it happened, else -CHANCE. TRIVIAL is the log loss of the
# classes' shares so far.
LOSS, ERROR, LABEL, GUESS, SCORE, CHANCE, SURPRISE, TRIVIAL = range(8)
SEEN, GUESSED, RIGHT = range(3)  # the weights summed for each class
WEIGHT, MEAN, SPREAD, SQUARED, ABSOLUTE, DEVIATION = range(6)  # the sums kept for quantities


class Decision(NamedTuple):
    """How one of two classes is chosen."""

    threshold: float  # the positive class's least probability; NaN chooses the likelier
    favourite: int  # the positive class, unless the other is clearly rarer
    settled: bool  # whether it is positive even then


@step
def clipped(value: float, bound: float) -> float:
    return bound if not value <= bound else -bound if value < -bound else value


@step
def bounded_weight(weight: float) -> float:
    return min(max(weight, LIGHTEST), HEAVIEST)


@step
def positive_class(decision: Decision, seen: Floats) -> int:
    other = 1 - decision.favourite
    return other if not decision.settled and seen[other] < RARE * (seen[0] + seen[1]) else decision.favourite


@routine
def keep(columns: Floats, weights: Floats, totals: Floats, ring: Floats, written: int, counted: Floats) -> None:
    """Add the weighted rows to `totals`, and write them into `ring`, which has taken `written`. Weights come last."""
    last = len(columns)
    for i in range(weights.size):
        at = (written + i) % len(ring)
        counted[i] = ring[at, last] = weight = bounded_weight(weights[i])
        totals[last] += weight
        for k in range(last):
            ring[at, k] = value = clipped(columns[k, i], LARGEST**2)
            totals[k] += weight * value


@kernel
def judge_classes(
    values: Floats, y: Floats, weights: Floats, probabilistic: bool, decision: Decision, seen: Floats, count: int
) -> Floats:
    """The judged rows, as columns. `seen` sums each class's weights and then all, and has taken `count` rows before.

    NaN stands for a class that the guess did not know, and so could not choose. Such a label is charged 1 / (n + 2),
    Laplace's chance of a first occurrence after n rows.
    """
    judged, width = np.empty((8, y.size)), values.shape[1]
    for i in range(y.size):
        label, guess, best = int(y[i]), -1, -math.inf
        for k in range(width):
            if values[i, k] > best:
                guess, best = k, values[i, k]
        score = values[i, 1] - values[i, 0] if width == 2 else math.nan
        loss = chance = 0.0
        if probabilistic:
            given = values[i, label] if label < width else 0.0
            loss = -math.log(min(max(given, LEAST_PROBABILITY), 1.0)) if given == given else math.log(count + i + 2.0)
            chance = best if width > 2 else values[i, 1] if width == 2 else 0.0
            chance = min(chance, 1.0) if chance > 0 else 0.0
            if score == score:
                score = math.log(values[i, 1] / values[i, 0])
                if decision.threshold >= 0:
                    positive = positive_class(decision, seen)
                    guess = positive if values[i, positive] >= decision.threshold else 1 - positive
        if score != score:  # a guess that knows one class is sure of it
            score = LARGEST if guess == 1 else -LARGEST if guess == 0 else 0.0
        judged[LOSS, i], judged[ERROR, i] = abs(loss), 0.0 if guess == label else 1.0
        judged[LABEL, i], judged[GUESS, i] = y[i], float(guess)
        judged[SCORE, i], judged[CHANCE, i] = clipped(score, LARGEST), chance
        judged[SURPRISE, i] = (1.0 if label == (guess if width > 2 else 1) else 0.0) - chance
        weight = bounded_weight(weights[i])
        usual = (seen[-1] + weight) / (count + i + 1)  # Laplace's rule adds a row of this weight to each class
        judged[TRIVIAL, i] = math.log((seen[-1] + usual * (seen.size - 1)) / (seen[label] + usual))
        seen[label] += weight
        seen[-1] += weight
    return judged


@routine
def count_classes(judged: Floats, weights: Floats, classes: Floats, surprises: Floats) -> None:
    """Sum judged rows by class, and by binned chance."""
    for i in range(weights.size):
        label, guess, weight = int(judged[LABEL, i]), int(judged[GUESS, i]), weights[i]
        classes[label, SEEN] += weight
        if guess >= 0:
            classes[guess, GUESSED] += weight
            classes[guess, RIGHT] += weight * (guess == label)
        surprises[min(int(judged[CHANCE, i] * CHANCE_BINS), CHANCE_BINS - 1)] += weight * judged[SURPRISE, i]


@kernel
def count_quantities(guesses: Floats, y: Floats, weights: Floats, sums: Floats) -> Floats:
    """Add to `sums` (the mean and spread by Welford's rule) and return the judged rows, as columns.

    They are the squared error, the guess, the target, and the squared error of the mean so far. NaN stands for no
    guess, which is scored as the baseline is.
    """
    judged = np.empty((4, y.size))
    for i in range(y.size):
        target, weight = clipped(y[i], LARGEST), bounded_weight(weights[i])
        before = target - sums[MEAN]
        judged[3, i] = min(before * before, LARGEST**2) if sums[WEIGHT] else 0.0
        sums[WEIGHT] += weight
        sums[MEAN] += before * (weight / sums[WEIGHT])
        sums[SPREAD] += weight * abs(before * (target - sums[MEAN]))
        sums[DEVIATION] += weight * abs(target - sums[MEAN])
        guess = clipped(guesses[i], LARGEST) if guesses[i] == guesses[i] else sums[MEAN]
        error = min(abs(target - guess), LARGEST)
        sums[SQUARED] += weight * error * error
        sums[ABSOLUTE] += weight * error
        judged[0, i], judged[1, i], judged[2, i] = error * error, guess, target
    return judged
