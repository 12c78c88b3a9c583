"""The weighted metrics of classifiers and regressors, each beside a baseline that never looks at `x`."""

from collections.abc import Sequence

import numpy as np

from passonce.metrics.losses import BASELINE, Losses
from passonce.metrics.ranking import Ranking
from passonce.metrics.tally import MOST, Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.metrics import scores as compiled
from passonce_kernels.metrics.scores import CHANCE, ERROR, GUESS, LABEL, LOSS, SCORE, SEEN, TRIVIAL, Decision

AFFIRMATIVE = ("1", "true", "yes", "y", "positive", "pos")
NEGATIVE = ("0", "-1", "false", "no", "n", "negative", "neg")
LIKELIEST = Decision(np.nan, 1, True)


def decision_for(keys: Sequence[str], threshold: float | None = None) -> Decision:
    """Of two classes the positive one is known by its name, else by being clearly rarer, else as the later in order."""
    if len(keys) != 2:
        return LIKELIEST
    names = [key.strip().casefold() for key in keys]
    first, second = ((name in AFFIRMATIVE, name not in NEGATIVE) for name in names)
    favourite = int((second, names[1]) > (first, names[0]))
    return Decision(np.nan if threshold is None else float(threshold), favourite, first != second)


class Counts:
    """Judged rows, summed by class, by score and by chance."""

    def __init__(self, classes: int) -> None:
        self.classes, self.surprises, self.ranking = np.zeros((classes, 3)), np.zeros(compiled.CHANCE_BINS), Ranking()

    def add(self, judged: Floats, weights: Floats) -> None:
        compiled.count_classes(judged, weights, self.classes, self.surprises)
        self.ranking.add(judged[SCORE], judged[LABEL], weights)


class ClassMetrics:
    def __init__(self, probabilistic: bool) -> None:
        self.probabilistic = probabilistic
        self.rows, self.seen = 0, np.zeros(1)  # each class's weight, and then all; a reset leaves these
        self.reset()

    def reset(self) -> None:
        self.tally = Tally("loss", "error", "label", "guess", "score", "chance", "surprise")
        self.counts = Counts(self.seen.size - 1)

    def add(self, values: Floats, y: Floats, weights: Floats, decision: Decision = LIKELIEST) -> Losses:
        """Count these guesses and return their losses. NaN is a class that was not known."""
        self.make_room(values.shape[1])
        judged = compiled.judge_classes(values, y, weights, self.probabilistic, decision, self.seen, self.rows)
        self.rows += y.size
        self.counts.add(judged, self.tally.add(judged[:TRIVIAL], weights))
        if not self.probabilistic:
            return {"error": judged[ERROR]}
        return {"log_loss": judged[LOSS], "error": judged[ERROR], BASELINE: judged[TRIVIAL]}

    def make_room(self, classes: int) -> None:
        if (new := classes - len(self.counts.classes)) > 0:
            self.counts.classes = np.pad(self.counts.classes, ((0, new), (0, 0)))
            self.seen = np.insert(self.seen, -1, np.zeros(new))

    def absorb(self, other: "ClassMetrics", numbers: Indices) -> None:
        """Go on with what a copy has counted since its reset, which spoils it. Its class c is `numbers[c]` here."""
        self.make_room(numbers.size)
        other.make_room(numbers.size)
        latest = other.tally.latest()
        latest[[LABEL, GUESS]] = np.append(numbers, -1)[latest[[LABEL, GUESS]].astype(int)]  # a guess of -1 is none
        other.tally.hold(latest)
        self.tally.absorb(other.tally)
        self.counts.classes[numbers] += other.counts.classes
        self.counts.surprises += other.counts.surprises
        self.counts.ranking.absorb(other.counts.ranking)
        self.seen[np.append(numbers, -1)] += np.append(other.counts.classes[:, SEEN], other.tally.totals[-1])
        self.rows += other.tally.count

    def positive(self, keys: Sequence[str]) -> int | None:
        return compiled.positive_class(decision_for(keys), self.seen) if len(keys) == 2 else None

    def overall(self, keys: Sequence[str], positive: int | None) -> Json:
        found = self._summary(self.counts, self.tally.count, float(self.tally.totals[LOSS]), positive)
        return found if positive is None else found | {"positive": keys[positive]}

    def report(self, keys: Sequence[str]) -> Json:
        latest, counts, positive = self.tally.latest(), Counts(len(self.counts.classes)), self.positive(keys)
        found = self.overall(keys, positive) if self.tally.count else {}
        if (weights := latest[-1]).size:
            counts.add(latest, weights)
            found["recent"] = self._summary(counts, weights.size, float((weights * latest[LOSS]).sum()), positive)
        return found

    def tables(self, positive: int | None) -> Json:
        """The thresholds and the reliability, which take two classes that have both been counted."""
        if positive is None or not (ranking := self.counts.ranking).has_both():
            return {}
        reliability = ranking.reliability(positive) if self.probabilistic else []
        return {"thresholds": ranking.thresholds(positive, self.probabilistic), "reliability": reliability}

    def state(self) -> State:
        counts = {"classes": self.counts.classes, "surprises": self.counts.surprises}
        parts = {"tally": self.tally.state(), "ranking": self.counts.ranking.state()}
        return {"rows": self.rows, "seen": self.seen, **counts, **parts}

    def restore(self, stored: Stored, classes: int) -> None:
        self.tally.restore(stored.part("tally"))
        self.rows, self.seen = stored.count("rows"), stored.array("seen", np.float64, classes + 1, within=(0, MOST))
        self.counts.classes = stored.array("classes", np.float64, classes, 3, within=(0, MOST))
        self.counts.surprises = stored.array("surprises", np.float64, compiled.CHANCE_BINS, within=(-MOST, MOST))
        self.counts.ranking.restore(stored.part("ranking"))
        stored.require(self.counts.classes[:, SEEN].any() or not self.tally.count, "classes")
        latest = self.tally.latest()
        for column, least, most in ((LABEL, 0, classes - 1), (GUESS, -1, classes - 1), (CHANCE, 0, 1)):
            stored.require(((least <= latest[column]) & (latest[column] <= most)).all(), "tally")

    def _summary(self, counts: Counts, rows: int, loss: float, positive: int | None) -> Json:
        seen, guessed, right = counts.classes.T
        weight = seen.sum()
        shares = seen / weight
        found, baseline = {"accuracy": right.sum() / weight}, {"accuracy": shares.max()}
        if self.probabilistic:
            found["log_loss"] = loss / weight
            baseline["log_loss"] = abs((shares[seen > 0] * np.log(shares[seen > 0])).sum())
        if positive is not None and counts.ranking.has_both():
            found["auc"], found["pr_auc"] = counts.ranking.areas(positive)
            baseline["auc"], baseline["pr_auc"] = 0.5, shares[positive]
        averaged = seen + guessed > 0 if positive is None else np.arange(seen.size) == positive
        for name, tries in (("precision", guessed), ("recall", seen)):
            found[name] = (right / np.where(tries, tries, 1))[averaged].mean()
            baseline[name] = shares[averaged].mean()
        if self.probabilistic:
            found["calibration_error"], baseline["calibration_error"] = np.abs(counts.surprises).sum() / weight, 0
        return _summary(rows, found, baseline)


class QuantityMetrics:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tally, self.sums = Tally("squared_error", "guess", "target"), np.zeros(6)

    def add(self, values: Floats, y: Floats, weights: Floats) -> Losses:
        """Count these guesses and return their losses. NaN is no guess."""
        judged = compiled.count_quantities(values.ravel(), y, weights, self.sums)
        self.tally.add(judged[:3], weights)
        return {"squared_error": judged[0], BASELINE: judged[3]}

    def absorb(self, other: "QuantityMetrics") -> None:
        """Go on with what a copy has counted since its reset."""
        (weight, mean), (more, others) = self.sums[:2], other.sums[:2]
        self.sums = self.sums + other.sums
        share = more / self.sums[compiled.WEIGHT]
        self.sums[compiled.MEAN] = mean + share * (others - mean)
        self.sums[compiled.SPREAD] += weight * share * (others - mean) ** 2
        self.tally.absorb(other.tally)

    def overall(self) -> Json:
        return _quantity_summary(self.sums, self.tally.count)

    def report(self, keys: Sequence[str] = ()) -> Json:
        found, (_, guesses, targets, weights) = self.overall() if self.tally.count else {}, self.tally.latest()
        if weights.size:
            compiled.count_quantities(guesses, targets, weights, sums := np.zeros(6))
            found["recent"] = _quantity_summary(sums, weights.size)
        return found

    def state(self) -> State:
        return {"tally": self.tally.state(), "sums": self.sums}

    def restore(self, stored: Stored, classes: int = 0) -> None:
        self.tally.restore(stored.part("tally"))
        self.sums = stored.array("sums", np.float64, 6, within=(-MOST, MOST))
        weight, mean, *sizes = self.sums.tolist()
        sound = weight == self.tally.totals[-1] and abs(mean) <= 2 * compiled.LARGEST and min(sizes) >= 0
        stored.require(sound, "sums")


def _quantity_summary(sums: Floats, rows: int) -> Json:
    weight, _, spread, squared, absolute, deviation = sums.tolist()
    found = {"rmse": (squared / weight) ** 0.5, "mae": absolute / weight}
    baseline = {"rmse": (spread / weight) ** 0.5, "mae": deviation / weight}
    if spread > 0:
        found["r2"], baseline["r2"] = max(1 - squared / spread, -compiled.LARGEST), 0
    return _summary(rows, found, baseline)


def _summary(rows: int, found: Json, baseline: Json) -> Json:
    plain = {name: float(value) for name, value in found.items()}
    return {"examples": rows, **plain, "baseline": {name: float(baseline[name]) for name in found}}
