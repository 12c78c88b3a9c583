"""What can go wrong, by whose fault. Each message gives the cause and what to do.

PassonceError
├── BadInput          an example, a spec or an option (HTTP 422)
│   ├── TooLarge      past a stated limit of size (413)
│   ├── Unsupported   an unknown format or encoding (415)
│   └── BadSnapshot   a damaged or foreign file (422)
│       └── NewerFormat   one from a later release
├── Unauthorized      no token, or a wrong one (401)
├── Forbidden         not for this token, or from another site (403)
├── NotFound          no such model or snapshot (404)
├── Conflict          at odds with what exists (409)
└── Unavailable       try again later (503)
    └── DiskFull      (507)
"""

from collections.abc import Sequence


class PassonceError(Exception):
    status = 500

    def __init__(self, detail: str, line: int | None = None) -> None:
        super().__init__(detail, line)
        self.detail, self.line = detail, line

    def __str__(self) -> str:
        return self.detail if self.line is None else f"line {self.line}: {self.detail}"

    def as_json(self) -> dict[str, str | int]:
        return {"detail": self.detail} if self.line is None else {"detail": self.detail, "line": self.line}


class BadInput(PassonceError, ValueError):
    status = 422


class TooLarge(BadInput):
    status = 413


class Unsupported(BadInput):
    status = 415


class BadSnapshot(BadInput):
    pass


class NewerFormat(BadSnapshot):
    pass


class Unauthorized(PassonceError):
    status = 401


class Forbidden(PassonceError):
    status = 403


class NotFound(PassonceError):
    status = 404


class Conflict(PassonceError):
    status = 409


class Unavailable(PassonceError):
    status = 503


class DiskFull(Unavailable):
    status = 507


def shown(value: object, most: int = 60) -> str:
    """A user's value, fit for a message or a log: quoted, on one line, and short."""
    text = repr(value)
    return text if len(text) <= most else text[: most - 3] + "..."


def listed(values: Sequence[object], most: int = 5) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + more
