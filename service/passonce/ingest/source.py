"""What a message broker must offer for models to learn from it."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from passonce.data.batch import Notice
from passonce.ingest.bodies import Body
from passonce.packing import Buffer
from passonce.store.events import Position, Refused

log = logging.getLogger("passonce")

Entry = tuple[str, Any]  # an id that is unique in its stream, and what `Source.decode` needs

MOST_ENTRIES = 5000  # in one read


class Read(NamedTuple):
    entries: list[Entry]
    position: Position  # after them
    notices: list[Notice]  # of entries that were lost
    lag: int  # entries still unread
    bytes: int = 0  # of the entries, roughly
    digests: Buffer = b""  # to be added to those that the store keeps


class Health:
    """Whether a broker answers. Each cause is logged once, however many streams meet it and however often."""

    def __init__(self, broker: str) -> None:
        self.broker, self.up, self._cause = broker, False, ""

    def worked(self) -> None:
        if not self.up:
            log.info("%s is connected", self.broker)
        self.up, self._cause = True, ""

    def failed(self, error: Exception) -> None:
        if self._cause != type(error).__name__:
            log.warning("%s is not usable, and will be tried again: %s", self.broker, error)
        self.up, self._cause = False, type(error).__name__


class Source(Protocol):
    """A stream for each model. A position is any JSON object that the source likes, and `{}` is the start.

    The store keeps it in the same write as the examples before it, and never looks into it. Calls for one model
    never overlap; those for different models do.
    """

    name: str  # under which its positions are stored
    health: Health
    errors: type[Exception]  # what its methods raise
    outages: tuple[type[Exception], ...]  # those of them that are the broker's, and not one stream's

    def wait(self, positions: Mapping[str, Position], seconds: float) -> Iterable[str]:
        """The models whose streams may have something past these positions, as soon as there is one."""

    def read(self, model: str, position: Position, digests: Callable[[], bytes], most: int) -> Read:
        """The next megabyte or so, without waiting, and at most one entry more than `most`.

        The latest reads' `digests` tell what a rolled-back stream had.
        """

    def decode(self, entry: Entry) -> Body:
        """Raises `BadInput` for an entry that is no body."""

    def reject(self, model: str, refused: Refused) -> None:
        """Write dead letters for these entries. After a crash it may be asked for the same again.

        If they cannot be written, the stream must go on: then `notices` says so.
        """

    def notices(self, model: str) -> list[Notice]:
        """What is wrong just now."""

    def acknowledge(self, model: str, position: Position) -> None:
        """All before this position is safely stored."""
