"""`lasvm` on images, for streams of millions (after Loosli, Canu and Bottou, 2007).

Once there are many support vectors, most new images lie beyond the margin and teach nothing. So they are scored many at
a time, which is quick, and only those that are wrong or nearly so are selected. These wait, as part of the state, until
their block ends: so no score depends on how the stream was cut.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from passonce.data.inputs.images import Images
from passonce.learners.base.images import ImageEstimator
from passonce.learners.base.protocol import Guess
from passonce.learners.svm.estimator import no_export, worth_asking
from passonce.learners.svm.lasvm import LaSvm, LaSvmSolver
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Floats
from passonce_kernels.svm.lasvm import Gaps
from passonce_kernels.svm.machine import Vectors

SIDE = 14  # pixels. The blur forgives small shifts, and a kernel value costs a quarter of one at 28.
COLUMNS = 1 + 3 * SIDE * SIDE
LENGTH = 180  # of a thumbnail, in the units of its bytes. γ is for a length of 1.
GAMMA, COST, BUDGET = 2.0, 10.0, 250_000
UNSELECTED = 10_240  # the first examples, which are all learned, each at once
BLOCK = 64
SELECTED_WITHIN = 0.25  # of the margin, in any output
SELECTING_GAPS = Gaps(1.0, 1.0)  # with tight ones, each selected image would step in nearly every output

Thumbnails = NDArray[np.int8]


def thumbnails(images: Images) -> Thumbnails:
    """Each image's background, its brightness above that, and two planes of colour, scaled to one length.

    So one γ suits any contrast, and a plain background, of any shade, is zeros that the kernel skips.
    """
    red, green, blue = images.fitted(SIDE, SIDE, 3).reshape(-1, SIDE * SIDE, 3).astype(np.int64).transpose(2, 0, 1)
    light = red + green + blue
    background = np.sort(light, axis=1)[:, SIDE * SIDE // 2, None]
    planes = np.hstack([2 * background - 3 * 255, 2 * (light - background), 3 * (red - green), 2 * light - 6 * blue])
    lengths = np.sqrt((planes * planes).sum(axis=1, keepdims=True))
    return np.rint(planes * (LENGTH / lengths)).clip(-127, 127).astype(np.int8)


class ImageLaSvm(ImageEstimator):
    spec_type = KernelSpec
    probabilistic = False
    asks = True

    def __init__(self, spec: Any) -> None:
        super().__init__(spec)
        self.solver, self.seen, self.width = self._new_solver(), 0, KINDS
        self.selected, self.labels, self.shares = np.zeros((0, COLUMNS), np.int8), np.zeros(0), np.zeros(0)

    @classmethod
    def most_classes(cls, spec: Any) -> int:
        return LaSvm.most_classes(_with_budget(spec))

    def add_class(self) -> None:
        self.classes += 1
        self.solver.add_class()

    def learn(self, images: Images, y: Floats, weights: Floats) -> Guess:
        scores, start = np.empty((y.size, self.classes)), 0
        while start < y.size:
            stop = min(start + BLOCK - self.seen % BLOCK, y.size)
            learn = self._solve if self.seen < UNSELECTED else self._select
            scores[start:stop] = learn(thumbnails(images.slice(start, stop)), y[start:stop], weights[start:stop])
            self.seen, start = self.seen + stop - start, stop
            if self.seen % BLOCK == 0 and self.labels.size:
                self._solve(self.selected, self.labels, self.shares)
                self.selected, self.labels, self.shares = self.selected[:0], self.labels[:0], self.shares[:0]
        return Guess(scores)

    def relearn(self, images: Images, y: Floats, weights: Floats) -> Guess:
        return Guess(self._solve(thumbnails(images), y, weights, again=True))

    def predict(self, images: Images) -> Guess:
        blocks = (images.slice(start, start + BLOCK) for start in range(0, max(len(images), 1), BLOCK))
        scores = np.concatenate([self.solver.scores(_vectors(thumbnails(block))) for block in blocks])
        return Guess(scores, ask=worth_asking(scores))

    def size(self) -> dict[str, int]:
        size = self.solver.size()
        return size | {"kept_examples": size["points"] + self.labels.size}

    def forget_examples(self) -> None:
        raise no_export(self.spec)

    def state(self) -> State:
        waiting = {"selected": self.selected, "labels": self.labels, "shares": self.shares}
        return {"seen": self.seen, "width": self.width, "solver": self.solver.state(), **waiting}

    def restore(self, stored: Stored) -> None:
        self.seen, self.width = stored.count("seen"), max(stored.count("width", KINDS + COLUMNS), KINDS)
        self.solver = self._new_solver()
        self.solver.restore(stored.part("solver"), self.width)
        self.labels = stored.array("labels", np.float64, None, within=(0, self.classes))
        self.shares = stored.array("shares", np.float64, self.labels.size, within=(0, np.inf))
        self.selected = stored.array("selected", np.int8, self.labels.size, COLUMNS, within=(-127, 128))

    def _new_solver(self) -> LaSvmSolver:
        return LaSvmSolver(_with_budget(self.spec), self.classes, (self.spec.gamma or GAMMA) / LENGTH**2)

    def _select(self, thumbs: Thumbnails, y: Floats, weights: Floats) -> Floats:
        scores = self.solver.scores(_vectors(thumbs))
        chosen = np.where(y[:, None] == np.arange(self.classes), scores, -scores).min(axis=1) < SELECTED_WITHIN
        self.selected = np.vstack([self.selected, thumbs[chosen]])
        self.labels, self.shares = np.append(self.labels, y[chosen]), np.append(self.shares, weights[chosen])
        return scores

    def _solve(self, thumbs: Thumbnails, y: Floats, weights: Floats, again: bool = False) -> Floats:
        vectors = _vectors(thumbs)
        self.solver.gaps = SELECTING_GAPS if self.seen > UNSELECTED else Gaps()
        self.width = max(self.width, int(vectors.columns.max()) + 1)  # grey images need no room for colour
        return self.solver.learn(vectors, y, weights, self.spec.C or COST, self.width, again)


def _vectors(thumbs: Thumbnails) -> Vectors:
    rows, columns = thumbs.nonzero()
    indptr = np.searchsorted(rows, np.arange(len(thumbs) + 1))
    return Vectors(indptr, (columns + KINDS).astype(np.int32), thumbs[rows, columns].astype(np.float32))


def _with_budget(spec: KernelSpec) -> KernelSpec:
    return msgspec.structs.replace(spec, budget=spec.budget or BUDGET)
