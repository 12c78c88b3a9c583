"""Any bytes give a sound batch or a clean error, and the same one however they are cut.

For a longer run: NUMBA_BOUNDSCHECK=1 python -m tests.parsing.fuzzing SEED ROUNDS
"""

import io
import json
import sys
from dataclasses import replace
from random import Random

import numpy as np

from passonce import readers
from passonce.data.batch import Batch
from passonce.errors import BadInput
from passonce.readers import Reading, requests, streaming
from tests.parsing import samples, twins

SPLINTERS = [
    *(bytes([byte]) for byte in b"{}[]\",:|#'\\ \t\r\n\0-+.e0\x80\xc3\xed\xf4\xff"),
    b"\xef\xbb\xbf",
    b"\\u",
    b"\\ud800",
]
SPLINTERS += [
    b"null",
    b"nan",
    b"1e999",
    b"qid:",
    b"0x",
    b'"x":',
    b'"y":',
    b"[" * 40,
    b"9" * 900,
    b"2024-01-01T10:00:00.",
]
COLUMNS = (("a", "category"), ("age", "weight"), ("b", "text"), ("0", "ignore"))


def mutated(random, data):
    data = bytearray(data)
    for _ in range(random.choice([0, 1, 1, 2, 8])):
        at, other = random.randint(0, len(data)), random.randint(0, len(data))
        new = random.choice(
            [random.choice(SPLINTERS), random.choice(SPLINTERS), b"", random.randbytes(2), data[other:][:30]]
        )
        data[at : at + random.choice([0, 1, 1, 9])] = new
    return bytes(data[: random.randint(0, len(data))] if random.random() < 0.1 else data)


def outcome(read):
    """The rows and how many were skipped, or the line that is refused."""
    try:
        parts = list(read())
    except BadInput as error:
        assert error.detail.isprintable()
        return error.line
    for batch in (part.batch for part in parts):
        assert isinstance(batch, Batch) and not np.isinf(batch.x.values).any() and (batch.weights >= 0).all()
        assert all((np.diff(row.astype(object)) > 0).all() for row in np.split(batch.x.keys, batch.x.indptr[1:-1]))
    return [row for part in parts for row in twins.rows_of(part.batch)], sum(part.skipped for part in parts)


def in_requests(data, reading, size):
    for request in requests.cut(io.BytesIO(data), reading, size):
        if not isinstance(request, requests.FilePart):
            yield replace(request, batch=request.batch.slice(0, 0))
            continue
        try:
            parsed = readers.read(request.data, replace(reading, format=request.format))
        except BadInput as error:
            raise request.located(error.detail, error.line) from None
        parsed.batch.lines = np.array(request.lines)[parsed.batch.lines - 1]
        yield parsed


def require_json(data):
    """What is accepted is one JSON value after another."""
    text, decoder = data.decode(), json.JSONDecoder(parse_constant=int, parse_int=float)
    while text := text.lstrip(" \t\r\n\ufeff"):
        text = text[decoder.raw_decode(text)[1] :]


def check(random, data, format):
    skip = random.random() < 0.5
    shape = random.choice(
        [{}, {}, {"label": "y"}, {"label": "y", "remembered": True}, {"columns": COLUMNS}, {"labelled": False}]
    )
    reading = Reading(format, skip=skip, **(shape if "json" in format else {"exact": True}))
    whole = outcome(lambda: [readers.read(data, reading)])
    streaming.BLOCK = random.choice([17, 100, 1000])
    assert outcome(lambda: readers.stream(io.BytesIO(data), reading)) == whole
    in_parts = outcome(lambda: in_requests(data, reading, streaming.BLOCK))
    assert in_parts == whole or not (isinstance(in_parts, tuple) or isinstance(whole, tuple))
    if "json" not in format:
        rows, refused = twins.read_lines(data, format)
        assert whole == (refused[0] if refused and not skip else (rows, len(refused)))
    elif isinstance(whole, tuple) and not skip:
        require_json(data)


def run(seed, rounds):
    random = Random(seed)
    for _ in range(rounds):
        format = random.choice(["json", "ndjson", "libsvm", "vw"])
        data = mutated(random, samples.text(random, format, random.randint(1, 4)))
        try:
            check(random, data, format)
        except Exception as error:
            error.add_note(f"{format}: {data!r}")
            raise


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
