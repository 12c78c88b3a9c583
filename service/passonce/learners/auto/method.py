"""Which mechanisms a learner uses. The defaults are those of `auto`."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Method:
    # The block: the weights whose covariance is kept in full.
    numbers: int = 299  # seats for numbers; more numbers than this are projected
    rank: int = 64  # the directions that they are projected on
    indicators: int = 120  # seats for categories and flags
    patience: int = 8  # sightings that earn a seat
    thinning: float = 8.0
    pairs: int = 0  # that L-BFGS remembers, where it runs in the filters' place

    # Features.
    codes: bool = True  # whether small whole numbers are also categories
    excesses: bool = True  # whether, in a regression, what the clip cuts off a number is a feature too
    words: bool = True  # whether words and sparse vectors stay in the tail; if not, they may have seats
    naive_bayes: bool = True
    centring: bool = True

    # The race. Wide priors lead early and turn overconfident later, hence their handicaps.
    priors: tuple[float, ...] = (1.0, 0.1, 0.01, 10.0, 100.0)
    handicaps: tuple[float, ...] = (0.0, 0.0, 0.0, 0.25, 0.5)  # times the root of the score
    precise_prior: float = 1e4  # one more for a regression, whose prior is in units of a noise that may be tiny
    race: int = 8192  # examples before the losers retire
    restarts: bool = True
    temperature: float = 2.0  # the most by which a runner's logits are sharpened

    drifts: tuple[tuple[float, float], ...] = ((1e-4, 1e-5), (1e-2, 1e-3), (3.0, 1e-2))  # each tracker's: bias, others
