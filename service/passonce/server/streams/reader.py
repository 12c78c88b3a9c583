"""Reads a stream from a position, and notices what XREAD passes over in silence: entries that are gone."""

from typing import Any, NamedTuple

import redis
import xxhash

from passonce.data.batch import Notice
from passonce.server.streams.link import pairs
from passonce.store.events import Position

Entry = tuple[bytes, list[bytes]]  # an id, and its fields and values in turn

REPLY_BYTES = 2**20
MOST_ENTRIES = 5000
WAIT_MILLISECONDS = 1000


def order(entry: str | bytes) -> tuple[int, int]:
    time, sequence = (entry.decode() if isinstance(entry, bytes) else entry).split("-")
    return int(time), int(sequence)


class Read(NamedTuple):
    entries: list[Entry]
    position: Position  # after them
    notices: list[Notice]
    unbroken: bool  # whether the stream still has all that came after the old position
    lag: int


class Reader:
    def __init__(self, client: Any, key: str) -> None:
        self.client, self.key, self.count = client, key, 16
        self._last = Position(), ""  # where the last read ended; if at the end, that entry's fingerprint

    def follow(self, position: Position) -> Read:
        """As `read`, but quicker for a reader that keeps up."""
        read = self._read_on(position) or self.read(position)
        if read.entries:
            self._last = read.position, "" if read.lag else _fingerprint(read.entries[-1])
        return read

    def _read_on(self, position: Position) -> Read | None:
        """If the entry last read is still there, no later one was trimmed. That spares XINFO, whose reply holds the
        stream's first entry, however large. An entry deleted by itself is noticed once the stream pauses."""
        if self._last[0] != position or not self._last[1]:
            return None
        found = self.client.xrange(self.key, position.entry, count=self.count + 2)
        if not 1 < len(found) < self.count + 2 or _fingerprint(found[0]) != self._last[1]:
            return None
        self._pace(entries := found[1:])
        after = Position(entries[-1][0].decode(), position.count + len(entries), position.origin)
        return Read(entries, after, [], True, 0)

    def read(self, position: Position, most: int | None = None) -> Read:
        with self.client.pipeline() as together:  # one transaction, so that the counts describe these very entries
            together.execute_command("XINFO", "STREAM", self.key)
            together.xrange(self.key, f"({position.entry}", count=most or self.count)
            about, entries = together.execute(raise_on_error=False)
        if isinstance(entries, redis.RedisError):
            raise entries
        if isinstance(about, redis.RedisError):
            if "no such key" not in str(about):
                raise about
            lost = [self._notice(position, "is gone; any entries that were still unread are lost")]
            return Read([], Position(position.entry, 0, position.origin), lost if position.count else [], False, 0)
        info = pairs(about)
        if b"entries-added" not in info:
            raise redis.ResponseError("passonce needs Redis 7.0 or later")
        if _is_another_stream(position, info):
            again = self.read(Position(), most)
            notices = [self._notice(position, "was made anew, and is read from its start")] if position.count else []
            return again._replace(notices=notices, unbroken=False)
        self._pace(entries)
        return self._account(position, info, entries)

    def wait(self, position: Position) -> None:
        """Return when there may be more, or after a second."""
        self.client.xread({self.key: position.entry}, count=1, block=WAIT_MILLISECONDS)

    def _account(self, position: Position, info: dict[bytes, Any], entries: list[Entry]) -> Read:
        """Each entry ever added was read, is unread or was missed. The unread are known at either end of a stream."""
        added, first = info[b"entries-added"], info[b"first-entry"]
        before = position.count
        if not entries or entries[-1][0] == info[b"last-entry"][0]:
            before = added - len(entries)
        elif entries[0][0] == first[0]:
            before = added - info[b"length"]
        notices = []
        if before > position.count and position.origin:
            notices = [self._notice(position, f"lost {before - position.count:,} entries before they were read")]
        elif before < position.count:
            notices = [self._notice(position, "was made anew or rolled back; any entries still unread are lost")]
        last = entries[-1][0].decode() if entries else position.entry
        origin = position.origin or (_fingerprint(entries[0]) if entries else "")
        after = Position(last, before + len(entries), origin)
        return Read(entries, after, notices, before == position.count, added - after.count)

    def _pace(self, entries: list[Entry]) -> None:
        """Keep replies near a megabyte."""
        if entries:
            sample = entries[:: len(entries) // 32 + 1]
            size = sum(len(field) for _, fields in sample for field in fields) / len(sample)
            self.count = max(1, min(int(REPLY_BYTES / (size + 1)), 4 * self.count, MOST_ENTRIES))

    def _notice(self, position: Position, what: str) -> Notice:
        return Notice("stream", f"after the entry {position.entry}, the stream {self.key} {what}")


def _fingerprint(entry: Entry) -> str:
    return f"{entry[0].decode()} {xxhash.xxh3_64_hexdigest(b' '.join(entry[1]))}"


def _is_another_stream(position: Position, info: dict[bytes, Any]) -> bool:
    """Whether the stream has entries behind the position that were never read, as one made anew with low ids has.

    One that Redis restored from an older copy has only entries that were read there, and must not be read again.
    """
    first = info[b"first-entry"]
    if not (first and position.origin):
        return False
    origin = order(position.origin.split()[0])
    return order(first[0]) <= origin and _fingerprint(first) != position.origin
