"""LaSVM (Bordes, Ertekin, Weston and Bottou, 2005): the dual of the soft-margin SVM, solved as the examples come.

Each output maximises Σ αᵢyᵢ - ½ Σ αᵢαⱼKᵢⱼ, with Σ αᵢ = 0 and αᵢ between 0 and Cᵢyᵢ. A step moves weight from one
point to another. Two classes have one output; more have one each, against the rest, on the same points and rows.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats, Ints
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.svm.cache import fetch
from passonce_kernels.svm.machine import (
    EVICTIONS,
    Lesson,
    Machine,
    affordable_steps,
    drop,
    has_room,
    is_new,
    is_unwanted,
    meet,
    over_budget,
)
from passonce_kernels.svm.points import oldest
from passonce_kernels.svm.search import FLATTEST, best_partner, nearest, shift

LOOSE_GAP = 0.5  # in the first pass. One REPROCESS an example, as published, leaves a model unfit to serve.
TIGHT_GAP = 1e-3  # in later passes: LIBSVM's tolerance
MOST_STEPS = 200  # after one example, for all the outputs together
CLEAN_EVERY = 16  # examples


class Gaps(NamedTuple):
    """The violations that a first pass lets be."""

    process: float = TIGHT_GAP
    reprocess: float = LOOSE_GAP


class Dual(NamedTuple):
    """By output and slot. The α are the machine's weights."""

    gradients: Floats  # gᵢ = yᵢ - Σ αₛKᵢₛ
    rises: Flags  # whether α is below its upper bound; False at a free slot
    falls: Flags
    ends: Ints  # (outputs, 2): the slots of the largest g that can rise and the least that can fall, or -1


@step
def sign_of(machine: Machine, o: int, slot: int) -> float:
    positive = o if machine.outputs.size > 1 else 1
    return 1.0 if machine.points.slots[slot]["label"] == positive else -1.0


@step
def bounds(machine: Machine, o: int, slot: int) -> tuple[float, float]:
    limit = sign_of(machine, o, slot) * machine.points.slots[slot]["cost"]
    return min(limit, 0.0), max(limit, 0.0)


@step
def set_alpha(machine: Machine, dual: Dual, o: int, slot: int, alpha: float) -> None:
    low, high = bounds(machine, o, slot)
    machine.weights[o, slot] = alpha
    dual.rises[o, slot], dual.falls[o, slot] = alpha < high, alpha > low


@step
def set_ends(machine: Machine, dual: Dual, o: int, i: int, j: int) -> None:
    """The bias lies halfway between the two ends' gradients."""
    dual.ends[o, 0], dual.ends[o, 1] = i, j
    i, j = i if i >= 0 else j, j if j >= 0 else i
    machine.outputs[o]["bias"] = (dual.gradients[o, i] + dual.gradients[o, j]) / 2 if i >= 0 else 0.0


@routine
def move(machine: Machine, dual: Dual, o: int, i: int, j: int, most: float) -> None:
    """Move `most` from αⱼ to αᵢ, or as much as their bounds allow. A bound that is reached is met exactly."""
    points, cache, alpha = machine.points, machine.cache, machine.weights[o]
    high, low = bounds(machine, o, i)[1], bounds(machine, o, j)[0]
    amount = min(most, high - alpha[i], alpha[j] - low)
    set_alpha(machine, dual, o, i, high if amount == high - alpha[i] else min(alpha[i] + amount, high))
    set_alpha(machine, dual, o, j, low if amount == alpha[j] - low else max(alpha[j] - amount, low))
    plus, minus = cache.rows[fetch(points, cache, i)], cache.rows[fetch(points, cache, j)]
    i, j = shift(dual.gradients[o], dual.rises[o], dual.falls[o], amount, plus, minus, points.counts[0]["top"])
    set_ends(machine, dual, o, i, j)


@routine
def optimise(machine: Machine, dual: Dual, o: int, slot: int, sign: float) -> None:
    """Raise a point's α (`sign` 1) or lower it (-1), against the partner and by the amount that gain most."""
    points, g = machine.points, dual.gradients[o]
    row = machine.cache.rows[fetch(points, machine.cache, slot)]
    allowed = dual.falls[o] if sign > 0 else dual.rises[o]
    other = best_partner(g, allowed, points.diagonal, slot, sign, row, points.counts[0]["top"])
    if other >= 0:
        i, j = (slot, other) if sign > 0 else (other, slot)
        curvature = np.float64(points.diagonal[i]) + points.diagonal[j] - 2.0 * row[other]
        move(machine, dual, o, i, j, (g[i] - g[j]) / max(curvature, FLATTEST))


@step
def process(machine: Machine, dual: Dual, o: int, slot: int, gap: float) -> None:
    """PROCESS: enter a new point with α = 0, and step on it if it violates optimality by more than `gap`."""
    y, g = sign_of(machine, o, slot), dual.gradients[o]
    set_alpha(machine, dual, o, slot, 0.0)
    i, j = dual.ends[o, 0], dual.ends[o, 1]
    if y > 0 and (i < 0 or g[slot] > g[i]):
        i = slot
    if y < 0 and (j < 0 or g[slot] < g[j]):
        j = slot
    set_ends(machine, dual, o, i, j)
    opposite = j if y > 0 else i
    if opposite >= 0 and y * (g[slot] - g[opposite]) > gap:
        optimise(machine, dual, o, slot, y)


@step
def reprocess(machine: Machine, dual: Dual, o: int, gap: float, turn: int) -> bool:
    """REPROCESS: step on one of the two ends, by turns. False if their gradients are within `gap` already."""
    i, j = dual.ends[o, 0], dual.ends[o, 1]
    if i < 0 or j < 0 or not dual.gradients[o, i] - dual.gradients[o, j] > gap:
        return False
    optimise(machine, dual, o, j if turn % 2 else i, -1.0 if turn % 2 else 1.0)
    return True


@step
def settle(machine: Machine, dual: Dual, gap: float) -> None:
    """REPROCESS each output down to the gap. They take turns to go first, since the steps may run out."""
    steps, outputs = min(MOST_STEPS, affordable_steps(machine.points)), machine.outputs.size
    for place in range(outputs):
        o, turn = (machine.points.counts[0]["clock"] + place) % outputs, np.int64(0)
        while turn < steps and reprocess(machine, dual, o, gap, turn):
            turn += 1
        steps -= turn


@step
def is_idle(machine: Machine, dual: Dual, slot: int) -> bool:
    """Whether a point has no weight and lies beyond the margin of every output, where y·f = 1 - y·(g - b).

    Two classes keep a reserve, up to y·f = 2: on noisy data the margin moves, and dropped points are missed later.
    """
    reserve = 1.0 if machine.outputs.size == 1 else 0.0
    for o in range(machine.outputs.size):
        beyond = sign_of(machine, o, slot) * (machine.outputs[o]["bias"] - dual.gradients[o, slot])
        if machine.weights[o, slot] != 0 or beyond <= reserve:
            return False
    return True


@routine
def discard(machine: Machine, dual: Dual, slot: int) -> None:
    drop(machine, slot)
    row, top = machine.cache.rows[0], machine.points.counts[0]["top"]
    for o in range(machine.outputs.size):
        dual.rises[o, slot] = dual.falls[o, slot] = False
        if dual.ends[o, 0] == slot or dual.ends[o, 1] == slot:  # a shift by nothing finds the new ends
            i, j = shift(dual.gradients[o], dual.rises[o], dual.falls[o], 0.0, row, row, top)
            set_ends(machine, dual, o, i, j)


@step
def clean(machine: Machine, dual: Dual) -> None:
    for slot in range(machine.points.counts[0]["top"]):
        if is_idle(machine, dual, slot) and machine.points.slots[slot]["born"]:
            discard(machine, dual, slot)


@step
def evict(machine: Machine, dual: Dual, slot: int) -> None:
    """Hand a point's weight to the nearest points that have room for it, and discard it."""
    points = machine.points
    for o in range(machine.outputs.size):
        for _ in range(points.counts[0]["top"]):  # each turn but the last fills one neighbour
            alpha = machine.weights[o, slot]
            if alpha == 0:
                break
            allowed = dual.rises[o] if alpha > 0 else dual.falls[o]
            allowed[slot] = False
            row = machine.cache.rows[fetch(points, machine.cache, slot)]
            heir = nearest(allowed, points.diagonal, row, points.counts[0]["top"])
            if heir < 0:  # Σ α = 0, so what is left is rounding
                break
            move(machine, dual, o, heir if alpha > 0 else slot, slot if alpha > 0 else heir, abs(alpha))
    discard(machine, dual, slot)


@kernel
def learn(machine: Machine, dual: Dual, lesson: Lesson, first: int, gaps: Gaps) -> int:
    """Learn the rows from `first` on. Returns where it stopped, for want of room."""
    points, outputs = machine.points, machine.outputs
    for row in range(first, lesson.labels.size):
        if not has_room(points, lesson, row):
            return row
        slot = meet(machine, lesson, row)
        if is_new(points, slot):
            for o in range(outputs.size):
                dual.gradients[o, slot] = sign_of(machine, o, slot) - outputs[o]["sum"]
            if is_unwanted(machine, lesson, row) or is_idle(machine, dual, slot):
                drop(machine, slot)
            else:
                for o in range(outputs.size):
                    process(machine, dual, o, slot, gaps.process)
        for _ in range(EVICTIONS):
            if over_budget(machine):
                evict(machine, dual, oldest(points, np.int64(0)))
        settle(machine, dual, TIGHT_GAP if lesson.again and not machine.budget[0]["evicted"] else gaps.reprocess)
        if points.counts[0]["clock"] % CLEAN_EVERY == 0:
            clean(machine, dual)
    return lesson.labels.size
