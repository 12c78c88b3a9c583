"""Reads a file of text in blocks, which threads parse while the caller learns from earlier ones."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO

from passonce.errors import BadInput
from passonce.readers import splitting, text
from passonce.readers.reading import Parsed, Reading

BLOCK = 2**21
THREADS = min(max((os.cpu_count() or 1) - 1, 1), 4)  # a core is left for the caller

Outcome = tuple[Parsed, int]  # a block's rows, whose lines count from its start, and the lines that it ended
Job = Callable[[], Outcome]


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    lines_before = 0
    with contextlib.closing(_outcomes(file, reading)) as outcomes:
        try:
            for parsed, lines in outcomes:
                parsed.batch.lines += lines_before
                parsed.reasons = [moved(reason, lines_before) for reason in parsed.reasons]
                lines_before += lines
                if len(parsed.batch) or parsed.skipped:
                    yield parsed
        except BadInput as error:
            raise moved(error, lines_before) from None


def moved(error: BadInput, lines: int) -> BadInput:
    return type(error)(error.detail, error.line and error.line + lines)


def _outcomes(file: IO[bytes], reading: Reading) -> Generator[Outcome, None, None]:
    bytes(12 * BLOCK)  # having freed this much at once, glibc reuses blocks instead of asking for fresh pages
    by_line = reading.format != "json"
    threads = THREADS if by_line else 1
    pending: deque[tuple[Future[Outcome], Job]] = deque()
    with ThreadPoolExecutor(threads, "passonce-read") as pool:
        blocks = splitting.blocks(file, BLOCK)
        if splitting.is_on_disk(file):  # with a pipe, a thread could be left waiting when the caller stops
            blocks = _ahead(blocks, pool)
        for job in (_line_jobs if by_line else _json_jobs)(blocks, reading):
            pending.append((pool.submit(job), job))
            while len(pending) > 2 * threads + 1 or pending and not splitting.has_more(file):
                if by_line:
                    _lend_a_hand(pending)
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()


def _lend_a_hand(pending: deque[tuple[Future[Outcome], Job]]) -> None:
    """If the caller would only wait for the oldest job, it does the newest one itself."""
    (oldest, _), (newest, job) = pending[0], pending[-1]
    if not oldest.done() and newest.cancel():
        done: Future[Outcome] = Future()
        pending[-1] = done, job
        try:
            done.set_result(job())
        except Exception as error:  # it is raised in its turn
            done.set_exception(error)


def _ahead(blocks: Iterator[bytes], pool: ThreadPoolExecutor) -> Iterator[bytes]:
    """The pool reads and unpacks each block before it is wanted. If the pool is too busy, this thread has time to."""
    coming = pool.submit(next, blocks, None)
    while (block := next(blocks, None) if coming.cancel() else coming.result()) is not None:
        coming = pool.submit(next, blocks, None)
        yield block


def _line_jobs(blocks: Iterator[bytes], reading: Reading) -> Iterator[Job]:
    """Whole lines can be parsed in any order."""

    def parse(*pieces: bytes | memoryview) -> Outcome:
        with text.borrowed(reading) as reader:
            for piece in pieces:
                reader.feed(piece)
            return reader.take(), reader.lines_read

    def fail(error: BadInput) -> Outcome:
        raise error

    try:
        yield from (partial(parse, *pieces) for pieces in splitting.whole_lines(blocks, reading.format))
    except BadInput as error:
        yield partial(fail, error)  # in its turn, when the lines before it have been counted


def _json_jobs(blocks: Iterator[bytes], reading: Reading) -> Iterator[Job]:
    json = splitting.JsonFeed(reading)

    def parse(block: bytes, last: bool) -> Outcome:
        json.feed(block, last)
        parsed = json.reader.take()
        parsed.single = False
        return parsed, json.reader.lines_read

    yield from (partial(parse, block, False) for block in blocks)
    yield partial(parse, b"", True)
