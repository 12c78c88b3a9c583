"""Which candidate to show, and with what probability."""

import numpy as np
import xxhash

from passonce_kernels.arrays import Floats

BOLDNESS, STEEPNESS = 2.5, 3.5
DOUBTED_SHARE = 0.04  # of the decisions at most, for whichever candidates could well be better
EVEN_SHARE = 0.005  # so that a log can judge any policy


def probabilities(margins: Floats, doubts: Floats, best: int, headroom: float) -> Floats:
    """Maillard's sampling: a candidate's odds against the best are exp(-gap² / 2 variance).

    That is about the chance that it is truly better, as in Thompson's sampling, but in closed form. It explores too
    much, so most decisions go by a power of those odds. The power grows as the `headroom` shrinks, which is the share
    of the rewards' range that lies above the best candidate: a better one could then gain little.
    """
    distances = np.maximum(margins[best] - margins, 0) ** 2 / (2 * (doubts + doubts[best]) + 1e-12)
    bold, rivals = np.exp(-BOLDNESS / max(headroom, 1e-3) ** STEEPNESS * distances), np.exp(-distances)
    rivals[best] = 0
    rivals[best] = rivals.max()  # so that candidates which tie have one probability
    doubted = DOUBTED_SHARE * headroom * min(10 * rivals[best], 1)
    mixed = (1 - EVEN_SHARE - doubted) / bold.sum() * bold + doubted / (rivals.sum() + 1e-300) * rivals
    return mixed + EVEN_SHARE / mixed.size


def draw(chances: Floats, id_: str, version: int) -> int:
    """The same on every replica. An id that is used again, once its reward is learned, gets a new draw."""
    uniform = (xxhash.xxh3_64_intdigest(id_.encode(), version) >> 11) * 2.0**-53
    return min(int(chances.cumsum().searchsorted(uniform, "right")), chances.size - 1)
