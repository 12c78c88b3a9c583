"""The `reader` learner."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from passonce import limits
from passonce.data.batch import Batch, Faults, Label
from passonce.data.inputs.images import image_field
from passonce.errors import BadInput, shown
from passonce.learners.base.protocol import Learner, Scorer, Served
from passonce.learners.convnet.estimator import EASY, EASY_SHARE, MOST_WEIGHT
from passonce.learners.convnet.kept import HEAVIEST
from passonce.learners.reader.grammar import Grammar, frames_needed
from passonce.learners.reader.metrics import TextMetrics
from passonce.learners.reader.network import Network
from passonce.learners.reader.page import Page
from passonce.learners.reader.pretraining import pretrain
from passonce.metrics.losses import Losses
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Ints
from passonce_kernels.convnet.draws import uniforms

PERIOD, HASTY = 4, 1000  # images between steps. There is one at first, and one more after every HASTY.


class ReaderSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    pattern: Annotated[str, Meta(max_length=1000)] = ".+"  # a regular expression that every answer matches


class Reader(Learner):
    spec_type = ReaderSpec
    input = "images"
    kept_pixels = limits.READ_PIXELS

    def __init__(self, spec: ReaderSpec) -> None:
        if key := "task" if spec.task else spec.threshold is not None and "threshold":
            raise BadInput(f"a reader gives a text and its confidence, so it has no {key}: leave that key out")
        self.spec, self.grammar, self.scores = spec, Grammar(spec.pattern), TextMetrics()
        self.network: Network | None = None  # until the first example, or until it is pretrained
        self.seen, self.t = 0, 0  # images in the first pass, and in all
        self.usual_weight = 0.0

    def start_from(self, other: Learner) -> None:
        if self.t:
            raise BadInput("this reader has already learned: only a new one can start from a convnet")
        pretrain(network := Network(self.grammar), other)
        self.network = network

    def sample(self) -> list[Json]:
        text = self.grammar.automaton.shortest() or ""
        return [{"x": [[0, 0, 255] * 2 * len(text)] * 3, "y": text}] * PERIOD

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        if task:
            raise BadInput(f"a reader gives texts, and cannot do task={task}")
        faults = ((row, self._fault(batch, row)) for row in range(len(batch)))
        return {row: reason for row, reason in faults if reason}

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        answers = [
            fresh if old is None else old for fresh, old in zip(self._learn(batch), served or [None] * len(batch))
        ]
        self.seen += len(batch)
        return {"error": self.scores.add(answers, _texts(batch), batch.weights)}

    def relearn(self, batch: Batch) -> None:
        self._learn(batch)

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        return [self._answer(Page(image), explain) for image in batch.x]

    def describe_fields(self) -> list[Json]:
        return [image_field(self.seen)] if self.network else []

    def scorer(self) -> Scorer:
        if self.network is None:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        return TextScorer(self)

    def metrics(self) -> Json:
        return self.scores.report()

    def reset_metrics(self) -> None:
        self.scores = TextMetrics()

    def thresholds(self) -> Json:
        return self.scores.tables()

    def forget_examples(self) -> None:
        self.scores.tally.forget_rows()
        if self.network:
            self.network.forget_gradient()

    def weights(self, top: int) -> Json:
        return {"weights": [], "filters": self.network.recognizer.filters(top) if self.network else []}

    def size(self) -> dict[str, int]:
        weights = self.network.locator.size() + self.network.recognizer.size() if self.network else 0
        return {"weights": weights, "characters": len(self.grammar.alphabet), "kept_examples": 0}

    def state(self) -> State:
        if self.network is None:
            return {}
        counts = {"seen": self.seen, "t": self.t, "usual_weight": self.usual_weight}
        return {"network": self.network.state(), "metrics": self.scores.state(), **counts}

    def restore(self, stored: Stored) -> None:
        if "network" not in stored:
            return
        self.seen, self.t, self.usual_weight = (
            stored.count("seen"),
            stored.count("t"),
            stored.value("usual_weight", float),
        )
        stored.require(self.usual_weight >= 0, "usual_weight")
        self.network = Network(self.grammar)
        self.network.restore(stored.part("network"))
        self.scores.restore(stored.part("metrics"))

    def _fault(self, batch: Batch, row: int) -> str | None:
        if (text := _text(batch.y[row])) is None:
            return _why_no_text(batch.y[row])
        if len(text) > limits.LABEL_CHARS:
            return f"the label is longer than {limits.LABEL_CHARS} characters"
        if not (stranger := max(set(text) - set(self.grammar.alphabet), default="")).isascii():
            return f"the pattern {shown(self.spec.pattern)} must name {shown(stranger)} to allow it"
        if not self.grammar.automaton.accepts(text):
            return f"the label {shown(text)} does not match the pattern {shown(self.spec.pattern)}"
        page = Page(batch.x[row])
        if frames_needed(text) > (frames := max(map(page.frames, range(len(page))))):
            return (
                f"the label {shown(text)} is too long for its image, which has room for {(frames + 1) // 2} characters"
            )
        return None

    def _answer(self, page: Page, explain: bool = False) -> Json:
        if self.network is None:
            return {"y": None, "confidence": 0.0}
        text, confidence, field = self.network.read(page)
        top, left, bottom, right = np.divide(page.boxes[field], 2 * page.ink.shape).tolist()
        place = {"field": {"top": top, "left": left, "bottom": bottom, "right": right}}  # as shares of the image
        return {"y": text, "confidence": confidence} | (place if explain else {})

    def _learn(self, batch: Batch) -> list[Json]:
        """Returns the answer that each image got just before."""
        answers, draws = [], uniforms(self.t, len(batch))
        for image, text, weight, draw in zip(batch.x, _texts(batch), batch.weights.clip(1 / HEAVIEST, HEAVIEST), draws):
            answers.append(answer := self._answer(page := Page(image)))
            self.network, self.t = self.network or Network(self.grammar), self.t + 1
            self.usual_weight += (float(weight) - self.usual_weight) / min(self.t, 1000)
            if answer["y"] != text or answer["confidence"] < 1 - EASY or draw < EASY_SHARE:
                self.network.add_gradient(page, text, min(weight / self.usual_weight, MOST_WEIGHT))
            if self.t % min(1 + self.t // HASTY, PERIOD) == 0:
                self.network.descend()
        return answers


class TextScorer(Scorer):
    """A label that the pattern forbids counts as a mistake."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.scores = reader, TextMetrics()

    def add(self, batch: Batch) -> None:
        batch = batch.counted()
        if faults := {n: _why_no_text(batch.y[n]) for n in range(len(batch)) if _text(batch.y[n]) is None}:
            raise batch.first_fault(faults)
        self.scores.add(self.reader.predict(batch), _texts(batch), batch.weights)

    def report(self) -> Json:
        return self.scores.overall() | self.scores.tables() | {"warnings": []}


def _text(label: Label | None) -> str | None:
    """A whole number is its digits. A fraction is none, since 127.5 may have been written 127.50."""
    return label if isinstance(label, str) else str(label) if type(label) is int else None


def _why_no_text(label: Label | None) -> str:
    if label is None:
        return 'there is no label: give "y", or name its field with label='
    return f'the label of a reader is a string, in quotes, such as "127.50", and not {shown(label)}'


def _texts(batch: Batch) -> list[str]:
    return [_text(batch.y[row]) or "" for row in range(len(batch))]
