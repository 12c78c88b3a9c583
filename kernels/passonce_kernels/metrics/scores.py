"""Scores guesses against labels. Every sum runs row by row, so its bits do not depend on where batches were cut."""

import math

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step

LARGEST = 1e100  # errors and targets are cut off here, so that sums of their squares stay finite
LEAST_PROBABILITY = 1e-7  # so one row adds at most 16.1 to the log loss

# A judged row. SCORE ranks class 1 against class 0. CHANCE is the probability that was given to an event (class 1 of
# two, or the likeliest of many) and SURPRISE is 1 - CHANCE if it happened, else -CHANCE.
LOSS, ERROR, LABEL, GUESS, SCORE, CHANCE, SURPRISE = range(7)
SEEN, GUESSED, RIGHT = range(3)  # the counts kept for each class
COUNT, MEAN, SPREAD, SQUARED, ABSOLUTE, DEVIATION = range(6)  # the sums kept for quantities

# Scores are binned by their floating-point bits: 32 bins for each power of two from 2^-12 to 2^12, and either sign.
BIN_SHIFT, FIRST_BIN, SCORE_BINS = 52 - 5, (1023 - 12) << 5, 2 * 24 << 5
CHANCE_BINS = 10


@step
def clipped(value: float, bound: float) -> float:
    return bound if not value <= bound else -bound if value < -bound else value


@kernel
def keep(columns: Floats, totals: Floats, ring: Floats, count: int) -> None:
    """Add `columns[k]` to `totals[k]`, and write its items into `ring[k]`, which has taken `count` before."""
    room, rows = ring.shape[1], columns.shape[1]
    for k in range(totals.size):
        total = totals[k]
        for i in range(rows):
            total += clipped(columns[k, i], LARGEST**2)
        totals[k] = total
        for i in range(max(0, rows - room), rows):
            ring[k, (count + i) % room] = clipped(columns[k, i], LARGEST**2)


@kernel
def judge_classes(values: Floats, y: Floats, probabilistic: bool, count: int) -> Floats:
    """The judged rows, as columns. NaN stands for a class that the guess did not know, and so could not choose.

    Such a label is charged 1 / (n + 2), Laplace's chance of a first occurrence after n rows, `count` before these.
    """
    judged, width = np.empty((7, y.size)), values.shape[1]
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
        if score != score:  # a guess that knows one class is sure of it
            score = LARGEST if guess == 1 else -LARGEST if guess == 0 else 0.0
        judged[LOSS, i], judged[ERROR, i] = abs(loss), 0.0 if guess == label else 1.0
        judged[LABEL, i], judged[GUESS, i] = y[i], float(guess)
        judged[SCORE, i], judged[CHANCE, i] = clipped(score, LARGEST), chance
        judged[SURPRISE, i] = (1.0 if label == (guess if width > 2 else 1) else 0.0) - chance
    return judged


@kernel
def count_classes(judged: Floats, classes: Ints, scores: Ints, surprises: Floats) -> None:
    """Count judged rows by class, by binned score (classes 0 and 1), and by binned chance."""
    half = SCORE_BINS // 2
    for i in range(judged.shape[1]):
        label, guess, score = int(judged[LABEL, i]), int(judged[GUESS, i]), judged[SCORE, i]
        classes[label, SEEN] += 1
        if guess >= 0:
            classes[guess, GUESSED] += 1
            classes[guess, RIGHT] += guess == label
        if label < 2:
            size = min(max(int(np.float64(abs(score)).view(np.int64) >> BIN_SHIFT) - FIRST_BIN, 0), half - 1)
            scores[half + size if score > 0 else half - 1 - size, label] += 1
        surprises[min(int(judged[CHANCE, i] * CHANCE_BINS), CHANCE_BINS - 1)] += judged[SURPRISE, i]


@kernel
def baseline_losses(y: Floats, classes: Ints, count: int) -> Floats:
    """Each row's log loss under the classes' shares so far, by Laplace's rule. `classes` has counted `count` rows."""
    losses, more = np.empty(y.size), np.ones(classes.shape[0])
    for i in range(y.size):
        label = int(y[i])
        losses[i] = math.log((count + i + more.size) / (classes[label, SEEN] + more[label]))
        more[label] += 1.0
    return losses


@kernel
def count_quantities(guesses: Floats, y: Floats, sums: Floats) -> Floats:
    """Add to `sums` (the mean and spread by Welford's rule) and return the judged rows, as columns.

    They are the squared error, the guess, the target, and the squared error of the mean so far. NaN stands for no
    guess, which is scored as the baseline is.
    """
    judged = np.empty((4, y.size))
    for i in range(y.size):
        target = clipped(y[i], LARGEST)
        before = target - sums[MEAN]
        sums[COUNT] += 1.0
        sums[MEAN] += before / sums[COUNT]
        sums[SPREAD] += abs(before * (target - sums[MEAN]))
        sums[DEVIATION] += abs(target - sums[MEAN])
        guess = clipped(guesses[i], LARGEST) if guesses[i] == guesses[i] else sums[MEAN]
        error = min(abs(target - guess), LARGEST)
        sums[SQUARED] += error * error
        sums[ABSOLUTE] += error
        judged[0, i], judged[1, i], judged[2, i] = error * error, guess, target
        judged[3, i] = min(before * before, LARGEST**2) if sums[COUNT] > 1 else 0.0
    return judged
