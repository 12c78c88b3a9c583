"""The four modules as one graph of readings, and its one cost.

A path is a field, and a label for each of its frames. The locator and the recogniser give it a probability, and the
grammar says whether it is legal. With Z the mass of the legal paths, and L that of those which spell a text,

    confidence = L / (Z + ILLEGAL · (1 - Z)),    cost = -log confidence.

So the grammar overrules the recogniser, but an image with no plausible legal reading gets no confident one.
"""

from typing import NamedTuple

import numpy as np

from passonce.learners.convnet.layers import Perceptron
from passonce.learners.convnet.net import Net
from passonce.learners.reader.grammar import Grammar
from passonce.learners.reader.page import FEATURES, Page
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Singles
from passonce_kernels.convnet.descent import GRADIENT, SERVED, WORKING
from passonce_kernels.reader.paths import add_posteriors, forward

ILLEGAL = 0.02
BEAM = 5.0  # a field is not read if, at best, it could add only exp(-BEAM) to the mass that has been found
LOCATOR_HIDDEN = 32
SKILLED, GUIDED = 0.2, 2000  # the skill, or else the steps, from which the recogniser needs no guide
SLOWEST, FASTEST = 0.5, 5.0  # the locator's pace, with no skill and once SKILLED
NEGLIGIBLE = 1e-4


class Field(NamedTuple):
    """One that has been recognised."""

    number: int
    prior: float  # the locator's log probability
    trace: list[Singles]
    scores: Floats  # the recogniser's, (frames, labels)
    mass: float  # log Z, within this field and with its prior
    reached: Floats  # the forward table behind that


class Network:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.locator, self.recognizer = Perceptron(FEATURES, LOCATOR_HIDDEN, 1), Net(grammar.outputs)
        self.skill = 0.0  # the mean confidence of the latest labels

    def read(self, page: Page) -> tuple[str | None, float, int]:
        """The best path's text, its confidence, and its field, the likeliest. None if all are too narrow for any."""
        fields, mass = [], -np.inf
        for number, prior in _likeliest_first(self._locate(page, SERVED)[1]):
            if prior < mass - BEAM:
                break
            fields.append(self._recognize(page, number, prior, SERVED))
            mass = np.logaddexp(mass, fields[-1].mass)
        if mass == -np.inf:
            return None, 0.0, 0
        best = max(fields, key=lambda field: field.mass)
        text = self.grammar.best(best.scores)
        graph = self.grammar.spelling(text)
        spelled = np.logaddexp.reduce([field.prior + forward(field.scores, graph, False)[0] for field in fields])
        return text, min(float(np.exp(spelled - _whole(mass))), 1.0), best.number

    def add_gradient(self, page: Page, text: str, weight: float) -> float:
        """Returns the cost. A score's slope is its posterior among all paths, less that among those of the text."""
        (trace, priors), graph = self._locate(page, WORKING), self.grammar.spelling(text)
        fields, spelled, label_mass = [], [], -np.inf
        for number, prior in _likeliest_first(priors):
            if prior < label_mass - BEAM:
                break
            fields.append(self._recognize(page, number, prior, WORKING))
            spelled.append(prior + forward(fields[-1].scores, graph, False)[0])
            label_mass = np.logaddexp(label_mass, spelled[-1])
        if label_mass == -np.inf:  # a distortion has left the text no room
            return np.inf
        whole = _whole(np.logaddexp.reduce([field.mass for field in fields]))
        by_field = np.zeros(len(page))
        for field, mass in zip(fields, spelled):
            slopes, scores = np.zeros_like(field.scores), field.scores
            if (guidance := 1 - max(self.skill / SKILLED, self.recognizer.steps / GUIDED)) > 0:
                scores = scores + guidance * self.grammar.guide(text, page.places(field.number))
            guided, reached = forward(scores, graph, False)
            add_posteriors(field.scores, self.grammar.graph, field.reached, field.prior - whole, 1 - ILLEGAL, slopes)
            if mass > -np.inf:
                add_posteriors(scores, graph, reached, mass - label_mass - guided, -1.0, slopes)
            by_field[field.number] = slopes[0].sum()
            _pass_back(self.recognizer, field.trace, weight * _before_softmax(slopes, field.scores))
        if trace:
            _pass_back(self.locator, trace, weight * _before_softmax(by_field[None], priors[None]).T)
        self.skill += (min(float(np.exp(label_mass - whole)), 1) - self.skill) / 100
        return float(whole - label_mass)

    def descend(self) -> None:
        """Until texts can be read, a quick locator would settle on the narrowest field, and starve the right one."""
        self.locator.descend(pace=SLOWEST + (FASTEST - SLOWEST) * min(self.skill / SKILLED, 1))
        self.recognizer.descend()

    def forget_gradient(self) -> None:
        for layer in self.locator.layers + self.recognizer.layers:
            layer[GRADIENT][:] = 0

    def state(self) -> State:
        nets = {"locator": self.locator.state(gradient=True), "recognizer": self.recognizer.state(gradient=True)}
        return nets | {"skill": self.skill}

    def restore(self, stored: Stored) -> None:
        self.skill = stored.value("skill", float)
        stored.require(0 <= self.skill <= 1, "skill")
        self.locator.restore(stored.part("locator"), gradient=True)
        self.recognizer.restore(stored.part("recognizer"), gradient=True)

    def _locate(self, page: Page, which: int) -> tuple[list[Singles], Floats]:
        if len(page) == 1:
            return [], np.zeros(1)
        trace = self.locator.forward(page.features(), which)
        return trace, _log_softmax(trace[-1][None, :, 0])[0]

    def _recognize(self, page: Page, number: int, prior: float, which: int) -> Field:
        trace = self.recognizer.forward(page.line(number), which)
        scores = _log_softmax(trace[-1][:, : self.grammar.outputs])
        mass, reached = forward(scores, self.grammar.graph, False)
        return Field(number, prior, trace, scores, prior + mass, reached)


def _likeliest_first(priors: Floats) -> list[tuple[int, float]]:
    return sorted(enumerate(priors.tolist()), key=lambda field: -field[1])


def _whole(legal: float) -> float:
    return float(np.log(ILLEGAL + (1 - ILLEGAL) * np.exp(legal)))


def _log_softmax(scores: Singles) -> Floats:
    shifted = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _before_softmax(slopes: Floats, log_probabilities: Floats) -> Floats:
    return slopes - np.exp(log_probabilities) * slopes.sum(axis=1, keepdims=True)


def _pass_back(module: Perceptron, trace: list[Singles], slopes: Floats) -> None:
    """Frames whose slopes are all negligible get none, which spares most of the backward pass."""
    if (counted := np.abs(slopes).max(axis=1) > NEGLIGIBLE).any():
        padded = np.zeros_like(trace[-1])
        padded[counted, : slopes.shape[1]] = np.where(np.abs(slopes) > 1e-12, slopes, 0)[counted]
        module.backward(trace, padded)
