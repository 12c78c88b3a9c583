"""Sums and maxima over the paths that a line's frames can take through a graph. All scores are logarithms.

A path leaves node 0 and takes one arc for each frame. At a node it collects that frame's score for the node's label.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step


class Graph(NamedTuple):
    labels: Ints  # by node
    ends: Floats  # by node: 0 where a path may end, and else -inf
    sources: Ints  # by arc
    targets: Ints


@step
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low > high - 40 else high


@kernel
def forward(scores: Floats, graph: Graph, best: bool) -> tuple[float, Floats]:
    """The log-sum-exp of all whole paths, or the `best` of them; and the same for each node, after 0, 1, ... frames."""
    reached = np.full((len(scores) + 1, graph.labels.size), -np.inf)
    reached[0, 0], total = 0, -np.inf
    for t in range(len(scores)):
        for arc in range(graph.sources.size):
            node = graph.targets[arc]
            known, new = reached[t + 1, node], reached[t, graph.sources[arc]] + scores[t, graph.labels[node]]
            reached[t + 1, node] = max(known, new) if best else log_add(known, new)
    for node in range(graph.labels.size):
        new = reached[-1, node] + graph.ends[node]
        total = max(total, new) if best else log_add(total, new)
    return total, reached


@kernel
def add_posteriors(scores: Floats, graph: Graph, reached: Floats, offset: float, sign: float, out: Floats) -> None:
    """out[t, label] += sign · Σ exp(score + offset), over the paths that give frame t that label."""
    ahead = graph.ends.copy()
    for t in range(len(scores) - 1, -1, -1):
        for node in range(graph.labels.size):
            out[t, graph.labels[node]] += sign * np.exp(reached[t + 1, node] + ahead[node] + offset)
        earlier = np.full(ahead.size, -np.inf)
        for arc in range(graph.sources.size):
            source, node = graph.sources[arc], graph.targets[arc]
            earlier[source] = log_add(earlier[source], scores[t, graph.labels[node]] + ahead[node])
        ahead = earlier


@kernel
def trace_back(graph: Graph, reached: Floats) -> Ints:
    """Each frame's label on the best path, given the table of `forward` with `best`. There must be a path."""
    labels, node = np.empty(len(reached) - 1, np.int64), 0
    for other in range(graph.labels.size):
        if reached[-1, other] + graph.ends[other] > reached[-1, node] + graph.ends[node]:
            node = other
    for t in range(labels.size - 1, -1, -1):
        labels[t], best, previous = graph.labels[node], -np.inf, 0
        for arc in range(graph.sources.size):
            if graph.targets[arc] == node and reached[t, graph.sources[arc]] > best:
                best, previous = reached[t, graph.sources[arc]], graph.sources[arc]
        node = previous
    return labels
