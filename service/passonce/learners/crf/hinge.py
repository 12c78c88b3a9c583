"""The structured SVM: hinge loss, by LaRank on a window of the latest sentences.

A sentence that leaves the window stays in the weights as it last was.
"""

from typing import Any

import numpy as np

from passonce.learners.crf.trainer import Trainer, part_of
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Indices, Ints
from passonce_kernels.crf import larank
from passonce_kernels.crf.chain import Sentences
from passonce_kernels.crf.larank import PATHS, PathMasses

WINDOW, WINDOW_ENTRIES = 10_000, 2**24  # sentences, by default; and features in them
PENALTY = 5.0  # C times the number of templates, by default


class StructuredSvm(Trainer):
    sharpness = 4.0  # so that a margin of 1 stands for odds of about 50 to 1
    kept: Sentences  # with room to spare

    def __init__(self, spec: Any, templates: int, linked: bool) -> None:
        super().__init__(spec, templates, linked)
        self.learned = 0
        self.forget_examples()

    @property
    def held(self) -> int:
        return self.count - self._oldest_now()

    def forget_examples(self) -> None:
        self._hold(PathMasses(self._no_sentences(), np.zeros((0, PATHS), np.uint8), np.zeros((0, PATHS))))

    def learn(self, sentences: Sentences, again: bool) -> Indices:
        if not self.keeps_all and 2 * self._oldest_now() > self.count:
            self._hold(self._window())
        new = self.count
        self._append(sentences)
        ends = np.arange(new, self.count) + 1
        oldest = (np.zeros_like(ends) if self.keeps_all else self._oldest(ends)).astype(np.int32)
        guesses = larank.learn(self.chain, self._dual(), oldest, new, self.learned)
        self.learned += ends.size
        return guesses

    def revisit(self) -> None:
        dual = self._dual()
        for sentence in range(0 if self.keeps_all else self._oldest_now(), self.count):
            for searching in (True, False, False):
                larank.improve(self.chain, dual, sentence, searching)

    def state(self, width: int) -> State:
        sentences, paths, masses = self._window()
        dual = {"sentences": sentences._asdict(), "paths": paths, "masses": masses}
        return super().state(width) | dual | {"learned": self.learned}

    def restore(self, stored: Stored, width: int, tags: int) -> None:
        super().restore(stored, width, tags)
        sentences = self._restored_sentences(stored.part("sentences"), width)
        paths = stored.array("paths", np.uint8, sentences.tags.size, PATHS, within=(0, tags))
        masses = stored.array("masses", np.float64, sentences.weights.size, PATHS, within=(0, 1e15))
        self._hold(PathMasses(sentences, paths, masses))
        self.learned = stored.count("learned", 2**56)

    def _dual(self) -> PathMasses:
        return PathMasses(self.kept, self.paths, self.masses)

    def _hold(self, dual: PathMasses) -> None:
        self.kept, self.paths, self.masses = dual
        self.count = len(self.masses)

    def _oldest(self, ends: Ints) -> Ints:
        """The first sentence of the windows that stop before these sentences."""
        indptr = self.kept.indptr[: self.count + 1]
        fitting = np.searchsorted(indptr, indptr[ends] - WINDOW_ENTRIES // self.templates)
        return np.maximum(np.minimum(fitting, ends - 1), ends - (self.spec.window or WINDOW)).clip(0)

    def _oldest_now(self) -> int:
        return int(self._oldest(np.array([self.count]))[0])

    def _window(self) -> PathMasses:
        start, indptr = self._oldest_now(), self.kept.indptr
        paths = self.paths[indptr[start] : indptr[self.count]]
        return PathMasses(part_of(self.kept, start, self.count), paths, self.masses[start : self.count])

    def _append(self, new: Sentences) -> None:
        def put(array: Any, at: int, rows: Any) -> Any:
            array = grown(array, at + len(rows))
            array[at : at + len(rows)] = rows
            return array

        (indptr, columns, tags, weights), count = self.kept, self.count
        tokens = indptr[count]
        self.kept = Sentences(
            put(indptr, count, tokens + new.indptr),
            put(columns, tokens, new.columns),
            put(tags, tokens, new.tags),
            put(weights, count, new.weights),
        )
        on_true_tags = (np.arange(PATHS) == 0) * (self.spec.C or PENALTY / self.templates)
        self.paths = put(self.paths, tokens, new.tags[:, None])
        self.masses = put(self.masses, count, np.outer(new.weights, on_true_tags))
        self.count += new.weights.size
