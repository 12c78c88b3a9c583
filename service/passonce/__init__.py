"""Learn from a stream in one pass."""

from typing import TYPE_CHECKING, Any

from passonce.errors import BadInput, BadSnapshot, PassonceError

if TYPE_CHECKING:
    from passonce.model import Model

__all__ = ["BadInput", "BadSnapshot", "Model", "PassonceError"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name != "Model":
        raise AttributeError(f"module 'passonce' has no attribute {name!r}")
    from passonce.model import Model  # numba takes half a second to import, which `passonce --help` need not pay

    return Model
