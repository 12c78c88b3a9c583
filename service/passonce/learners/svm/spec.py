"""The keys of a kernel machine's spec."""

from typing import Annotated, Literal

from msgspec import Meta

from passonce import limits
from passonce.spec import Spec


class KernelSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    # `rbf` is exp(-γ‖a - b‖²), `poly` is (1 + γ a·b)^degree, and `linear` is γ a·b.
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    # Of `poly`, from 2 to 8; by default 3.
    degree: Annotated[int, Meta(ge=2, le=8)] | None = None
    # γ, by default picked by trials. If it is given, features are not scaled.
    gamma: Annotated[float, Meta(ge=1e-30, le=1e30)] | None = None
    # The cost of an example inside the margin, times its weight; by default picked by trials.
    C: Annotated[float, Meta(ge=1e-12, le=1e12)] | None = None
    # The most examples kept: by default 25,000, or 250,000 images. Classes × budget is at most 2²⁵.
    budget: Annotated[int, Meta(ge=4, le=10**6)] | None = None
    # The cache of kernel rows, which changes only the speed.
    cache_bytes: Annotated[int, Meta(ge=0, le=limits.STATE_BYTES)] = 2**28

    @property
    def points(self) -> int:
        return self.budget or 25_000

    @property
    def power(self) -> int:
        """The kernel as compiled code knows it: 0 for rbf, and otherwise its degree."""
        return {"rbf": 0, "linear": 1, "poly": self.degree or 3}[self.kernel]
