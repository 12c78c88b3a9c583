"""A regression's `std` and quantiles, calibrated on the errors that were served, and how often its intervals held."""

from collections.abc import Iterable, Sequence

import numpy as np

from passonce import limits
from passonce.data.warmup import Examples
from passonce.errors import BadInput, shown
from passonce.learners.base.protocol import Guess, Served
from passonce.learners.base.structured import enlarged, fields_of, filled, restored, within
from passonce.metrics.tally import Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Rows
from passonce_kernels.auto import spread as compiled
from passonce_kernels.auto.spread import BANDS, BINS, EFFECT, GAUGE, HIGH, LARGEST, LOW, MOST_NUMBERS, SCALE


class Intervals:
    def __init__(self) -> None:
        self.spread = compiled.Spread(
            gauges=filled(1, GAUGE, square=1.0),
            effects=filled(compiled.SLOTS, EFFECT, variance=compiled.PRIOR),
            scales=np.zeros(0, SCALE),
            latest=np.zeros(compiled.PERIOD),
            edges=np.zeros(compiled.LEVELS - 1),
            counts=np.zeros((BANDS, BINS)),
            shares=np.zeros((BANDS, BINS + 1)),
            slots=np.zeros(compiled.MOST_EFFECTS, np.int64),
        )
        compiled.draw_shares(self.spread)
        self.reset_metrics()

    def learn(self, examples: Examples, guess: Guess, served: Served | None) -> None:
        """`guess` has the values that were served, and the estimator's own deviations."""
        assert guess.std is not None
        rows, y, weights = examples
        given = np.array([_given(answer) for answer in served]).T.copy() if served else np.full((3, y.size), np.nan)
        bounds = compiled.learn_spread(
            self._with_columns(rows.kinds.size), rows, guess.values.ravel(), guess.std, given[0], y, weights
        )
        low, high = np.where(np.isnan(given[1:]), bounds, given[1:]) if served else bounds
        self.tally.add([(low <= y) & (y <= high)], weights)

    def predict(self, rows: Rows, guess: Guess, levels: Sequence[float]) -> Floats | None:
        """Put `std` into the guess, and return these quantiles, (rows, levels)."""
        assert guess.std is not None
        bands = compiled.predict_spread(self._with_columns(rows.kinds.size), rows, guess.values.ravel(), guess.std)
        if not levels:
            return None
        errors = compiled.errors_at(self.spread, np.array(levels, np.float64))
        with np.errstate(over="ignore"):
            return (guess.values + guess.std[:, None] * errors[bands]).clip(
                *self.spread.gauges[["lowest", "highest"]][0].tolist()
            )

    def reset_metrics(self) -> None:
        self.tally = Tally("covered")

    def forget_examples(self) -> None:
        self.tally.forget_rows()

    def merge(self, forks: Sequence["Intervals"]) -> None:
        ours, theirs = self.spread, [fork.spread for fork in forks]
        ours.effects["mean"] = np.mean([each.effects["mean"] for each in theirs], axis=0)
        ours.effects["variance"] = np.mean([each.effects["variance"] for each in theirs], axis=0)
        ours.edges[:], ours.counts[:] = np.mean([e.edges for e in theirs], 0), np.mean([e.counts for e in theirs], 0)
        for name in ("square", "stretch", "slow", "fast"):
            ours.gauges[name] = np.mean([each.gauges[name] for each in theirs])
        ours.gauges["lowest"] = min(each.gauges["lowest"][0] for each in theirs)
        ours.gauges["highest"] = max(each.gauges["highest"][0] for each in theirs)
        compiled.draw_shares(ours)
        for fork in forks:
            self.tally.absorb(fork.tally)

    def state(self, width: int) -> State:
        gauges, effects, scales, latest, edges, counts, shares, _ = self._with_columns(width)
        records = {"gauges": gauges, "effects": effects, "scales": scales[:width]}
        arrays = {"latest": latest, "edges": edges, "counts": counts, "shares": shares, "tally": self.tally.state()}
        return {name: fields_of(each) for name, each in records.items()} | arrays

    def restore(self, stored: Stored, width: int) -> None:
        spread = self._with_columns(width)
        for name in ("gauges", "effects", "scales"):
            records = getattr(spread, name)[: width if name == "scales" else None]
            records[:] = restored(stored.part(name), records.dtype, records.size)
        for name, least in ("latest", -2 * LARGEST), ("edges", -2 * LARGEST), ("counts", 0), ("shares", 0):
            array = getattr(spread, name)
            array[:] = stored.array(name, np.float64, *array.shape, within=(least, 2 * LARGEST))
        age, usual_weight, square, stretch, *_ = spread.gauges[0].tolist()
        stored.require(0 <= age < 2**62 and usual_weight >= 0 and square > 0 and abs(stretch) < 10, "gauges")
        stored.require(within(spread.effects["variance"], 0, 1), "effects")
        scales = spread.scales
        stored.require(within(scales["count"], 0) and within(scales["deviation"], 0), "scales")
        self.tally.restore(stored.part("tally"))

    def _with_columns(self, width: int) -> compiled.Spread:
        if self.spread.scales.size < min(width, MOST_NUMBERS):
            scales = enlarged(self.spread.scales, min(width, MOST_NUMBERS))[:MOST_NUMBERS]
            self.spread = self.spread._replace(scales=scales)
        return self.spread


def levels_of(asked: str | float | Iterable[float | str]) -> tuple[float, ...]:
    """The levels of quantiles, rising, from numbers or from a text with commas between them."""
    try:
        given = asked.split(",") if isinstance(asked, str) else asked if isinstance(asked, Iterable) else [asked]
        levels = sorted({float(level) for level in given})
    except (TypeError, ValueError, OverflowError):
        levels = []
    if not (levels and all(0 < level < 1 for level in levels)):
        raise BadInput(f"quantiles are numbers between 0 and 1, such as 0.05,0.95, not {shown(asked)}")
    if len(levels) > limits.QUANTILES:
        raise BadInput(f"at most {limits.QUANTILES} quantiles can be asked for, not {len(levels):,}")
    return tuple(levels)


def level_key(level: float) -> str:
    return np.format_float_positional(level)


def with_coverage(metrics: Json, covered: Tally) -> Json:
    """Add to a regression's metrics the share of labels that fell within their 90% intervals."""
    found = covered.report(lambda sums: {"coverage": sums["covered"] / sums["weight"]})
    for own, theirs in (found, metrics), (found.get("recent"), metrics.get("recent")):
        if own and theirs:
            rest = {name: theirs.pop(name) for name in ("baseline", "recent") if name in theirs}
            theirs |= {"coverage": own["coverage"], **rest}
            theirs["baseline"]["coverage"] = round(HIGH - LOW, 6)
    return metrics


def _given(answer: Json | None) -> list[float]:
    """The `std` that was served, and the bounds of the 90% interval if those were asked for; or NaN."""
    answer = answer or {}
    quantiles = answer.get("quantiles") or {}
    return [answer.get("std", np.nan), quantiles.get(str(LOW), np.nan), quantiles.get(str(HIGH), np.nan)]
