"""Stochastic gradient descent on the log loss in the kernel's space. Every example gets a weight and keeps it.

At the optimum of C·Σ loss + ½‖w‖², a point's weight for class c is C·r, where r = [c = y] - p(c | x). A step moves
it towards that by the share 1/(1 + C·K(x, x)), which cannot overshoot. For a new point this is SGD with a fixed gain.
"""

import math

import numpy as np

from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.svm.machine import Lesson, Machine, drop, has_room, meet, over_budget
from passonce_kernels.svm.points import oldest


@step
def descend(machine: Machine, slot: int) -> None:
    outputs, entry = machine.outputs, machine.points.slots[slot]
    highest, partition = -math.inf, 0.0
    for c in range(outputs.size):
        highest = max(highest, outputs[c]["sum"])
    for c in range(outputs.size):
        partition += math.exp(outputs[c]["sum"] - highest)
    share = 1 / (1 + entry["cost"] * machine.points.diagonal[slot])
    for c in range(outputs.size):
        residual = (c == entry["label"]) - math.exp(outputs[c]["sum"] - highest) / partition
        machine.weights[c, slot] += share * (entry["cost"] * residual - machine.weights[c, slot])


@kernel
def learn(machine: Machine, lesson: Lesson, first: int) -> int:
    """Learn the rows from `first` on. Returns where it stopped, for want of room."""
    for row in range(first, lesson.labels.size):
        if not has_room(machine.points, lesson, row):
            return row
        descend(machine, meet(machine, lesson, row))
        while over_budget(machine):
            drop(machine, oldest(machine.points, np.int64(0)))
    return lesson.labels.size
