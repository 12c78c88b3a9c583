"""The filters that follow drift, from slow to fast."""

import numpy as np

from passonce.learners.auto.method import Method
from passonce.learners.auto.records import fields_of, filled, restored, widened, within
from passonce.learners.auto.runner import Shape
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.auto.design import WEIGHT, Design, Records
from passonce_kernels.auto.trackers import CLEAR_LEAD, MOST_VARIANCE, TRACKER, track


class Trackers:
    def __init__(self, method: Method, regression: bool, shape: Shape) -> None:
        self.regression = regression
        bias_drifts, drifts = np.reshape(method.drifts, (-1, 2)).T
        self.trackers = filled(drifts.size, TRACKER, bias_drift=bias_drifts, drift=drifts, noise=1.0)
        self.offsets = filled((drifts.size, shape.outputs, shape.seats), WEIGHT)

    def correct(self, design: Design, margins: Floats, beliefs: Records, t: int, learning: bool) -> None:
        if self.trackers.size and (learning or max(self.trackers["lead"].tolist()) > CLEAR_LEAD):
            scratch = np.empty((3, margins.shape[1]))
            track(self.trackers, self.offsets, design, margins, beliefs, scratch, t, self.regression, learning)

    def seat(self, count: int) -> None:
        self.offsets = widened(self.offsets, 2, count)

    def rescale(self, seat: int, factor: float) -> None:
        offsets = self.offsets[:, :, seat]
        offsets["mean"] *= factor
        offsets["variance"] = np.minimum(offsets["variance"] * factor * factor, MOST_VARIANCE)

    def add_output(self) -> None:
        if self.offsets.shape[1] == 1:
            self.offsets = np.repeat(self.offsets, 2, axis=1)
            self.offsets["mean"] *= [[-0.5], [0.5]]
            self.offsets["variance"] /= 2
        self.offsets = widened(self.offsets, 1, 1)

    def forget(self) -> None:
        self.offsets["mean"] = self.trackers["lead"] = 0.0

    def state(self) -> State:
        return {"trackers": fields_of(self.trackers), "offsets": fields_of(self.offsets)}

    def restore(self, stored: Stored, shape: Shape) -> None:
        self.trackers = restored(stored.part("trackers"), TRACKER, None)
        self.offsets = restored(stored.part("offsets"), WEIGHT, self.trackers.size, shape.outputs, shape.seats)
        stored.require(within(self.trackers["noise"], 1e-300), "trackers")
