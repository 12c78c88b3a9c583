"""The Huller (Bordes and Bottou, 2005): the nearest points, P and N, of the two classes' convex hulls.

P = Σ αᵢφ(xᵢ) over the positive points, with α ≥ 0 and Σ α = 1, and N likewise. The weights are α for a positive point
and -α for a negative one. A step slides P or N along the line through one point. The margin is softened by adding
1/Cᵢ to Kᵢᵢ while learning, which amounts to the squared hinge loss.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.compiler.simd import LANES, doubles, fma, lane_numbers, load, store, total, where
from passonce_kernels.random import below
from passonce_kernels.svm.cache import fetch
from passonce_kernels.svm.machine import (
    EVICTIONS,
    Lesson,
    Machine,
    drop,
    has_room,
    is_new,
    is_unwanted,
    meet,
    over_budget,
)
from passonce_kernels.svm.points import oldest

NN, PP, PN = 0, 1, 2  # the first two are also the classes' numbers
REPROCESSES = 8  # after each example
ALL = 1 - 1e-6  # an α that leaves nothing to the rest of its class


class Hulls(NamedTuple):
    """Steps away from points magnify the products' rounding without limit, so a recount is always under way."""

    products: Floats  # N·N, P·P and P·N
    recount: Floats  # the same, for the part of P and N that is in the counted slots
    counted: Ints  # one number: the slots before it


@routine
def products_with(machine: Machine, slot: int, stop: int) -> tuple[float, float]:
    """A point's inner products with its own class's hull point and the other's, over the slots before `stop`."""
    points, weights, entry = machine.points, machine.weights[0], machine.points.slots[slot]
    row = machine.cache.rows[fetch(points, machine.cache, slot)]
    positive = negative = doubles(0.0)
    for at in range(0, stop, LANES):
        w = where(lane_numbers() < stop - at, load(weights, at), 0.0)
        positive = fma(where(w > 0.0, w, 0.0), load(row, at), positive)
        negative = fma(where(w < 0.0, w, 0.0), load(row, at), negative)
    p, n, ridge = total(positive), -total(negative), (slot < stop) * abs(weights[slot]) / entry["cost"]
    return (p + ridge, n) if entry["label"] else (n + ridge, p)


@step
def square_of(machine: Machine, slot: int) -> float:
    return machine.points.diagonal[slot] + 1 / machine.points.slots[slot]["cost"]


@step
def mix(products: Floats, label: int, rest: float, share: float, own: float, other: float, square: float) -> None:
    """The products after P ← rest·P + share·φ(x), given φ(x)'s products with P, with N and with itself."""
    products[label] = rest * rest * products[label] + 2 * share * rest * own + share * share * square
    products[PN] = rest * products[PN] + share * other


@step
def rescale(machine: Machine, label: int, factor: float) -> None:
    weights, sign = machine.weights[0], 2.0 * label - 1
    for at in range(0, machine.points.counts[0]["top"], LANES):
        w = load(weights, at)
        store(weights, at, where(w * sign > 0.0, w * factor, w))


@routine
def slide(machine: Machine, hulls: Hulls, slot: int, away: bool) -> None:
    """P ← (1 - λ)P + λφ(x), with the λ that brings it nearest to N, or with that which takes `x` out of it."""
    label, alpha, products = machine.points.slots[slot]["label"], abs(machine.weights[0, slot]), hulls.products
    top = machine.points.counts[0]["top"]
    own, other = products_with(machine, slot, top)
    square = square_of(machine, slot)
    length, least = products[label] - 2 * own + square, -alpha / (1 - alpha)
    if products[label] == 0:  # the first of its class
        share = 1.0
    elif away:
        share = least
    elif alpha < ALL and length > 0:
        share = min(max((products[label] - products[PN] - own + other) / length, least), 1.0)
    else:
        share = 0.0
    if share != 0:
        rest, counted = 1 - share, slot < hulls.counted[0]
        mix(products, label, rest, share, own, other, square)
        if counted:
            own, other = products_with(machine, slot, min(hulls.counted[0], top))
        mix(hulls.recount, label, rest, share * counted, own, other, square)
        rescale(machine, label, rest)
        machine.weights[0, slot] = 0.0 if share == least else (2 * label - 1) * max(rest * alpha + share, 0.0)
    if machine.weights[0, slot] == 0:
        drop(machine, slot)


@step
def process(machine: Machine, hulls: Hulls, slot: int) -> None:
    """PROCESS: step towards a new point, which stays only if that gives it weight."""
    slide(machine, hulls, slot, np.bool_(False))


@step
def reprocess(machine: Machine, hulls: Hulls, draw: int) -> None:
    """REPROCESS: step towards a stored point picked at random, or away from it."""
    slot = below(draw, machine.points.counts[0]["top"])
    if machine.points.slots[slot]["born"]:
        slide(machine, hulls, slot, np.bool_(False))


@step
def count_on(machine: Machine, hulls: Hulls) -> None:
    """Add one slot to the recount. After the last, it replaces the products, and each class's α sum to 1 again."""
    weights, slot, top = machine.weights[0], hulls.counted[0], machine.points.counts[0]["top"]
    if slot < top:
        if weights[slot] != 0:
            own, other = products_with(machine, slot, slot)
            label = machine.points.slots[slot]["label"]
            mix(hulls.recount, label, 1.0, abs(weights[slot]), own, other, square_of(machine, slot))
        hulls.counted[0] += 1
        return
    for label in range(2):
        mass = 0.0
        for slot in range(top):
            mass += max(weights[slot] * (2 * label - 1), 0.0)
        factor = 1 / mass if mass > 1e-100 else 0.0
        rescale(machine, label, factor)
        mix(hulls.recount, label, factor, 0.0, 0.0, 0.0, 0.0)
    for k in range(3):
        hulls.products[k], hulls.recount[k] = hulls.recount[k], 0.0
    hulls.counted[0] = 0


@step
def evict(machine: Machine, hulls: Hulls) -> None:
    """Slide away from the oldest point, passing over one that is most of its class."""
    slot = oldest(machine.points, np.int64(0))
    for _ in range(2):
        if abs(machine.weights[0, slot]) > 0.51:
            slot = oldest(machine.points, machine.points.slots[slot]["born"])
    slide(machine, hulls, slot, np.bool_(True))


@step
def set_output(machine: Machine, products: Floats) -> None:
    """f is 1 at P and -1 at N."""
    output, distance = machine.outputs[0], products[PP] + products[NN] - 2 * products[PN]
    if products[PP] != 0 and products[NN] != 0 and distance > 1e-50:
        output["scale"], output["bias"] = 2 / distance, (products[NN] - products[PP]) / distance
    else:
        output["scale"], output["bias"] = 0.0, 1.0 if products[NN] == 0 else -1.0


@kernel
def learn(machine: Machine, hulls: Hulls, lesson: Lesson, first: int) -> int:
    """Learn the rows from `first` on. Returns where it stopped, for want of room."""
    points = machine.points
    for row in range(first, lesson.labels.size):
        if not has_room(points, lesson, row):
            return row
        slot = meet(machine, lesson, row)
        if is_new(points, slot) and is_unwanted(machine, lesson, row):
            drop(machine, slot)
        else:
            process(machine, hulls, slot)
        for turn in range(REPROCESSES):
            reprocess(machine, hulls, points.counts[0]["clock"] * REPROCESSES + turn)
        for _ in range(EVICTIONS):
            if over_budget(machine):
                evict(machine, hulls)
        count_on(machine, hulls)
        set_output(machine, hulls.products)
    return lesson.labels.size
