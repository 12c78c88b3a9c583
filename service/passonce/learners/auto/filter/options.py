"""The shape of a filter. The defaults are those of `auto`; `2sgd` lets the user choose."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    # The block: the weights whose covariance is kept in full.
    numbers: int = 299  # places for numbers; more numbers than this are projected
    rank: int = 64  # the directions that they are projected on
    indicators: int = 120  # places for categories and flags
    full: bool = False  # whether every feature joins it at first sight, words too
    pairs: int = 0  # if not 0, L-BFGS runs in the filter's place, and remembers this many
    plain: bool = False  # whether to do without small codes, excesses, naive Bayes and restarts
