"""One Kalman filter: its posterior over the weights, and the ways in which that changes shape."""

from collections.abc import Sequence

import numpy as np

from passonce.learners.auto.method import Method
from passonce.learners.auto.records import enlarged, fields_of, filled, restored, widened, within
from passonce.learners.auto.runner import Fork, Runner, Shape
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.design import UNKNOWN, WEIGHT, Design, Records
from passonce_kernels.auto.filtering import Posterior, run_filter
from passonce_kernels.auto.tail import CENTRING

BIAS_PRIOR = 10.0  # at least
OWN_COVARIANCES = 2**20  # numbers in all; past it, the classes share one covariance
MOST_VARIANCE = 1e4  # that widening a scale may leave
CAUTION = 2 / 3  # of a merge in the tail, from 0 for a product to 1 for an average


class Filter(Runner):
    def __init__(self, method: Method, prior: float, regression: bool, shape: Shape, totals: Floats) -> None:
        super().__init__(method, prior, regression, shape, totals)
        self.thinning = method.thinning
        outputs, seats, slots = shape
        covariances = np.tile(self._prior_covariance(seats), (1 if _shares(outputs, seats) else outputs, 1, 1))
        tail = filled((slots, outputs), WEIGHT, variance=prior)
        centring = filled(outputs, CENTRING, variance=prior * (totals * totals).sum())
        self._hold(np.zeros((outputs, seats)), covariances, tail, centring)

    def run(self, design: Design, margins: Floats, beliefs: Records, slots: int, t: int, learning: bool) -> None:
        if slots > len(self.posterior.tail):
            self._tail(slots)
        run_filter(self.posterior, design, margins, beliefs, t, self.regression, learning)

    def seat(self, slots: Ints) -> None:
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

    def rescale(self, slot: int, seat: int, factor: float) -> float:
        """Unless the weight's variance would run away, no prediction changes."""
        weights, (means, covariances, *_) = self._tail(slot + 1)[slot], self.posterior
        variance = weights["variance"].max() if seat < 0 else covariances[:, seat, seat].max()
        factor = min(factor, max(MOST_VARIANCE / max(variance, 1e-100), 1.0) ** 0.5)
        if seat < 0:
            weights["mean"] *= factor
            weights["variance"] *= factor * factor
        else:
            means[:, seat] *= factor
            covariances[:, seat] *= factor
            covariances[:, :, seat] *= factor
        return factor

    def repeat_prior(self, totals: Floats) -> None:
        """Observe each weight but the bias to be 0, with the prior's variance."""
        means, covariances = self.posterior[:2]
        for seat in range(1, means.shape[1]):
            root = np.sqrt(covariances[:, seat, seat, None] + self.prior)
            u = covariances[:, seat] / root
            means -= u * means[:, seat, None] / root
            covariances -= u[:, :, None] * u[:, None, :]
        variances = self._tail(totals.size)["variance"]
        kept = self.prior / (self.prior + variances)
        self._set_tail(kept * self._tail_means(totals), kept * variances, totals)

    def add_output(self, totals: Floats) -> None:
        """A new class starts at the others' mean, which in the tail is about 0, and with the prior's variance."""
        if len(self.posterior.means) == 1:
            self._split(totals.size)
        means, covariances, tail, centring = self.posterior[:4]
        outputs, seats = means.shape
        if not _shares(outputs + 1, seats):
            covariances = np.concatenate([covariances, self._prior_covariance(seats)[None]])
        elif len(covariances) > 1:
            covariances = covariances.mean(axis=0, keepdims=True)
        centring = np.append(centring, filled(1, CENTRING, variance=self.prior * (totals * totals).sum()))
        tail = enlarged(tail, 0, outputs + 1, variance=self.prior)
        tail["variance"][tail["variance"][:, 0] == 0] = 0.0  # what was muted stays so
        self._hold(np.vstack([means, means.mean(axis=0)]), covariances, tail, centring)

    def weights(self, seats: Ints, totals: Floats) -> Floats:
        weights = self._tail_means(totals)
        weights[seats] = self.posterior.means.T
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
        outputs, seats, slots = shape
        self.noise = stored.array("noise", np.float64, 1, within=(1e-300, np.inf))
        tail = restored(stored.part("tail"), WEIGHT, slots, outputs)
        stored.require(within(tail["variance"], 0), "tail")
        covariances = stored.array("covariances", np.float64, 1 if _shares(outputs, seats) else outputs, seats, seats)
        centring = restored(stored.part("centring"), CENTRING, outputs)
        self._hold(stored.array("means", np.float64, outputs, seats), covariances, tail, centring)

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
        self.posterior = Posterior(means, covariances, tail, centring, self.noise, self.thinning, *scratch)

    def _prior_covariance(self, seats: int) -> Floats:
        return np.diag([max(BIAS_PRIOR, self.prior)] + [self.prior] * (seats - 1))

    def _tail(self, slots: int) -> Records:
        """A view of the first slots, for which room is made."""
        self.posterior = self.posterior._replace(tail=enlarged(self.posterior.tail, slots, variance=self.prior))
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


def _shares(outputs: int, seats: int) -> bool:
    return outputs * seats * seats > OWN_COVARIANCES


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
