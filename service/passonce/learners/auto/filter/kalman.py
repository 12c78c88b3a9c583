"""One Kalman filter: its posterior over the weights, and the ways in which that changes shape."""

from collections.abc import Sequence

import numpy as np

from passonce.learners.auto.filter.runner import Fork, Runner, Shape
from passonce.learners.base.member import Call, Run
from passonce.learners.base.structured import enlarged, fields_of, filled, restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints, Singles
from passonce_kernels.auto.filter.design import UNKNOWN, WEIGHT, Design
from passonce_kernels.auto.filter.encoding import Layout
from passonce_kernels.auto.filter.kalman import Posterior, run_filter
from passonce_kernels.auto.filter.margins import copy_block, copy_tail
from passonce_kernels.auto.filter.scaling import SAMPLES
from passonce_kernels.auto.filter.tail import CENTRING
from passonce_kernels.auto.links import WILD
from passonce_kernels.structured import Records

THINNING = 8.0
BIAS_PRIOR = 10.0  # at least
MOST_WORD_PRIOR = 10.0  # centring moves an absent word in proportion to its variance, which only a sighting narrows
OWN_COVARIANCES = 2**20  # numbers in all; past it, the classes share one covariance
MOST_VARIANCE = 1e4  # that widening a scale may leave
CAUTION = 2 / 3  # of a merge in the tail, from 0 for a product to 1 for an average


class Kalman(Runner):
    def __init__(self, prior: float, regression: bool, shape: Shape, totals: Floats) -> None:
        super().__init__(prior, regression)
        outputs, positions, slots = shape
        covariances = np.tile(self._prior_covariance(positions), (1 if _shares(outputs, positions) else outputs, 1, 1))
        tail = filled((slots, outputs), WEIGHT, variance=prior)
        centring = filled(outputs, CENTRING, variance=prior * (totals * totals).sum())
        self._hold(np.zeros((outputs, positions)), covariances, tail, centring)

    def run(self, design: Design, labels: Records, margins: Floats, beliefs: Records, slots: int, call: Call) -> None:
        if slots > len(self.posterior.tail):
            self._tail(slots)
        if self.prior > MOST_WORD_PRIOR and labels.size:
            call(self._narrow_new_words, design)
        call(run_filter, self.posterior, design, labels, margins, beliefs, self.regression)

    def promote(self, slots: Ints) -> None:
        moved = self._tail(int(slots.max()) + 1)[slots].T
        means, covariances, tail, centring = self.posterior[:4]
        new = means.shape[1] + np.arange(slots.size)
        means, variances = np.concatenate([means, moved["mean"]], axis=1), moved["variance"]
        if _shares(*means.shape):
            covariances, variances = covariances.mean(axis=0, keepdims=True), variances.mean(axis=0)
        covariances = widened(widened(covariances, 1, slots.size), 2, slots.size)
        covariances[:, new, new] = variances
        self._hold(means, covariances, tail, centring)

    def mute(self, slots: Ints) -> None:
        self.posterior.tail["variance"][slots] = 0.0

    def rescale(self, slot: int, position: int, factor: float) -> float:
        """Unless the weight's variance would run away, no prediction changes."""
        weights, (means, covariances, *_) = self._tail(slot + 1)[slot], self.posterior
        variance = weights["variance"].max() if position < 0 else covariances[:, position, position].max()
        factor = min(factor, max(MOST_VARIANCE / max(variance, 1e-100), 1.0) ** 0.5)
        if position < 0:
            weights["mean"] *= factor
            weights["variance"] *= factor * factor
        else:
            means[:, position] *= factor
            covariances[:, position] *= factor
            covariances[:, :, position] *= factor
        return factor

    def reset(self, slot: int, position: int) -> None:
        means, covariances = self.posterior[:2]
        self._tail(slot + 1)[slot] = 0.0, self.prior
        covariances[:, 0, 0] += max(BIAS_PRIOR, self.prior)
        if position >= 0:
            means[:, position] = covariances[:, position] = covariances[:, :, position] = 0.0
            covariances[:, position, position] = self.prior

    @np.errstate(over="ignore")
    def extrapolate(self, run: Run, layout: Layout) -> None:
        """The trend may go on past the clip, or stop there. It is followed as far as it stands out from the noise."""
        settled = layout.numbers["deviations"][run.design.examples["beyond"]] >= SAMPLES  # number 0 never is
        rows = np.flatnonzero(settled)
        numbers, cuts = layout.numbers[run.design.examples["beyond"][rows]], run.design.examples["cut"][rows]
        tail, positions = self._tail(int(layout.tally["slots"][0]))[:, 0], layout.features["position"][numbers["slot"]]
        slopes = np.where(positions < 0, tail["mean"][numbers["slot"]], self.posterior.means[0, positions])
        wild = np.abs(cuts) >= WILD
        misses = (slopes * cuts * tail["variance"][numbers["excess"] + wild] / self.prior).clip(-1e100, 1e100)
        run.margins[rows, 0] += np.where(wild, 0.0, misses / (1 + 4 * self.noise / (slopes**2 + 1e-300)))
        run.beliefs["variance"][rows] += np.minimum(misses**2 / self.noise, 1e250)

    def curvature(self) -> float:
        covariance = self.posterior.covariances.mean(axis=0)
        return float(np.linalg.solve(covariance + 1e-12 * np.eye(len(covariance)), np.eye(len(covariance), 1))[0, 0])

    def variances(self, block_slots: Ints, slots: int) -> Floats:
        """A weight's precision has grown by its feature's sum of squares, and the bias's by the count."""
        precision = np.linalg.pinv(self.posterior.covariances.mean(axis=0), hermitian=True)
        tail = self._tail(slots)["variance"].mean(axis=1)
        gained = np.where(tail > 0, _precision(tail), 0.0)
        gained[block_slots] = precision.diagonal() - precision[0] ** 2 / precision[0, 0]
        return ((gained - 1 / self.prior) / precision[0, 0]).clip(0, 64)

    def repeat_prior(self, totals: Floats) -> None:
        """Observe each weight but the bias to be 0, with the prior's variance."""
        means, covariances = self.posterior[:2]
        for position in range(1, means.shape[1]):
            root = np.sqrt(covariances[:, position, position, None] + self.prior)
            u = covariances[:, position] / root
            means -= u * means[:, position, None] / root
            covariances -= u[:, :, None] * u[:, None, :]
        variances = self._tail(totals.size)["variance"]
        kept = self.prior / (self.prior + variances)
        self._set_tail(kept * self._tail_means(totals), kept * variances, totals)

    def add_output(self, totals: Floats) -> None:
        """A new class starts at the others' mean, which in the tail is about 0, and with the prior's variance."""
        if len(self.posterior.means) == 1:
            self._split(totals.size)
        means, covariances, tail, centring = self.posterior[:4]
        outputs, positions = means.shape
        if not _shares(outputs + 1, positions):
            covariances = np.concatenate([covariances, self._prior_covariance(positions)[None]])
        elif len(covariances) > 1:
            covariances = covariances.mean(axis=0, keepdims=True)
        centring = np.append(centring, filled(1, CENTRING, variance=self.prior * (totals * totals).sum()))
        tail = enlarged(tail, 0, outputs + 1, variance=self.prior)
        tail["variance"][tail["variance"][:, 0] == 0] = 0.0  # what was muted stays so
        self._hold(np.vstack([means, means.mean(axis=0)]), covariances, tail, centring)

    def weights(self, block_slots: Ints, totals: Floats) -> Floats:
        weights = self._tail_means(totals)
        weights[block_slots] = self.posterior.means.T
        return weights

    def centring(self) -> Floats:
        return self.posterior.centring["mean"]

    def copy(self, block_slots: Ints, words: Floats, slots: int) -> Singles:
        weights = np.empty(self._tail(slots).shape, np.float32)
        copy_tail(self.posterior.tail, self.posterior.centring, words, weights)
        copy_block(self.posterior.means, block_slots, weights)
        return weights

    def merge(self, forks: Sequence[Fork], totals: Floats) -> None:
        """Multiply the forks' posteriors, and divide by this one's for all but one: precisions add."""
        self._merge_block(forks)
        self._merge_tail(forks, totals)

    def state(self, slots: int) -> State:
        tail, (means, covariances, _, centring, *_) = self._tail(slots), self.posterior
        block = {"means": means, "covariances": covariances}
        return block | {"tail": fields_of(tail), "centring": fields_of(centring), "noise": self.noise}

    def restore(self, stored: Stored, shape: Shape) -> None:
        outputs, positions, slots = shape
        self.noise = stored.array("noise", np.float64, 1, within=(1e-300, np.inf))
        tail = restored(stored.part("tail"), WEIGHT, slots, outputs)
        stored.require(within(tail["variance"], 0), "tail")
        covariances = stored.array(
            "covariances", np.float64, 1 if _shares(outputs, positions) else outputs, positions, positions
        )
        centring = restored(stored.part("centring"), CENTRING, outputs)
        self._hold(stored.array("means", np.float64, outputs, positions), covariances, tail, centring)

    def _narrow_new_words(self, design: Design) -> None:
        if (words := design.word_slots[: design.examples["words_stop"][-1]]).size:
            variances = self.posterior.tail["variance"]
            variances[words[(words != UNKNOWN) & (variances[words, 0] == self.prior)]] = MOST_WORD_PRIOR

    def _merge_block(self, forks: Sequence[Fork]) -> None:
        means, covariances = self.posterior[:2]
        shared = len(covariances) == 1
        for n, covariance in enumerate(covariances):
            chosen, blocks = np.arange(len(means)) if shared else np.array([n]), []
            for fork in forks:
                theirs, posterior = np.argsort(fork.outputs)[chosen], fork.runner.posterior
                blocks.append((posterior.means[theirs], posterior.covariances[0 if shared else theirs[0]]))
            means[chosen], covariances[n] = _product(means[chosen], covariance, blocks)

    def _merge_tail(self, forks: Sequence[Fork], totals: Floats) -> None:
        """Forks mend the same errors through different features, which a diagonal cannot see, so the step is damped.

        The exact product weighs the seed's precision once, and a plain average weighs it once for each fork.
        """
        variances, means = self._tail(totals.size)["variance"], self._tail_means(totals)
        seeded, gained, pull = _precision(variances), np.zeros_like(means), np.zeros_like(means)
        for fork in forks:
            kept = fork.slots != UNKNOWN
            at = np.ix_(fork.slots[kept], fork.outputs)
            theirs = _precision(fork.runner._tail(kept.size)["variance"][kept])
            gained[at] += np.maximum(theirs - seeded[at], 0)
            pull[at] += theirs * (fork.runner._tail_means(totals[fork.slots])[kept] - means[at])
        step = pull / (len(forks) ** CAUTION * seeded + gained)
        self._set_tail(means + step, variances / (1 + variances * gained), totals)

    def _hold(self, means: Floats, covariances: Floats, tail: Records, centring: Records) -> None:
        scratch = np.zeros((3, len(means))), np.zeros(means.shape[1])
        means = np.ascontiguousarray(means)
        self.posterior = Posterior(means, covariances, tail, centring, self.noise, THINNING, *scratch)

    def _prior_covariance(self, positions: int) -> Floats:
        return np.diag([max(BIAS_PRIOR, self.prior)] + [self.prior] * (positions - 1))

    def _tail(self, slots: int) -> Records:
        """A view of the first slots, for which room is made."""
        if (tail := enlarged(self.posterior.tail, slots, variance=self.prior)) is not self.posterior.tail:
            self.posterior = self.posterior._replace(tail=tail)
        return self.posterior.tail[:slots, : len(self.posterior.means)]

    def _tail_means(self, totals: Floats) -> Floats:
        tail = self._tail(totals.size)
        return tail["mean"] - self.posterior.centring["drag"] * tail["variance"] * totals[:, None]

    def _set_tail(self, means: Floats, variances: Floats, totals: Floats) -> None:
        tail, centring, z = self._tail(totals.size), self.posterior.centring, totals[:, None]
        tail["mean"], tail["variance"] = means, variances
        centring["drag"], centring["mean"], centring["variance"] = 0.0, (z * means).sum(0), (z * z * variances).sum(0)

    def _split(self, slots: int) -> None:
        """One logit w becomes a softmax of two, (-w/2, w/2), each with half the variance."""
        signs, one = np.array([-1.0, 1.0]), self._tail(slots)
        means, covariances, _, centring = self.posterior[:4]
        tail = filled((slots, 2), WEIGHT, mean=one["mean"] * signs / 2, variance=one["variance"] / 2)
        tail["variance"][UNKNOWN] = self.prior
        drag, mean, variance = centring[0].tolist()
        centring = filled(2, CENTRING, drag=drag * signs, mean=mean * signs / 2, variance=variance / 2)
        self._hold(means * signs[:, None] / 2, np.tile(covariances / 2, (2, 1, 1)), tail, centring)


def _shares(outputs: int, positions: int) -> bool:
    return outputs * positions * positions > OWN_COVARIANCES


def _precision(variances: Floats) -> Floats:
    return 1 / np.maximum(variances, 1e-100)


def _product(means: Floats, covariance: Floats, forks: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Combine Gaussians that all began as (means, covariance), working where that covariance is the identity."""
    values, vectors = np.linalg.eigh(covariance)
    roots = np.sqrt(np.maximum(values, 1e-15 * values[-1]))
    colour, whiten = vectors * roots, (vectors / roots).T
    identity = np.eye(len(covariance))
    precision, pull = identity.copy(), np.zeros_like(means)
    for their_means, their_covariance in forks:
        values, vectors = np.linalg.eigh(whiten @ their_covariance @ whiten.T)
        theirs = (vectors / values.clip(1e-15, 1)) @ vectors.T  # a fork cannot know less than its seed
        precision += theirs - identity
        pull += (their_means - means) @ whiten.T @ theirs
    spread = np.linalg.solve(precision, colour.T)
    merged = colour @ spread
    return means + pull @ spread, (merged + merged.T) / 2
