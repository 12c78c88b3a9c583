"""The conditional random field: log loss, with a gain that sets itself on the first sentences."""

from typing import Any

import numpy as np

from passonce.learners.crf.trainer import Trainer, joined, part_of
from passonce.state import State, Stored
from passonce_kernels.arrays import Indices
from passonce_kernels.crf import adagrad
from passonce_kernels.crf.chain import Chain, Sentences

SAMPLE, SAMPLE_ENTRIES = 512, 2**20  # sentences, and features in them; either ends the warm-up
FIRST_GAIN = 1.2  # over the root of the number of templates, since a token's features all move together
FACTOR, MOST_TRIALS = 2**0.5, 8


class Likelihood(Trainer):
    planes = Trainer.planes | {"squares": (0, np.inf)}

    def __init__(self, spec: Any, templates: int, linked: bool) -> None:
        super().__init__(spec, templates, linked)
        self.gain, self.kept = FIRST_GAIN / templates**0.5, self._no_sentences()

    def learn(self, sentences: Sentences, again: bool) -> Indices:
        if self.kept is None or again:
            return adagrad.learn(self.chain, sentences, self.gain, not again)[1]
        count, room = sentences.weights.size, SAMPLE_ENTRIES // self.templates - self.kept.tags.size
        wanted = min(SAMPLE, self.spec.window or SAMPLE) - self.kept.weights.size
        due = max(1, min(wanted, int(np.searchsorted(sentences.indptr, room))))
        if due > count:
            self.kept = joined(self.kept, sentences)
            return adagrad.learn(self.chain, sentences, self.gain, True)[1]
        last = part_of(sentences, 0, due)
        guesses = adagrad.learn(self.chain, last, self.gain, True)[1]
        sample, self.kept = joined(self.kept, last), None
        self._calibrate(sample)
        return np.concatenate([guesses, self.learn(part_of(sentences, due, count), again)])

    def state(self, width: int) -> State:
        return super().state(width) | {"gain": self.gain, "sample": self.kept and self.kept._asdict()}

    def restore(self, stored: Stored, width: int, tags: int) -> None:
        super().restore(stored, width, tags)
        self.gain = stored.value("gain", float)
        stored.require(0 < self.gain < 100, "gain")
        self.kept = self._restored_sentences(stored.part("sample"), width) if "sample" in stored else None

    def _calibrate(self, sample: Sentences) -> None:
        """Start again from the sample, with the gain that predicts its second half best while learning it."""
        first = self.gain
        least, self.chain = self._trial(sample, first)
        for factor in (FACTOR, 1 / FACTOR):
            for _ in range(MOST_TRIALS):
                loss, chain = self._trial(sample, self.gain * factor)
                if not loss < 0.99 * least:  # a closer result is noise
                    break
                least, self.chain, self.gain = loss, chain, self.gain * factor
            if self.gain != first:
                break

    def _trial(self, sample: Sentences, gain: float) -> tuple[float, Chain]:
        features, transitions = np.zeros(self.chain.features.shape, np.float32), np.zeros_like(self.chain.transitions)
        chain = self.chain._replace(features=features, transitions=transitions)
        losses = adagrad.learn(chain, sample, gain, False)[0] * sample.weights
        return float(losses[losses.size // 2 :].sum()), chain
