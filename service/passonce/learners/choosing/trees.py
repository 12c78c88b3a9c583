"""What the crosses leave unexplained, learned by `auto` from a context and a candidate side by side.

It learns a block of decisions at a time, having first predicted them. That tells how far it is to be trusted, and it
is asked only while that is clearly above nothing.
"""

import numpy as np

from passonce.data.fields import Fields
from passonce.data.inputs.offsets import gather
from passonce.data.warmup import Examples
from passonce.learners.auto.estimator import Auto
from passonce.spec import Spec
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Floats, Ints, Rows

BLOCK = 256
SHORTLIST = 32  # of a decision's candidates, the best by their crosses, are put to the trees
DECAY, LEAST_TRUST = 0.9, 0.25


class Trees:
    def __init__(self, fields: Fields) -> None:
        self.auto = Auto(Spec(learner="auto", horizon=BLOCK), "regression")
        self.auto.name_of, self.auto.fields = fields.vocabulary.name, fields
        self.width, self.block = 0, Examples.none()  # the columns that it knows of, and the rows that it will learn
        self.sums = np.zeros(3)  # over its guesses g of residuals r: g r, (g r)² and g²

    @property
    def room(self) -> int:
        """For how many more decisions it stays as it is."""
        return BLOCK - self.block.y.size

    @property
    def trust(self) -> float:
        """The factor that fits its guesses best to the residuals, less two standard errors."""
        agreement, noise, size = self.sums.tolist()
        factor = (agreement - 2 * abs(noise) ** 0.5) / size if size > 0 else 0.0
        return min(factor, 1.0) if factor >= LEAST_TRUST else 0.0

    def corrections(self, rows: Rows, ends: Ints, rewards: Floats) -> Floats | None:
        """What to add to each row's expected reward. Those off the shortlist get the least of those on it."""
        if not (trust := self.trust):
            return None
        owners = np.repeat(np.arange(ends.size - 1), np.diff(ends))
        is_context = np.arange(owners.size) == ends[owners]
        order = np.lexsort((-rewards, is_context, owners))
        listed = order[(np.arange(owners.size) - ends[owners] < SHORTLIST) & ~is_context[order]]
        guesses = trust * self._guess(side_by_side(rows, ends[owners[listed]], listed))
        least = np.zeros(ends.size - 1)
        np.minimum.at(least, owners[listed], guesses)
        corrections = least[owners]
        corrections[listed] = guesses
        return corrections

    def learn(self, rows: Rows, contexts: Ints, chosen: Ints, residuals: Floats, weights: Floats) -> None:
        """No more than there is `room` for."""
        self.block = self.block.extended(Examples(side_by_side(rows, contexts, chosen), residuals, weights))
        if self.room:
            return
        block, self.block = self.block, Examples.none()
        if self.width:
            guesses, shares = self._guess(block.rows), block.weights / block.weights.max()
            products = shares * guesses * block.y
            latest = np.array([products.sum(), (products**2).sum(), (shares * guesses**2).sum()])
            self.sums = self.sums * [DECAY, DECAY**2, DECAY] + latest
        self.width = rows.kinds.size
        self.auto.learn(block.rows._replace(kinds=rows.kinds), block.y, block.weights)

    def held(self) -> int:
        return self.block.y.size + (self.auto.size().get("kept_examples", 0) if self.width else 0)

    def forget_examples(self) -> None:
        self.block = Examples.none()
        if self.width:
            self.auto.forget_examples()

    def state(self) -> State:
        auto = self.auto.state(self.width) if self.width else None
        return {"width": self.width, "auto": auto, "block": self.block.state(), "sums": self.sums}

    def restore(self, stored: Stored, width: int) -> None:
        self.width, self.sums = stored.count("width", width), stored.array("sums", np.float64, 3)
        self.block = Examples.restored(stored.part("block"), width, None)
        stored.require(self.room > 0 and (self.width >= KINDS or not self.width and not self.trust), "block")
        if self.width:
            self.auto.restore(stored.part("auto"), self.width)

    def _guess(self, rows: Rows) -> Floats:
        columns = np.where(rows.columns < self.width, rows.columns, rows.kinds[rows.columns]).astype(np.int32)
        return self.auto.predict(Rows(rows.indptr, columns, rows.values, rows.kinds[: self.width])).values[:, 0]


def side_by_side(rows: Rows, contexts: Ints, candidates: Ints) -> Rows:
    """A row for each pair. Where both have a feature, it is the candidate's."""
    ends, at = gather(rows.indptr, np.column_stack([candidates, contexts]).ravel())
    pairs = np.repeat(np.arange(candidates.size), np.diff(ends[::2]))
    firsts = np.unique(pairs * rows.kinds.size + rows.columns[at], return_index=True)[1]
    indptr = np.searchsorted(pairs[firsts], np.arange(candidates.size + 1))
    return Rows(indptr, rows.columns[at[firsts]], rows.values[at[firsts]], rows.kinds)
