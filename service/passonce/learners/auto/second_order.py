"""`2sgd`: second-order SGD with a Hessian of the user's choice. It is the filter of `auto`, with no added features."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from passonce import limits
from passonce.data import warmup
from passonce.errors import BadInput
from passonce.learners.auto.blended import Blended
from passonce.learners.auto.filter.options import Options
from passonce.learners.auto.filter.race import PRECISE_PRIORS, PRIORS
from passonce.learners.base.protocol import Estimator
from passonce.spec import Spec, Task

PLAIN = Options(plain=True)
DIAGONAL = replace(PLAIN, numbers=0, rank=0, indicators=0)
MOST_RANK = warmup.ROWS // 4  # the directions are found in the warm-up's examples
MOST_FULL = 2048  # features; each of the race's covariances then takes 34 MB, or 134 MB if all may be missing
PAIRS = 10


class SecondOrderSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    # `lowrank`, `full` (up to 2,048 features), `diagonal`, or `lbfgs` for online L-BFGS.
    hessian: Literal["lowrank", "full", "diagonal", "lbfgs"] = "lowrank"
    # Directions for `lowrank` (64 by default, at most 256), or pairs for `lbfgs` (10).
    rank: Annotated[int, Meta(ge=1)] | None = None


class SecondOrder(Blended):
    spec_type = SecondOrderSpec
    makes_codes = False

    def __init__(self, spec: SecondOrderSpec, task: Task) -> None:
        super().__init__(spec, task, _options(spec))

    @classmethod
    def tasks(cls, spec: SecondOrderSpec) -> tuple[Task, ...]:
        if spec.rank and spec.hessian in ("full", "diagonal"):
            raise BadInput(f"a {spec.hessian} Hessian has no rank: leave it out, or use hessian=lowrank")
        if (spec.rank or 0) > MOST_RANK:
            raise BadInput(f"rank is at most {MOST_RANK}; for up to {MOST_FULL:,} features, use hessian=full")
        if spec.max_features != limits.FEATURES and (limit := cls.most_features(spec, 1)):
            raise BadInput(f"max_features is too large: {limit[1]}")
        return Estimator.tasks(spec)

    @classmethod
    def code_value(cls, spec: SecondOrderSpec) -> float:
        """The other Hessians have memory for too few features."""
        return float(spec.hessian in ("lowrank", "diagonal"))

    @classmethod
    def most_features(cls, spec: SecondOrderSpec, classes: int) -> tuple[int, str] | None:
        if spec.hessian == "full":
            most, what = MOST_FULL, "a full Hessian"
        elif spec.hessian == "lbfgs":
            vectors = len(PRIORS + PRECISE_PRIORS) * (2 * (spec.rank or PAIRS) + 4) * (classes if classes > 2 else 1)
            most, what = limits.STATE_BYTES // (8 * vectors), "L-BFGS of this rank, with these classes,"
        else:
            return None
        if spec.max_features * 5 // 4 <= most:  # with the shared slots
            return None
        instead = f"use hessian=lowrank, or max_features={most * 4 // 5} to let further features share slots"
        return most, f"{what} has memory for {most:,} features: {instead}"


def _options(spec: SecondOrderSpec) -> Options:
    match spec.hessian:
        case "lowrank":
            return replace(PLAIN, numbers=spec.rank or PLAIN.rank, rank=spec.rank or PLAIN.rank)
        case "full":
            return replace(PLAIN, numbers=MOST_FULL, indicators=MOST_FULL, full=True)
        case "diagonal":
            return DIAGONAL
        case "lbfgs":
            return replace(DIAGONAL, pairs=spec.rank or PAIRS)
