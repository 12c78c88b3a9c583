"""The keys of a kernel machine's spec."""

from typing import Annotated, Literal

from msgspec import Meta

from passonce import limits
from passonce.spec import Spec


class KernelSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    degree: Annotated[int, Meta(ge=2, le=8)] | None = None  # of poly; None is 3
    gamma: Annotated[float, Meta(ge=1e-30, le=1e30)] | None = None
    C: Annotated[float, Meta(ge=1e-12, le=1e12)] | None = None
    budget: Annotated[int, Meta(ge=4, le=10**6)] | None = None  # points kept: 25,000 by default, or 250,000 images
    cache_bytes: Annotated[int, Meta(ge=0, le=limits.STATE_BYTES)] = 2**28

    @property
    def points(self) -> int:
        return self.budget or 25_000

    @property
    def power(self) -> int:
        """The kernel as compiled code knows it: 0 for rbf, and otherwise its degree."""
        return {"rbf": 0, "linear": 1, "poly": self.degree or 3}[self.kernel]
