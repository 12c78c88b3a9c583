"""Bodies to `Learn` events, whether they came by HTTP or from a stream."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, cast, get_args

import msgspec

from passonce import limits, readers
from passonce.data.batch import Batch
from passonce.errors import BadInput, PassonceError, Unavailable, shown
from passonce.readers import Reading
from passonce.spec import Task
from passonce.store.events import Event, Learn, Part, Refused

TASKS = get_args(Task)
PACKED = ("parquet", "xlsx")  # formats in which a small body can hold many examples
FEWEST_ENTRIES = 2  # that a source can be asked for
NO_ROOM = "there is no room for more examples now: try again"

Admit = Callable[[Batch], None]  # raises if there is no room to learn these


class Overfull(Exception):
    """A stream's entries take too much memory once read, as compressed ones can. Fewer must be read at a time."""


class Room:
    """The memory for the examples of bodies that are read together. A small body can hold large images."""

    def __init__(self, size: float, admit: Admit) -> None:
        self.left, self.admit = size, admit

    def take(self, batch: Batch) -> None:
        self.admit(batch)
        self.left -= batch.nbytes


class Body(msgspec.Struct, gc=False):
    data: bytes
    key: str | None = None
    entry: str | None = None  # its id, if it came from a stream
    options: tuple[tuple[str, str], ...] = ()  # that such an entry brought


def task_of(asked: str | None) -> Task | None:
    if asked is not None and asked not in TASKS:
        raise BadInput(f"task is {' or '.join(TASKS)}, not {shown(asked)}")
    return cast(Task | None, asked)


def key_of(sent: bytes | None) -> str | None:
    if sent and len(sent) > limits.ID_CHARS:
        raise BadInput(f"an idempotency key has at most {limits.ID_CHARS} characters")
    return sent.decode("latin-1") if sent else None


def read(
    bodies: Sequence[Body], reading: Reading, task: Task | None, room: Room
) -> tuple[Learn | None, dict[int, PassonceError]]:
    """One event for the bodies that can be read, and the errors of the others by their place."""
    batches: list[Batch] = []
    parts: list[Part] = []
    errors: dict[int, PassonceError] = {}
    ranges = [(0, len(bodies))]  # each is read in one call, and halved if one of it is bad
    while ranges:
        start, stop = ranges.pop()
        if room.left < 0:
            errors |= dict.fromkeys(range(start, stop), Unavailable(NO_ROOM))
            continue
        try:
            if stop - start == 1:
                body, parsed = bodies[start], readers.read(bodies[start].data, reading)
                room.take(parsed.batch)
                reading = _settled(reading, parsed.batch)
                reasons, notices = tuple(reason.as_json() for reason in parsed.reasons), tuple(parsed.batch.notices)
                parts.append(
                    Part(len(parsed.batch), body.key, task, reading.skip, parsed.skipped, reasons, body.entry, notices)
                )
                batches.append(parsed.batch)
                continue
            if can_group(reading):
                batch, counts, _ = readers.read_many([body.data for body in bodies[start:stop]], reading)
                room.take(batch)
                reading = _settled(reading, batch)
                parts.extend([Part(rows, b.key, task, entry=b.entry) for rows, b in zip(counts, bodies[start:stop])])
                batches.append(batch)
                continue
        except BadInput as error:
            if stop - start == 1:
                errors[start] = type(error)(error.detail, error.line)  # its traceback would hold all that was read
                continue
        ranges += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
    return Learn(Batch.join(batches), parts) if parts else None, errors


def read_entries(
    entries: Sequence[tuple[str, Any]],
    decode: Callable[[Any], Body],
    reading: Callable[[dict[str, str]], Reading],
    admit: Admit,
) -> tuple[list[Event], Refused]:
    """A `Learn` for each run of entries with the same options; and the entries that cannot be read, with why."""
    events: list[Event] = []
    bodies, unread = [], []
    room = Room(reading({}).room if len(entries) > FEWEST_ENTRIES else math.inf, admit)
    for entry in entries:
        try:
            bodies.append(decode(entry))
        except BadInput as error:
            unread.append((entry[0], error.as_json()))
    for pairs, grouped in groupby(bodies, attrgetter("options")):
        run, options = list(grouped), dict(pairs)
        try:
            event, errors = read(run, reading(options), task_of(options.get("task")), room)
        except BadInput as error:
            event, errors = None, dict.fromkeys(range(len(run)), error)
        if room.left < 0:
            raise Overfull
        events += [event] if event else []
        unread += [(run[n].entry or "", error.as_json()) for n, error in errors.items()]
    return events, unread


def _settled(reading: Reading, batch: Batch) -> Reading:
    """The first body tells what input a new model takes, so the others are read alike."""
    return reading.but(input=batch.input, undecided=False, fresh=False) if reading.fresh else reading


def can_group(reading: Reading) -> bool:
    return reading.format == "json" and reading.input == "features" and not (reading.skip or reading.fresh)
