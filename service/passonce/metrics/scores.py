"""The metrics of classifiers and regressors, each beside a baseline that never looks at `x`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from passonce.metrics.losses import BASELINE, Losses
from passonce.metrics.tally import MOST, Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.metrics import scores as compiled
from passonce_kernels.metrics.scores import CHANCE, ERROR, GUESS, LABEL, LOSS, SEEN

AFFIRMATIVE = ("1", "true", "yes", "y", "positive", "pos")
NEGATIVE = ("0", "-1", "false", "no", "n", "negative", "neg")


class Counts(NamedTuple):
    """What `count_classes` adds to."""

    classes: Ints
    scores: Ints
    surprises: Floats

    @classmethod
    def none(cls, classes: int) -> Self:
        scores = np.zeros((compiled.SCORE_BINS, 2), np.int64)
        return cls(np.zeros((classes, 3), np.int64), scores, np.zeros(compiled.CHANCE_BINS))


class ClassMetrics:
    def __init__(self, probabilistic: bool) -> None:
        self.probabilistic = probabilistic
        self.tally = Tally("loss", "error", "label", "guess", "score", "chance", "surprise")
        self.counts = Counts.none(0)

    def add(self, values: Floats, y: Floats, served: Floats | None = None) -> Losses:
        """Count `served` if given, else `values`; return the losses of `values`. NaN is a class that was not known."""
        judged = counted = compiled.judge_classes(values, y, self.probabilistic, self.tally.count)
        if served is not None:
            counted = compiled.judge_classes(served, y, self.probabilistic, self.tally.count)
        self.make_room(values.shape[1])
        losses = {"error": judged[ERROR]}
        if self.probabilistic:
            baseline = compiled.baseline_losses(y, self.counts.classes, self.tally.count)
            losses = {"log_loss": judged[LOSS], **losses, BASELINE: baseline}
        compiled.count_classes(counted, *self.counts)
        self.tally.add(counted)
        return losses

    def make_room(self, classes: int) -> None:
        if (new := classes - len(self.counts.classes)) > 0:
            self.counts = self.counts._replace(classes=np.pad(self.counts.classes, ((0, new), (0, 0))))

    def positive(self, keys: Sequence[str]) -> int | None:
        """Which of two classes is the positive one: by its name, else if clearly rarer, else the later in order."""
        if len(keys) != 2:
            return None
        names, seen = [key.strip().casefold() for key in keys], self.counts.classes[:, SEEN].tolist()
        rare = [count < 0.4 * sum(seen) for count in seen]
        return max((0, 1), key=lambda k: (names[k] in AFFIRMATIVE, names[k] not in NEGATIVE, rare[k], names[k]))

    def overall(self, keys: Sequence[str], positive: int | None) -> Json:
        found = self._summary(self.counts, float(self.tally.totals[LOSS]), positive)
        return found if positive is None else found | {"positive": keys[positive]}

    def report(self, keys: Sequence[str]) -> Json:
        latest, counts, positive = self.tally.latest(), Counts.none(len(self.counts.classes)), self.positive(keys)
        compiled.count_classes(latest, *counts)
        return self.overall(keys, positive) | {"recent": self._summary(counts, float(latest[LOSS].sum()), positive)}

    def state(self) -> State:
        return {"tally": self.tally.state(), **self.counts._asdict()}

    def restore(self, stored: Stored, classes: int) -> None:
        self.tally.restore(stored.part("tally"))
        count, latest = self.tally.count, self.tally.latest()
        self.counts = Counts(
            stored.array("classes", np.int64, classes, 3, within=(0, count + 1)),
            stored.array("scores", np.int64, compiled.SCORE_BINS, 2, within=(0, count + 1)),
            stored.array("surprises", np.float64, compiled.CHANCE_BINS, within=(-MOST, MOST)),
        )
        stored.require(count and sum(self.counts.classes[:, SEEN].tolist()) == count, "classes")
        for column, least, most in ((LABEL, 0, classes - 1), (GUESS, -1, classes - 1), (CHANCE, 0, 1)):
            stored.require(least <= latest[column].min() and latest[column].max() <= most, "tally")

    def _summary(self, counts: Counts, loss: float, positive: int | None) -> Json:
        seen, guessed, right = counts.classes.T.astype(float)
        rows = seen.sum()
        shares = seen / rows
        found, baseline = {"accuracy": right.sum() / rows}, {"accuracy": shares.max()}
        if self.probabilistic:
            found["log_loss"] = loss / rows
            baseline["log_loss"] = abs((shares[seen > 0] * np.log(shares[seen > 0])).sum())
        if positive is not None and counts.scores.any(axis=0).all():
            found["auc"], baseline["auc"] = _auc(counts.scores), 0.5
        averaged = seen + guessed > 0 if positive is None else np.arange(seen.size) == positive
        for name, tries in (("precision", guessed), ("recall", seen)):
            found[name], baseline[name] = (right / np.maximum(tries, 1))[averaged].mean(), shares[averaged].mean()
        if self.probabilistic:
            found["calibration_error"], baseline["calibration_error"] = np.abs(counts.surprises).sum() / rows, 0
        return _summary(rows, found, baseline)


class QuantityMetrics:
    def __init__(self) -> None:
        self.tally, self.sums = Tally("squared_error", "guess", "target"), np.zeros(6)

    def add(self, values: Floats, y: Floats, served: Floats | None = None) -> Losses:
        """Count `served` if given, else `values`; return the losses of `values`. NaN is no guess."""
        judged = counted = compiled.count_quantities(
            values.ravel(), y, self.sums if served is None else self.sums.copy()
        )
        if served is not None:
            counted = compiled.count_quantities(served.ravel(), y, self.sums)
        self.tally.add(counted[:3])
        return {"squared_error": judged[0], BASELINE: judged[3]}

    def overall(self) -> Json:
        return _quantity_summary(self.sums)

    def report(self, keys: Sequence[str] = ()) -> Json:
        _, guesses, targets = self.tally.latest()
        compiled.count_quantities(guesses, targets, sums := np.zeros(6))
        return self.overall() | {"recent": _quantity_summary(sums)}

    def state(self) -> State:
        return {"tally": self.tally.state(), "sums": self.sums}

    def restore(self, stored: Stored, classes: int = 0) -> None:
        self.tally.restore(stored.part("tally"))
        self.sums = stored.array("sums", np.float64, 6, within=(-MOST, MOST))
        count, mean, *sizes = self.sums.tolist()
        stored.require(0 < count == self.tally.count and abs(mean) <= 2 * compiled.LARGEST and min(sizes) >= 0, "sums")


def _auc(scores: Ints) -> float:
    """The chance that a row of class 1 outranks one of class 0. Rows in one bin count as a tie."""
    zeros, ones = (scores / scores.sum(axis=0, dtype=float)).T
    return min(float((ones * (zeros.cumsum() - zeros / 2)).sum()), 1.0)


def _quantity_summary(sums: Floats) -> Json:
    rows, _, spread, squared, absolute, deviation = sums.tolist()
    found = {"rmse": (squared / rows) ** 0.5, "mae": absolute / rows}
    baseline = {"rmse": (spread / rows) ** 0.5, "mae": deviation / rows}
    if spread > 0:
        found["r2"], baseline["r2"] = max(1 - squared / spread, -compiled.LARGEST), 0
    return _summary(rows, found, baseline)


def _summary(rows: float, found: Json, baseline: Json) -> Json:
    plain = {name: float(value) for name, value in found.items()}
    return {"examples": int(rows), **plain, "baseline": {name: float(baseline[name]) for name in found}}
