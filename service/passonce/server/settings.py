"""What `passonce serve` was told."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from passonce import limits
from passonce.errors import BadInput


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := address_of(host)) and address.is_loopback)


@dataclass(frozen=True)
class Settings:
    data: Path
    host: str = "127.0.0.1"
    port: int = 8000
    redis: str | None = field(default=None, repr=False)
    kafka: str | None = field(default=None, repr=False)
    kafka_config: Path | None = None
    shared: bool = False
    trim: bool = False
    token: str | None = field(default=None, repr=False)
    predict_token: str | None = field(default=None, repr=False)
    no_auth: bool = False
    allow_host: tuple[str, ...] = ()
    memory: int | None = None
    sync: bool = True
    max_body: int = limits.BODY_BYTES

    def __post_init__(self) -> None:
        if not (self.token or self.no_auth or is_loopback(self.host)):
            raise BadInput(f"anyone who can reach {self.host} could change the models: give --token, or --no-auth")
        if self.predict_token and self.token in (None, "", self.predict_token):
            raise BadInput("--predict-token needs a different --token for the other routes")
        if self.shared and self.kafka:
            why = "each replica would interleave the partitions in its own way, and they would disagree"
            raise BadInput(f"--shared cannot be used with --kafka: {why}")
        if (self.shared or self.trim) and not self.redis:
            raise BadInput("--shared and --trim need --redis")
