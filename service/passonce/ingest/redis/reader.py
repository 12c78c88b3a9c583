"""Reads a stream from a position, and notices what XREAD passes over in silence: entries that are gone."""

from typing import Any

import msgspec
import redis
import xxhash

from passonce.data.batch import Notice
from passonce.ingest.source import Entry, Read
from passonce.store.events import Position

START = "0-0"
REPLY_BYTES = 2**20
MOST_ENTRIES = 5000


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a position in a Redis stream holds."""

    entry: str = START
    count: int = 0  # of entries added to the stream up to that one
    origin: str = ""  # the fingerprint of the first entry read, by which a stream made anew is known


def order(entry: str | bytes) -> tuple[int, int]:
    time, sequence = (entry.decode() if isinstance(entry, bytes) else entry).split("-")
    return int(time), int(sequence)


def pairs(flat: list[Any]) -> dict[bytes, Any]:
    return dict(zip(flat[::2], flat[1::2]))


class Reader:
    def __init__(self, client: Any, key: str, count: int = 16) -> None:
        self.client, self.key, self.count = client, key, count
        self._last: tuple[Position, str] = {}, ""  # where the last read ended; if at the end, that entry's fingerprint

    def read(self, position: Position) -> Read:
        place = msgspec.convert(position, Place)
        read = (self._last[0] == position and self._read_on(place)) or self._read(place)
        if read.entries:
            self._last = read.position, "" if read.lag else _fingerprint(read.entries[-1])
            sample = read.entries[:: len(read.entries) // 32 + 1]
            size = sum(len(field) for _, fields in sample for field in fields) / len(sample)
            self.count = max(1, min(int(REPLY_BYTES / (size + 1)), 4 * self.count, MOST_ENTRIES))
        return read._replace(position=position) if msgspec.convert(read.position, Place) == place else read

    def _read_on(self, place: Place) -> Read | None:
        """If the entry last read is still there, no later one was trimmed. That spares XINFO, whose reply holds the
        stream's first entry, however large. An entry deleted by itself is noticed once the stream pauses."""
        found = _entries(self.client.xrange(self.key, place.entry, count=self.count + 2)) if self._last[1] else []
        if not 1 < len(found) < self.count + 2 or _fingerprint(found[0]) != self._last[1]:
            return None
        return _read(found[1:], Place(found[-1][0], place.count + len(found) - 1, place.origin))

    def _read(self, place: Place) -> Read:
        with self.client.pipeline() as together:  # one transaction, so that the counts describe these very entries
            together.execute_command("XINFO", "STREAM", self.key)
            together.xrange(self.key, f"({place.entry}", count=self.count)
            about, entries = together.execute(raise_on_error=False)
        if isinstance(entries, redis.RedisError):
            raise entries
        if isinstance(about, redis.RedisError):
            if "no such key" not in str(about):
                raise about
            lost = self._notice(place, "is gone; any entries that were still unread are lost")
            return _read([], Place(place.entry, 0, place.origin), lost if place.count else [])
        if b"entries-added" not in (info := pairs(about)):
            raise redis.ResponseError("passonce needs Redis 7.0 or later")
        if _is_another_stream(place, info):
            notices = self._notice(place, "was made anew, and is read from its start") if place.count else []
            return self._read(Place())._replace(notices=notices)
        return self._account(place, info, _entries(entries))

    def _account(self, place: Place, info: dict[bytes, Any], entries: list[Entry]) -> Read:
        """Each entry ever added was read, is unread or was missed. The unread are known at either end of a stream."""
        added, before, notices = info[b"entries-added"], place.count, []
        if not entries or entries[-1][0] == info[b"last-entry"][0].decode():
            before = added - len(entries)
        elif entries[0][0] == info[b"first-entry"][0].decode():
            before = added - info[b"length"]
        if before > place.count and place.origin:
            notices = self._notice(place, f"lost {before - place.count:,} entries before they were read")
        elif before < place.count:
            notices = self._notice(place, "was made anew or rolled back; any entries still unread are lost")
        origin = place.origin or (_fingerprint(entries[0]) if entries else "")
        after = Place(entries[-1][0] if entries else place.entry, before + len(entries), origin)
        return _read(entries, after, notices, added - after.count)

    def _notice(self, place: Place, what: str) -> list[Notice]:
        return [Notice("stream", f"after the entry {place.entry}, the stream {self.key} {what}")]


def _read(entries: list[Entry], after: Place, notices: list[Notice] | None = None, lag: int = 0) -> Read:
    return Read(entries, msgspec.to_builtins(after), notices or [], lag)


def _entries(reply: list[Any]) -> list[Entry]:
    return [(id_.decode(), fields) for id_, fields in reply]


def _fingerprint(entry: Entry) -> str:
    return f"{entry[0]} {xxhash.xxh3_64_hexdigest(b' '.join(entry[1]))}"


def _is_another_stream(place: Place, info: dict[bytes, Any]) -> bool:
    """Whether the stream has entries behind the position that were never read, as one made anew with low ids has.

    One that Redis restored from an older copy has only entries that were read there, and must not be read again.
    """
    if not (info[b"first-entry"] and place.origin):
        return False
    (first,) = _entries([info[b"first-entry"]])
    return order(first[0]) <= order(place.origin.split()[0]) and _fingerprint(first) != place.origin
