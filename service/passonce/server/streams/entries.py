"""Stream entries to events, and refused entries to the dead-letter stream."""

from typing import Any

import redis

from passonce import limits, readers
from passonce.errors import BadInput, TooLarge, shown
from passonce.model import Model
from passonce.server import intake
from passonce.server.intake import Body
from passonce.server.streams.link import dead_key, learn_key, pairs
from passonce.server.streams.reader import Entry
from passonce.state import Json
from passonce.store.events import Event

OPTIONS = {option.encode(): option for option in ("task", *readers.OPTIONS)}

Options = tuple[tuple[str, str], ...]


def to_events(entries: list[Entry], model: Model, largest: int) -> tuple[list[Event], list[tuple[str, Json]]]:
    """A `Learn` for each run of entries with the same options; and the entries that cannot be read, with why."""
    events: list[Event] = []
    runs: list[tuple[Options, list[Body]]] = []
    unread: list[tuple[str, BadInput]] = []
    for id_, fields in entries:
        options: Options = ()
        try:
            if len(fields) == 2 and fields[0] == b"data" and len(fields[1]) <= largest:
                body = Body(fields[1], None, id_.decode())
            else:
                options, body = _body(id_.decode(), pairs(fields), largest)
        except BadInput as error:
            unread.append((id_.decode(), error))
            continue
        if not runs or runs[-1][0] != options:
            runs.append((options, []))
        runs[-1][1].append(body)
    for options, run in runs:
        try:
            event, errors = intake.read(run, model.reading(dict(options)), intake.task_of(dict(options).get("task")))
        except BadInput as error:
            event, errors = None, dict.fromkeys(range(len(run)), error)
        events += [event] if event else []
        unread += [(run[n].entry or "", error) for n, error in errors.items()]
    return events, [(id_, error.as_json()) for id_, error in unread]


def _body(id_: str, fields: dict[bytes, bytes], largest: int) -> tuple[Options, Body]:
    """Fields that mean nothing here, such as a producer's trace id, are left alone."""
    if b"data" not in fields:
        raise BadInput(f"the entry has no field 'data', only {shown(b', '.join(fields).decode(errors='replace'))}")
    if len(fields[b"data"]) > largest:
        raise TooLarge(f"the entry is over the limit of {largest / 2**20:g} MB: add it in parts")
    options = tuple(
        (OPTIONS[field], value.decode(errors="replace")) for field, value in fields.items() if field in OPTIONS
    )
    return options, Body(fields[b"data"], intake.key_of(fields.get(b"key")), id_)


def bury(client: Any, name: str, refused: list[tuple[str, Json]], only_in_order: bool) -> None:
    """Copy entries to the dead-letter stream under their own ids, so that doing it twice adds nothing."""
    refused = sorted(refused, key=lambda pair: tuple(map(int, pair[0].split("-"))))
    with client.pipeline(transaction=False) as fetch:
        for id_, _ in refused:
            fetch.xrange(learn_key(name), id_, id_)
        found = fetch.execute()
    letters = [
        (id_, (pairs(entry[0][1]) if entry else {}) | _why(error)) for (id_, error), entry in zip(refused, found)
    ]
    with client.pipeline(transaction=False) as add:
        for id_, letter in letters:
            add.xadd(dead_key(name), letter, id_, limits.DEAD_LETTERS)
        outcomes = add.execute(raise_on_error=False)
    for (id_, letter), outcome in zip(letters, outcomes):
        if isinstance(outcome, redis.RedisError):
            if "equal or smaller" not in str(outcome):
                raise outcome
            there = client.xrange(dead_key(name), id_, id_)
            if not only_in_order and not (there and pairs(there[0][1]) == letter):  # a new stream, with lower ids
                client.xadd(dead_key(name), letter, maxlen=limits.DEAD_LETTERS)


def _why(error: Json) -> dict[bytes, bytes]:
    return {b"reason": error["detail"].encode()} | ({b"line": b"%d" % error["line"]} if "line" in error else {})
