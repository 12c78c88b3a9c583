"""What the solvers share: outputs f(x) = scale·Σ weightₛ K(x, xₛ) + bias, their budget, and meeting an example."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Ints, Singles
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.compiler.simd import LANES, doubles, fma, load, store, total
from passonce_kernels.svm.cache import Cache, fetch, release
from passonce_kernels.svm.points import TILE, Point, Points, Records, add, erase, fill_tile, norm_of

ENTRIES = 2**25  # values in all the stored points together: long rows fill the budget sooner
MOST_ENTRIES = ENTRIES + ENTRIES // 8  # while long rows replace short ones, a few at a time
EVICTIONS = 2  # at most, for one example
WORK = 2**28  # multiply-adds, which one example's optional steps may cost
MISFIT_MEMORY = 32  # examples of one class
MOST_NOISE = 0.4  # a class with a larger share of misfits is new or has moved

OUTPUT = np.dtype([("scale", np.float64), ("bias", np.float64), ("sum", np.float64)])  # `sum` is set by `meet`
BUDGET = np.dtype([("points", np.int64), ("evicted", np.int64)])


class Vectors(NamedTuple):
    """Rows as the kernel sees them: scaled, in column order, with no zeros."""

    indptr: Ints
    columns: Indices
    values: Singles


class Lesson(NamedTuple):
    vectors: Vectors
    labels: Floats
    costs: Floats
    guesses: Floats  # (rows, outputs), filled in with each row's outputs just before it is learned
    again: bool  # whether this is a later pass


class Machine(NamedTuple):
    points: Points
    cache: Cache
    weights: Floats  # (outputs, slots); 0 at a free slot
    outputs: Records  # of OUTPUT
    budget: Records  # one BUDGET
    misfits: Floats  # by class, the share of its latest examples that were far on the wrong side


@step
def dot(weights: Floats, row: Singles, top: int) -> float:
    sums = doubles(0.0)
    for at in range(0, top, LANES):
        sums = fma(load(weights, at), load(row, at), sums)
    return total(sums)


@step
def add_row(target: Floats, amount: float, row: Singles, top: int) -> None:
    for at in range(0, top, LANES):
        store(target, at, fma(doubles(amount), load(row, at), load(target, at)))


@routine
def add_tile(weights: Floats, row: Singles, tile: int, sums: Floats) -> None:
    """One tile's part of each output's `dot`, lane by lane and in the same order."""
    for o in range(len(weights)):
        lanes, own = load(sums, o * LANES), weights[o]
        for at in range(tile * TILE, (tile + 1) * TILE, LANES):
            lanes = fma(load(own, at), load(row, at), lanes)
        store(sums, o * LANES, lanes)


@kernel
def predict(
    points: Points,
    weights: Floats,
    outputs: Records,
    vectors: Vectors,
    rows: Singles,
    norms: Singles,
    sums: Floats,
    guesses: Floats,
) -> None:
    """Fill in the outputs for `len(sums)` vectors at a time: each tile serves them all while it is in the CPU's cache.

    Their kernel rows go to `rows`, which they share if there are too few.
    """
    for first in range(0, len(guesses), len(sums)):
        count, indptr = min(len(sums), len(guesses) - first), vectors.indptr[first:]
        sums[:count] = 0
        for r in range(count):
            norms[r] = norm_of(vectors.values[indptr[r] : indptr[r + 1]])
        for tile in range((points.counts[0]["top"] + TILE - 1) // TILE):
            for r in range(count):
                start, stop, row = indptr[r], indptr[r + 1], rows[min(r, len(rows) - 1)]
                fill_tile(points, Point(vectors.columns[start:stop], vectors.values[start:stop], norms[r]), tile, row)
                add_tile(weights, row, tile, sums[r])
        for r in range(count):
            for o in range(outputs.size):
                guesses[first + r, o] = outputs[o]["scale"] * total(load(sums[r], o * LANES)) + outputs[o]["bias"]


@step
def has_room(points: Points, lesson: Lesson, row: int) -> bool:
    """Whether the arrays can take this example as they are. The budget is another matter."""
    counts, length = points.counts[0], lesson.vectors.indptr[row + 1] - lesson.vectors.indptr[row]
    return counts["stored"] < points.slots.size and counts["end"] + length <= points.values.size


@step
def affordable_steps(points: Points) -> int:
    """How many steps may follow an example. Predictions wait meanwhile, and each step may have to compute rows."""
    counts = points.counts[0]
    return WORK // (counts["entries"] + 8 * counts["top"] + 1)


@step
def over_budget(machine: Machine) -> bool:
    """Whether a point must be evicted, which is then counted."""
    counts, budget = machine.points.counts[0], machine.budget[0]
    over = counts["stored"] > budget["points"] or counts["entries"] > ENTRIES
    budget["evicted"] += over
    return over


@routine
def drop(machine: Machine, slot: int) -> None:
    for o in range(machine.outputs.size):
        machine.weights[o, slot] = 0
    release(machine.points, machine.cache, slot)
    erase(machine.points, slot)


@step
def is_new(points: Points, slot: int) -> bool:
    return points.slots[slot]["born"] == points.counts[0]["clock"]


@step
def twin_of(points: Points, slot: int, row: Singles) -> int:
    """Another stored point of the same class that the kernel cannot tell from this one, or else this one."""
    for other in range(points.counts[0]["top"]):
        if row[other] == points.diagonal[slot] and points.norms[other] == points.norms[slot] and other != slot:
            entry = points.slots[other]
            if entry["born"] and entry["label"] == points.slots[slot]["label"]:
                return other
    return slot


@routine
def meet(machine: Machine, lesson: Lesson, row: int) -> int:
    """Guess an example's outputs and store it with weight 0. In a later pass it may be stored already."""
    points, vectors = machine.points, lesson.vectors
    start, stop = vectors.indptr[row], vectors.indptr[row + 1]
    slot = add(points, vectors.columns[start:stop], vectors.values[start:stop], lesson.labels[row], lesson.costs[row])
    values = machine.cache.rows[fetch(points, machine.cache, slot)]
    for o in range(machine.outputs.size):
        output = machine.outputs[o]
        output["sum"] = dot(machine.weights[o], values, points.counts[0]["top"])
        lesson.guesses[row, o] = output["scale"] * output["sum"] + output["bias"]
    twin = twin_of(points, slot, values) if lesson.again else slot
    if twin != slot:
        drop(machine, slot)
    return twin


@step
def margin_of(guess: Floats, label: int) -> float:
    """y·f for one output, and half the lead of the right class for several."""
    if guess.size == 1:
        return guess[0] if label else -guess[0]
    rival = -np.inf
    for o in range(guess.size):
        if o != label:
            rival = max(rival, guess[o])
    return (guess[label] - rival) / 2


@step
def is_unwanted(machine: Machine, lesson: Lesson, row: int) -> bool:
    """Whether to ignore a new point. Once room is short, noise would crowd out the rest: the ramp loss ignores it."""
    label = int(lesson.labels[row])
    misfit = margin_of(lesson.guesses[row], label) < -1
    machine.misfits[label] += (misfit - machine.misfits[label]) / MISFIT_MEMORY
    noise = misfit and machine.budget[0]["evicted"] > 0 and machine.misfits[label] < MOST_NOISE
    return noise or machine.points.counts[0]["entries"] > MOST_ENTRIES


@kernel
def add_points(points: Points, shares: Floats, sums: Floats) -> None:
    """sums[column, o] += Σ shares[o, s]·xₛ[column]."""
    for o in range(shares.shape[0]):
        for slot in range(shares.shape[1]):
            if shares[o, slot] != 0:
                for at in range(points.slots[slot]["start"], points.slots[slot]["stop"]):
                    sums[points.columns[at], o] += shares[o, slot] * points.values[at]
