"""The statistics of words: their running sum and, for a classifier, their counts by class."""

import numpy as np

from passonce.learners.base.member import Run
from passonce.learners.base.structured import enlarged, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.words import BOOST, CREDIT, FLOOR, RATIOS, TOTAL, Lexicon, weigh_words

COLUMNS = {"total": TOTAL, "boost": BOOST, "credit": CREDIT}


class Words:
    def __init__(self, classes: int, evidence: int) -> None:
        """With no classes, words are only centred."""
        self.boost = FLOOR**0.5 if classes else 1.0
        words = np.zeros((0, RATIOS + evidence + classes))
        self.lexicon = Lexicon(words, evidence, np.zeros(classes), np.zeros(1))

    def weigh(self, run: Run, slots: int, learning: bool, again: bool = False) -> None:
        if slots > len(self.lexicon.words):
            self._make_room(slots)
        run.call(weigh_words, self.lexicon, run.design, run.labels, learning, again)

    def totals(self, slots: int) -> Floats:
        """Z, by slot."""
        return self._column(TOTAL, slots, 0.0)

    def boosts(self, slots: int) -> Floats:
        return self._column(BOOST, slots, self.boost)

    def counts(self, slots: int) -> Floats:
        """(slots, classes): N."""
        self._make_room(slots)
        words, evidence, masses, _ = self.lexicon
        return words[:slots, RATIOS + evidence :][:, : masses.size]

    def votes(self, slots: int) -> Floats:
        """(slots, evidence): what a word adds to each score of naive Bayes, in a text of the usual length."""
        self._make_room(slots)
        words, evidence, _, rows = self.lexicon
        ratios, counts = words[:slots, RATIOS:][:, :evidence], self.counts(slots)
        return 2 * ratios / (1 + (counts.sum(axis=1, keepdims=True) * np.abs(ratios)).sum(axis=0) / max(rows[0], 1))

    def add_class(self, evidence: int) -> None:
        words, known, masses, *_ = self.lexicon
        if masses.size:
            if evidence > known:
                words = np.insert(words, [RATIOS + known] * (evidence - known), 0.0, axis=1)
            words = enlarged(words, 0, RATIOS + evidence + masses.size + 1)
            self.lexicon = self.lexicon._replace(words=words, evidence=evidence, masses=widened(masses, 0, 1))

    def state(self, slots: int) -> State:
        slots = slots if self.lexicon.rows[0] else 0
        self._make_room(slots)
        words, evidence, masses, rows = self.lexicon
        ratios, counts = np.split(words[:slots, RATIOS : RATIOS + evidence + masses.size], [evidence], axis=1)
        named = {name: words[:slots, column] for name, column in COLUMNS.items()}
        return {"words": named, "counts": counts, "ratios": ratios, "masses": masses, "rows": rows}

    def restore(self, stored: Stored, slots: int, evidence: int) -> None:
        rows, classes = stored.array("rows", np.float64, 1, within=(0, np.inf)), self.lexicon.masses.size
        slots = slots if rows[0] else 0
        words = np.empty((slots, RATIOS + evidence + classes))
        for name, column in COLUMNS.items():
            words[:, column] = stored.part("words").array(name, np.float64, slots)
        words[:, RATIOS : RATIOS + evidence] = stored.array("ratios", np.float64, slots, evidence)
        words[:, RATIOS + evidence :] = stored.array("counts", np.float64, slots, classes, within=(0, np.inf))
        stored.require(within(words[:, BOOST], 0, 100), "words")
        masses = stored.array("masses", np.float64, classes, within=(0, np.inf))
        self.lexicon = Lexicon(words, evidence, masses, rows)

    def _column(self, column: int, slots: int, blank: float) -> Floats:
        known = self.lexicon.words[:slots, column]
        return np.pad(known, (0, slots - known.size), constant_values=blank)

    def _make_room(self, slots: int) -> None:
        words = enlarged(self.lexicon.words, slots)
        words[len(self.lexicon.words) :, BOOST] = self.boost
        self.lexicon = self.lexicon._replace(words=words)
