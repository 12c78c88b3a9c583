"""Talk to a passonce server, over HTTP or through Redis or Kafka. Needs neither the server's code nor numba.

>>> client = Client("http://127.0.0.1:8000")
>>> client.learn("win a free prize", "spam")
{'learned': 1, 'version': 1}
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from passonce_client.errors import (
    BadInput,
    Conflict,
    DiskFull,
    Forbidden,
    NotFound,
    PassonceError,
    TooLarge,
    Unauthorized,
    Unavailable,
    Unreachable,
    Unsupported,
)

if TYPE_CHECKING:
    from passonce_client.drivers import AsyncClient, Client
    from passonce_client.kafka import KafkaProducer as KafkaProducer  # not in __all__, as it needs an extra
    from passonce_client.producer import Producer

__all__ = [
    "AsyncClient",
    "BadInput",
    "Client",
    "Conflict",
    "DiskFull",
    "Forbidden",
    "NotFound",
    "PassonceError",
    "Producer",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "Unsupported",
]


def __getattr__(name: str) -> Any:
    """HTTPX and redis-py are slow to import, and few programs need both."""
    modules = {"AsyncClient": "drivers", "Client": "drivers", "Producer": "producer", "KafkaProducer": "kafka"}
    if module := modules.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
