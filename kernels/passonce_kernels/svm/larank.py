"""LaRank (Bordes, Bottou, Gallinari and Weston, 2007): one SVM for all the classes, with no bias.

With S(x, c) = Σ β(i, c)·K(xᵢ, x), it maximises Σ β(i, yᵢ) - ½ Σ β(i, c)·β(j, c)·Kᵢⱼ. Each point's β sum to 0, with
β(i, yᵢ) ≤ Cᵢ and the others ≤ 0. A step moves weight between two classes of one point. The gradients
[c = yᵢ] - S(xᵢ, c) are kept for every class, so a look at an old point costs no kernel row, and the paper's three
kinds of step are one.
"""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.random import below
from passonce_kernels.svm.cache import fetch
from passonce_kernels.svm.machine import (
    EVICTIONS,
    Lesson,
    Machine,
    add_row,
    affordable_steps,
    drop,
    has_room,
    is_new,
    is_unwanted,
    meet,
    over_budget,
)
from passonce_kernels.svm.points import oldest
from passonce_kernels.svm.search import FLATTEST

LOOKS = 32  # at old points, after each example
LOOSE_GAP = 0.1  # for those looks in the first pass
TIGHT_GAP = 1e-3


@routine
def process(machine: Machine, gradients: Floats, slot: int, gap: float) -> None:
    """Step on the two classes of a point whose gradients differ most, if by over `gap`. Drop it if no β is left."""
    points, beta, entry = machine.points, machine.weights, machine.points.slots[slot]
    up, down, room = -1, 0, 0.0
    for c in range(machine.outputs.size):
        high = entry["cost"] if c == entry["label"] else 0.0
        if beta[c, slot] < high and (up < 0 or gradients[c, slot] > gradients[up, slot]):
            up, room = c, high - beta[c, slot]
        if gradients[c, slot] < gradients[down, slot]:
            down = c
    if up >= 0 and gradients[up, slot] - gradients[down, slot] > gap:
        amount = min((gradients[up, slot] - gradients[down, slot]) / max(2.0 * points.diagonal[slot], FLATTEST), room)
        beta[up, slot] = min(beta[up, slot] + amount, entry["cost"] if up == entry["label"] else 0.0)
        beta[down, slot] -= amount
        row, top = machine.cache.rows[fetch(points, machine.cache, slot)], points.counts[0]["top"]
        add_row(gradients[up], -amount, row, top)
        add_row(gradients[down], amount, row, top)
        if amount == room and up != entry["label"] and beta[entry["label"], slot] <= 1e-9 * amount:
            beta[entry["label"], slot] = 0  # the last wrong class is gone, and what is left is rounding
    if beta[entry["label"], slot] <= 0:
        drop(machine, slot)


@step
def evict(machine: Machine, gradients: Floats, slot: int) -> None:
    row = machine.cache.rows[fetch(machine.points, machine.cache, slot)]
    for c in range(machine.outputs.size):
        if machine.weights[c, slot] != 0:
            add_row(gradients[c], machine.weights[c, slot], row, machine.points.counts[0]["top"])
    drop(machine, slot)


@kernel
def learn(machine: Machine, gradients: Floats, lesson: Lesson, first: int) -> int:
    """Learn the rows from `first` on. Returns where it stopped, for want of room."""
    points, counts = machine.points, machine.points.counts[0]
    for row in range(first, lesson.labels.size):
        if not has_room(points, lesson, row):
            return row
        slot = meet(machine, lesson, row)
        for c in range(machine.outputs.size):
            gradients[c, slot] = (c == lesson.labels[row]) - machine.outputs[c]["sum"]
        if is_new(points, slot) and is_unwanted(machine, lesson, row):
            drop(machine, slot)
        else:
            process(machine, gradients, slot, TIGHT_GAP)
        for _ in range(EVICTIONS):
            if over_budget(machine):
                evict(machine, gradients, oldest(points, np.int64(0)))
        for look in range(min(LOOKS, affordable_steps(points))):
            slot = below(counts["clock"] * LOOKS + look, counts["top"])
            if points.slots[slot]["born"]:
                process(machine, gradients, slot, TIGHT_GAP if lesson.again else LOOSE_GAP)
    return lesson.labels.size
