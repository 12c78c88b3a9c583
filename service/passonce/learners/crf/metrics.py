"""Token accuracy, and the precision, recall and F1 of whole spans."""

import numpy as np

from passonce.learners.crf.tags import TagSet
from passonce.metrics.tally import MOST, Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Indices, Ints
from passonce_kernels.crf.spans import LABEL, span_ends

SUMS = ("tokens", "true_spans", "guessed_spans", "right_spans", "right_tokens", "right_sentences")


class TagMetrics:
    def __init__(self) -> None:
        self.tally = Tally(*SUMS)
        self.by_tag = np.zeros((0, 4))  # the first four sums; a span counts under its first tag

    def add(self, tags: TagSet, indptr: Ints, truth: Indices, guesses: Indices, weights: Floats) -> Floats:
        """Returns the share of each sentence's tags that are wrong."""
        true, guessed = span_ends(indptr, truth, tags.roles), span_ends(indptr, guesses, tags.roles)
        right = (true > 0) & (true == guessed) & (tags.roles[truth, LABEL] == tags.roles[guesses, LABEL])
        flags = np.stack([np.ones_like(right), true > 0, guessed > 0, right, truth == guesses])
        sums = np.add.reduceat(flags, indptr[:-1], axis=1, dtype=np.int64)
        weights = np.repeat(self.tally.add([*sums, sums[-1] == sums[0]], weights), np.diff(indptr))
        self.make_room(len(tags))
        for column, counted in enumerate((truth, truth, guesses, truth)):
            chosen = flags[column] & (counted >= 0)
            np.add.at(self.by_tag[:, column], counted[chosen], weights[chosen])  # one by one, so cuts change no bit
        return (sums[0] - sums[-1]) / sums[0]

    def make_room(self, tags: int) -> None:
        if tags > len(self.by_tag):
            self.by_tag = np.pad(self.by_tag, ((0, tags - len(self.by_tag)), (0, 0)))

    def overall(self, tags: TagSet) -> Json:
        return self.tally.overall(_summary) | self._details(tags)

    def report(self, tags: TagSet) -> Json:
        return self.tally.report(_summary) | self._details(tags)

    def state(self) -> State:
        return {"tally": self.tally.state(), "by_tag": self.by_tag}

    def restore(self, stored: Stored, tags: int) -> None:
        self.tally.restore(stored.part("tally"))
        self.by_tag = stored.array("by_tag", np.float64, tags, 4, within=(0, MOST))

    def _details(self, tags: TagSet) -> Json:
        """The accuracy of always giving the commonest tag, and the figures of each label of spans."""
        if not self.tally.count:
            return {}
        tokens, by_label = self.by_tag[:, 0].tolist(), {}
        for number, label in enumerate(tags.labels):
            _, true, guessed, right = self.by_tag[tags.roles[:-1, LABEL] == number].sum(axis=0).tolist()
            if true or guessed:
                by_label[label] = {"spans": round(true), **_span_figures(true, guessed, right)}
        return {"baseline": {"accuracy": max(tokens) / (sum(tokens) or 1)}} | ({"labels": by_label} if by_label else {})


def _summary(sums: dict[str, float]) -> Json:
    found = {
        "tokens": round(sums["tokens"]),
        "accuracy": sums["right_tokens"] / (sums["tokens"] or 1),
        "sentence_accuracy": sums["right_sentences"] / sums["weight"],
    }
    spans = sums["true_spans"], sums["guessed_spans"], sums["right_spans"]
    return found | (_span_figures(*spans) if any(spans) else {})


def _span_figures(true: float, guessed: float, right: float) -> Json:
    return {
        "f1": 2 * right / (true + guessed or 1),
        "precision": right / (guessed or 1),
        "recall": right / (true or 1),
    }
