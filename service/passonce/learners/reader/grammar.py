"""Segmentation and grammar in one graph: every way to cut a line's frames into a text that an automaton accepts.

A character takes one frame or more, and frames BETWEEN characters part it from the next. So touching characters need no
gap in the ink: the recogniser's score for BETWEEN says where a cut may fall, and the paths try them all.
"""

from itertools import groupby

import numpy as np

from passonce.learners.reader.pattern import Automaton, automaton_of
from passonce_kernels.arrays import Floats
from passonce_kernels.reader.paths import Graph, forward, trace_back

BETWEEN, CLUTTER, FIRST_CHARACTER = range(3)  # the recogniser's outputs. No path takes CLUTTER, so it vetoes a field.
GUIDANCE = 10.0  # nats, for a character that is a whole share away from its place


class Grammar:
    def __init__(self, pattern: str) -> None:
        self.automaton = automaton_of(pattern)
        self.alphabet = self.automaton.alphabet()
        self.labels = {character: label for label, character in enumerate(self.alphabet, FIRST_CHARACTER)}
        self.outputs = FIRST_CHARACTER + len(self.alphabet)
        self.graph = self._graph(self.automaton)

    def spelling(self, text: str) -> Graph:
        """The part of the graph that spells this text, which it accepts."""
        return self._graph(Automaton.spelling(text))

    def guide(self, text: str, places: Floats) -> Floats:
        """Scores that draw each character to the middle of an equal share of the field, given the frames' places.

        Left to itself, a new recogniser takes long to find the characters, and often settles on their edges.
        """
        guide = np.full((places.size, self.outputs), -4 * GUIDANCE)
        guide[:, BETWEEN] = -GUIDANCE / 10
        for n, character in enumerate(text):
            column = guide[:, self.labels[character]]
            np.maximum(column, -GUIDANCE * (places * len(text) - n - 0.5) ** 2, out=column)
        return guide

    def best(self, scores: Floats) -> str:
        """What the best path spells. There must be one."""
        labels = trace_back(self.graph, forward(scores, self.graph, True)[1]).tolist()
        return "".join(self.alphabet[label - FIRST_CHARACTER] for label, _ in groupby(labels) if label != BETWEEN)

    def _graph(self, automaton: Automaton) -> Graph:
        """A node for each state, and one for each character on its way into a state. Any node may hold many frames."""
        nodes = {(state, BETWEEN): state for state in range(len(automaton.moves))}
        arcs = [
            (state, nodes.setdefault((target, self.labels[character]), len(nodes)))
            for state, moves in enumerate(automaton.moves)
            for character, target in moves.items()
        ]
        arcs += [(node, state) for (state, label), node in nodes.items() if label != BETWEEN]
        arcs += [(node, node) for node in nodes.values()]
        states, labels = np.array(list(nodes)).T.copy()
        sources, targets = np.array(arcs).T.copy()
        return Graph(labels, np.where(np.array(automaton.accepting)[states], 0, -np.inf), sources, targets)


def frames_needed(text: str) -> int:
    return 2 * len(text) - 1
