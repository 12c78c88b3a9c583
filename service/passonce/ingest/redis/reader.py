"""Reads a stream from a position, and notices what XREAD passes over in silence: entries that are gone."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec
import redis
import xxhash
from msgspec.structs import replace

from passonce.data.batch import Notice
from passonce.ingest.source import MOST_ENTRIES, Entry, Read
from passonce.store.events import Position

START = "0-0"
REPLY_BYTES = 2**20
DIGEST = 8  # bytes


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a position in a Redis stream holds."""

    entry: str = START
    count: int = 0  # of entries added to the stream up to that one; -1 after a rollback, until the stream's end tells
    origin: str = ""  # the fingerprint of the first entry read, by which a stream made anew is known
    last: str = ""  # that of the last, by which an id that was used again is known
    furthest: str = START  # after a rollback, the entry up to which some may have been read before


Found = tuple[list[Entry], Place, list[Notice], int]  # with the place after them, and the lag


def order(entry: str | bytes) -> tuple[int, int]:
    time, sequence = (entry.decode() if isinstance(entry, bytes) else entry).split("-")
    return int(time), int(sequence)


def pairs(flat: list[Any]) -> dict[bytes, Any]:
    return dict(zip(flat[::2], flat[1::2]))


class Reader:
    def __init__(self, client: Any, key: str, count: int = 16) -> None:
        self.client, self.key, self.count = client, key, count
        self._behind = True  # or unsure

    def read(self, position: Position, digests: Callable[[], bytes] | None = None, most: int = MOST_ENTRIES) -> Read:
        """With `digests`, it finds the new entries of a stream that was rolled back, and reads none twice."""
        place, self.count = msgspec.convert(position, Place), min(self.count, most)
        entries, after, notices, lag = self._read_on(place) or self._read(place, digests)
        self._behind, size = lag > 0, 0
        if entries:
            sample = entries[:: len(entries) // 32 + 1]
            size = sum(len(field) for _, fields in sample for field in fields) // len(sample)
            self.count = max(1, min(REPLY_BYTES // (size + 1), 4 * self.count))
        if entries and digests and order(entries[0][0]) <= order(after.furthest):
            known = _split(digests())
            entries = [entry for entry in entries if _digest(entry) not in known]
        new = b"".join(map(_digest, entries)) if digests else b""
        return Read(
            entries, position if after == place else msgspec.to_builtins(after), notices, lag, size * len(entries), new
        )

    def leads_to(self, position: Position) -> bool:
        """Whether the stream's entries up to this position are those that were read."""
        place = msgspec.convert(position, Place)
        info, found = self._fetch(place)
        return bool(info) and not (_is_another_stream(place, info) or _was_rolled_back(place, info, found))

    def _read_on(self, place: Place) -> Found | None:
        """If the entry last read is still there, no later one was trimmed. That spares XINFO, whose reply holds the
        stream's first entry, however large. An entry deleted by itself is noticed once the stream pauses."""
        if self._behind or place.count <= 0:
            return None
        found = _entries(self.client.xrange(self.key, place.entry, count=self.count + 2))
        if not 1 < len(found) < self.count + 2 or _fingerprint(found[0]) != place.last:
            return None
        return found[1:], _past(place, found[1:], place.count + len(found) - 1), [], 0

    def _read(self, place: Place, digests: Callable[[], bytes] | None) -> Found:
        info, found = self._fetch(place)
        if not info:
            lost = self._notice(place, "is gone; any entries that were still unread are lost")
            return [], replace(place, count=0), lost if place.count else [], 0
        if _is_another_stream(place, info):
            entries, after, _, lag = self._read(Place(), None)
            return (
                entries,
                after,
                self._notice(place, "was made anew, and is read from its start") * bool(place.count),
                lag,
            )
        if digests and _was_rolled_back(place, info, found):
            return self._go_back(place, info, _split(digests()))
        return self._account(place, info, found[1:] if found and found[0][0] == place.entry else found)

    def _fetch(self, place: Place) -> tuple[dict[bytes, Any], list[Entry]]:
        """The stream's counts, and the entries from the last one read on. A transaction makes them agree, but a full
        Redis refuses any; then nobody can add entries either."""
        for transaction in (True, False):
            with self.client.pipeline(transaction) as pipe, contextlib.suppress(redis.OutOfMemoryError):
                pipe.execute_command("XINFO", "STREAM", self.key).xrange(self.key, place.entry, count=self.count + 1)
                about, found = pipe.execute(raise_on_error=False)
                break
        if isinstance(found, redis.RedisError):
            raise found
        if isinstance(about, redis.RedisError):
            if "no such key" not in str(about):
                raise about
            return {}, []
        if b"entries-added" not in (info := pairs(about)):
            raise redis.ResponseError("passonce needs Redis 7.0 or later")
        while found and order(found[-1][0]) > order(info[b"last-generated-id"]):
            found.pop()
        return info, _entries(found)

    def _go_back(self, place: Place, info: dict[bytes, Any], known: set[bytes]) -> Found:
        """To just before the oldest entry that was not read, as far as the digests can tell."""
        seen: list[tuple[str, bool]] = []  # newest first: each id, and whether that entry was read
        end = place.entry
        while len(seen) <= len(known) and (entries := _entries(self.client.xrevrange(self.key, end, count=self.count))):
            seen += [(entry[0], _digest(entry) in known) for entry in entries]
            end = f"({entries[-1][0]}"
        if info[b"entries-added"] - info[b"length"] < place.count - len(known):  # the oldest are older than the digests
            while seen and not seen[-1][1]:
                seen.pop()
        unread = [_before(order(id_)) for id_, was_read in seen if not was_read]
        back = min(order(place.entry), order(info[b"last-generated-id"]), *unread[-1:])
        after = Place(f"{back[0]}-{back[1]}", -1, place.origin, "", max(place.entry, place.furthest, key=order))
        what = "was rolled back. Its new entries are read, under whatever ids; any that it lost unread are lost"
        return [], after, self._notice(place, what), 1

    def _account(self, place: Place, info: dict[bytes, Any], entries: list[Entry]) -> Found:
        """Each entry ever added was read, is unread or was missed. The unread are known at either end of a stream."""
        added, before, notices = info[b"entries-added"], place.count, []
        if not entries or entries[-1][0] == info[b"last-entry"][0].decode():
            before = added - len(entries)
        elif entries[0][0] == info[b"first-entry"][0].decode():
            before = added - info[b"length"]
        if before > place.count >= 0:
            notices = self._notice(place, f"lost {before - place.count:,} entries before they were read")
        elif before < place.count:
            notices = self._notice(place, "was made anew or rolled back; any entries still unread are lost")
        count = before + len(entries) if before >= 0 else -1
        return entries, _past(place, entries, count), notices, added - count if count >= 0 else 1

    def _notice(self, place: Place, what: str) -> list[Notice]:
        return [Notice("stream", f"after the entry {place.entry}, the stream {self.key} {what}")]


def _past(place: Place, entries: list[Entry], count: int) -> Place:
    if not entries:
        return replace(place, count=count)
    origin = place.origin or _fingerprint(entries[0])
    return Place(entries[-1][0], count, origin, _fingerprint(entries[-1]), place.furthest)


def _before(entry: tuple[int, int]) -> tuple[int, int]:
    return divmod((entry[0] << 64) + entry[1] - 1, 2**64)


def _digest(entry: Entry) -> bytes:
    return xxhash.xxh3_64_digest(b" ".join([entry[0].encode(), *entry[1]]))


def _split(digests: bytes) -> set[bytes]:
    return {digests[at : at + DIGEST] for at in range(0, len(digests), DIGEST)}


def _entries(reply: list[Any]) -> list[Entry]:
    return [(id_.decode(), fields) for id_, fields in reply]


def _fingerprint(entry: Entry) -> str:
    return f"{entry[0]} {xxhash.xxh3_64_hexdigest(b' '.join(entry[1]))}"


def _was_rolled_back(place: Place, info: dict[bytes, Any], found: list[Entry]) -> bool:
    """Whether the entry last read has become another, or is missing though it was neither trimmed nor deleted."""
    if not place.last.startswith(f"{place.entry} "):
        return False
    if found and found[0][0] == place.entry:
        return _fingerprint(found[0]) != place.last
    earlier = info[b"first-entry"] and order(info[b"first-entry"][0]) < order(place.entry)
    deleted = order(info[b"max-deleted-entry-id"]) >= order(place.entry)
    return order(info[b"last-generated-id"]) < order(place.entry) or bool(earlier and not deleted)


def _is_another_stream(place: Place, info: dict[bytes, Any]) -> bool:
    """Whether the stream has entries behind the position that were never read, as one made anew with low ids has.

    One that Redis restored from an older copy has only entries that were read there, and must not be read again.
    """
    if not (info[b"first-entry"] and place.origin):
        return False
    (first,) = _entries([info[b"first-entry"]])
    return order(first[0]) <= order(place.origin.split()[0]) and _fingerprint(first) != place.origin
