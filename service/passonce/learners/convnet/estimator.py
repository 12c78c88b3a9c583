"""The `convnet` learner.

An image is answered by the averaged weights, and then waits for the next step, which comes every PERIOD images. A class
with few examples cannot wait: each brings steps of its own, on a minibatch that is filled up with kept images.
Kept images also join the steps of a stream that is sorted by class, which would otherwise wipe out the earlier classes.
"""

import numpy as np

from passonce.data.batch import Notice
from passonce.data.inputs.images import Images
from passonce.learners.base.images import ImageEstimator
from passonce.learners.base.protocol import Guess
from passonce.learners.convnet.kept import HEAVIEST, SIDE, Kept, Labelled
from passonce.learners.convnet.lighting import Lighting
from passonce.learners.convnet.net import WINDOW, Net
from passonce.spec import Spec
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Bytes, Floats, Ints, Singles
from passonce_kernels.convnet.descent import SERVED, WORKING
from passonce_kernels.convnet.draws import uniforms
from passonce_kernels.convnet.planes import planes
from passonce_kernels.convnet.softmax import BLUNTEST, CURVATURE, SHARPEST, SHARPNESS, softmax

PERIOD = 32
MARGIN = (WINDOW - SIDE) // 2
KEPT, REHEARSED = 1024, 16  # images in all, and in a step
YOUNG = 200  # examples of a class. The n-th brings min(4, 16 / n) steps, on average.
OWED = np.minimum(4, 16 / np.arange(1, YOUNG + 1)).cumsum().astype(np.int64)
EXTRA_STEPS = np.diff([0, *OWED, OWED[-1]])  # by the earlier examples of the class, up to YOUNG
EASY, EASY_SHARE = 0.002, 0.125  # of the images whose class gets all but EASY of the probability, this share is learned
CATCHING_UP = 0.1  # the share of the way to the working weights that a lagging average goes, at each step
MOST_WEIGHT = 100  # times the usual one
UNLABELLED = np.zeros(0)


class Convnet(ImageEstimator):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.net, self.lighting = Net(1), Lighting()
        self.waiting, self.kept = Kept(PERIOD), Kept(KEPT)
        self.counts = np.zeros(1, np.int64)  # by class
        self.t = 0  # images, in all passes
        self.usual_weight = 0.0
        self.gauge = np.array([1.0, 0.0])
        self.mistakes = np.zeros(2, np.int64)  # lately, of the WORKING and the SERVED weights, in hundredths
        self.streak = np.zeros(2, np.int64)  # the latest class, and how many times running it has come

    def add_class(self) -> None:
        self.classes += 1
        self.counts = np.append(self.counts, 0)
        self.net.make_room(self.classes)

    def learn(self, images: Images, y: Floats, weights: Floats) -> Guess:
        return self._learn(images, y, weights, fresh=True)

    def relearn(self, images: Images, y: Floats, weights: Floats) -> Guess:
        return self._learn(images, y, weights, fresh=False)

    def predict(self, images: Images) -> Guess:
        parts = (_fitted(images.slice(at, at + PERIOD)) for at in range(0, len(images), PERIOD))
        return Guess(np.concatenate([np.zeros((0, self.classes)), *map(self._answer, parts)]))

    def doubts(self, images: Images) -> list[Notice]:
        return self.lighting.doubts(_fitted(images.slice(0, PERIOD))) if self.lighting.background() else []

    def weights(self, top: int) -> Json:
        return {"weights": [], "filters": self.net.filters(top)}

    def size(self) -> dict[str, int]:
        return {"weights": self.net.size(), "kept_examples": min(len(self.kept) + len(self.waiting), self.t)}

    def report(self) -> Json:
        return {"background": self.lighting.background()}

    def forget_examples(self) -> None:
        self.waiting.clear()
        self.kept.clear()

    def state(self) -> State:
        parts = {name: getattr(self, name).state() for name in ("net", "lighting", "waiting", "kept")}
        own = ("t", "usual_weight", "counts", "gauge", "mistakes", "streak")
        return parts | {name: getattr(self, name) for name in own}

    def restore(self, stored: Stored) -> None:
        self.t, self.usual_weight = stored.count("t"), stored.value("usual_weight", float)
        self.counts = stored.array("counts", np.int64, self.classes, within=(0, 2**62))
        self.gauge = stored.array("gauge", np.float64, 2, within=(0, np.inf))
        self.mistakes = stored.array("mistakes", np.int64, 2, within=(0, 2**50))
        self.streak = stored.array("streak", np.int64, 2, within=(0, self.t + self.classes))
        stored.require(self.streak[0] < self.classes, "streak")
        stored.require(BLUNTEST <= self.gauge[SHARPNESS] <= SHARPEST, "gauge")
        stored.require(self.usual_weight > 0, "usual_weight")
        self.net.make_room(self.classes)
        self.net.restore(stored.part("net"))
        self.lighting.restore(stored.part("lighting"))
        self.waiting.restore(stored.part("waiting"), self.classes, self.t % PERIOD)
        self.kept.restore(stored.part("kept"), self.classes, KEPT)

    def _learn(self, images: Images, y: Floats, weights: Floats, fresh: bool) -> Guess:
        values, start = np.empty((y.size, self.classes)), 0
        weights = weights.clip(1 / HEAVIEST, HEAVIEST)
        while start < y.size:
            ages = self._ages(y[start : start + PERIOD - self.t % PERIOD])
            steps = EXTRA_STEPS[np.minimum(ages, YOUNG)]
            count = int(steps.astype(bool).argmax()) + 1 if steps.any() else ages.size
            rows, start = slice(start, start + count), start + count
            pixels = _fitted(images.slice(rows.start, rows.stop))
            values[rows] = self._take_in(pixels, y[rows], weights[rows], ages[:count], fresh)
            for _ in range(steps[count - 1]):
                self._rehearse(int(y[start - 1]), 1 / (2 + int(ages[count - 1])))
            if self.t % PERIOD == 0 and self.waiting and self.kept and self._is_sorted():
                self._rehearse(-1, 0.0)
            elif self.t % PERIOD == 0 and self.waiting:
                self._step(self.waiting.take(), np.zeros((len(self.waiting), 2), np.int64))
        return Guess(values)

    def _ages(self, y: Floats) -> Ints:
        """For each row, the earlier examples of its class."""
        return self.counts[y.astype(np.int64)] + np.tril(y[:, None] == y, -1).sum(axis=1)

    def _take_in(self, images: Bytes, y: Floats, weights: Floats, ages: Ints, fresh: bool) -> Floats:
        """Answer images between which no step falls, and keep those that are worth learning."""
        self.usual_weight = self.usual_weight or float(weights[0])
        values = self._answer(images, y, self._relative(weights) * (fresh & (ages > 2)))
        draws, young = uniforms(self.t, y.size), ages < YOUNG
        easy = (values[np.arange(y.size), y.astype(np.int64)] > 1 - EASY) & ~young
        chosen = ~easy | (draws < EASY_SHARE)
        self.waiting.extend(images[chosen], y[chosen], weights[chosen])
        for row in np.flatnonzero(young | (draws < 1 / PERIOD)).tolist():
            self.kept.add(images[row], y[row], weights[row], draws[row] * PERIOD**2 % 1)
        self.counts += np.bincount(y.astype(np.int64), minlength=self.classes)
        self.mistakes[SERVED] += 100 * np.count_nonzero(values.argmax(axis=1) != y)
        others, (label, length) = np.flatnonzero(y != y[-1]), self.streak
        self.streak[:] = y[-1], y.size - 1 - others[-1] if others.size else y.size + length * (label == y[-1])
        self.t += y.size
        return values

    def _rehearse(self, label: int, least_pull: float) -> None:
        """A step on the waiting images, and on kept ones that are shifted a little. Some of those are of this class."""
        draws = uniforms(-(self.net.steps + 1) * 3 * REHEARSED, 3 * REHEARSED).reshape(REHEARSED, 3)
        y = self.kept.take().y.astype(np.int64)
        shares = 1 / np.bincount(y)[y]
        shares = (shares / shares.sum() + (y == label) * shares / 8).cumsum()
        rows = np.searchsorted(shares, (np.arange(REHEARSED) + draws[:, 0]) / REHEARSED * shares[-1])
        shifts = (draws[:, 1:] * (2 * MARGIN + 1)).astype(np.int64) - MARGIN
        both = self.waiting.take().followed_by(self.kept.take(rows))
        self._step(both, np.pad(shifts, ((len(self.waiting), 0), (0, 0))), least_pull)

    def _step(self, minibatch: Labelled, shifts: Ints, least_pull: float = 0.0) -> None:
        """The waiting images come first in it."""
        images, y, weights = minibatch
        self.lighting.add(images[: (unseen := len(self.waiting))])
        self.waiting.clear()
        self.usual_weight += (float(weights.mean()) - self.usual_weight) / min(self.net.steps + 1, 100)
        if self.classes == 1:
            return
        trace = self.net.forward(self._planes(images, shifts), WORKING)
        slopes = np.zeros_like(trace[-1])
        errors = softmax(trace[-1], self.classes, np.ones(2), UNLABELLED, UNLABELLED)
        self.mistakes[WORKING] += 100 * np.count_nonzero((errors.argmax(axis=1) != y)[:unseen])
        errors[np.arange(y.size), y.astype(np.int64)] -= 1
        slopes[:, : self.classes] = errors * (np.abs(errors) > 1e-7) * self._relative(weights)[:, None]
        self.net.backward(trace, slopes)
        if self._average_lags():
            least_pull, self.gauge[CURVATURE] = max(least_pull, CATCHING_UP), 0  # and the old calibration is void
        self.net.descend(least_pull)
        self.mistakes -= self.mistakes // 20

    def _is_sorted(self) -> bool:
        """Whether the streak is too long to be chance."""
        label, length = self.streak.tolist()
        return length >= PERIOD and (int(self.counts[label]) / self.t) ** length < 1e-6

    def _average_lags(self) -> bool:
        """Whether it has lately made clearly more mistakes than the working weights, as when the stream has changed."""
        working, served = self.mistakes[[WORKING, SERVED]] / 100
        return served - working > 2 * (served + working + 1) ** 0.5

    def _answer(self, images: Bytes, y: Floats = UNLABELLED, weights: Floats = UNLABELLED) -> Floats:
        """With labels, it also calibrates."""
        scores = self.net.forward(self._planes(images, np.zeros((len(images), 2), np.int64)), SERVED)[-1]
        return softmax(scores, self.classes, self.gauge, y, weights)

    def _planes(self, images: Bytes, shifts: Ints) -> Singles:
        return planes(images, shifts - MARGIN, WINDOW, *self.lighting.scale(SIDE**2))

    def _relative(self, weights: Floats) -> Floats:
        return np.minimum(weights / self.usual_weight, MOST_WEIGHT)


def _fitted(images: Images) -> Bytes:
    return np.require(images.fitted(SIDE, SIDE, int(images.shapes[:, 2].max())), requirements=["C", "W"])
