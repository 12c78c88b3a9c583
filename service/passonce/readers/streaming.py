"""Reads a file in blocks, which threads parse while the caller learns from earlier ones."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO, TypeVar

from passonce.errors import BadInput
from passonce.readers import splitting
from passonce.readers.guesses import Guesses
from passonce.readers.reading import TABLES, Parsed, Reading, moved, nothing, remarks
from passonce.readers.text.framing import JsonFeed, with_end
from passonce.readers.text.reader import CompiledReader, borrowed

BLOCK = 2**21
THREADS = min(max((os.cpu_count() or 1) - 1, 1), 4)  # a core is left for the caller

T = TypeVar("T")
Outcome = tuple[Parsed, int]  # a block's rows, and the lines that it ended, if its own count from its start
Job = Callable[[], Outcome]


def stream(file: IO[bytes], reading: Reading, head: bytes = b"") -> Iterator[Parsed]:
    """What only the whole can tell comes last, in a part with no rows."""
    lines_before, guesses, met = 0, Guesses(","), set[str]()
    with contextlib.closing(_outcomes(file, reading, head)) as outcomes:
        while True:
            try:
                parsed, lines = next(outcomes)
            except StopIteration:
                break
            except BadInput as error:
                raise moved(error, lines_before) from None
            parsed.batch.lines += lines_before
            parsed.reasons = [moved(reason, lines_before) for reason in parsed.reasons]
            if parsed.guesses:
                guesses.add(parsed.guesses, lines_before)
                guesses.refuse_wrong(reading.settled)
            lines_before, met = lines_before + lines, met.union(parsed.batch.x.met)
            if len(parsed.batch) or parsed.skipped or parsed.schema:
                yield parsed
    if notices := remarks(guesses, met, reading):
        yield nothing(notices)


def _outcomes(file: IO[bytes], reading: Reading, head: bytes) -> Generator[Outcome, None, None]:
    bytes(12 * BLOCK)  # having freed this much at once, glibc reuses blocks instead of asking for fresh pages
    in_any_order = reading.format != "json"
    threads = THREADS if in_any_order else 1
    pending: deque[tuple[Future[Outcome], Job]] = deque()
    with ThreadPoolExecutor(threads, "passonce-read") as pool:
        jobs = _in_turn(_jobs(file, reading, head))
        if splitting.is_on_disk(file):  # with a pipe, a thread could be left waiting when the caller stops
            jobs = _ahead(jobs, pool)
        for job in jobs:
            pending.append((pool.submit(job), job))
            while len(pending) > 2 * threads + 1 or pending and not splitting.has_more(file):
                if in_any_order:
                    _run_newest(pending)
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()


def _run_newest(pending: deque[tuple[Future[Outcome], Job]]) -> None:
    """If the caller would only wait for the oldest job, it does the newest one itself."""
    (oldest, _), (newest, job) = pending[0], pending[-1]
    if not oldest.done() and newest.cancel():
        done: Future[Outcome] = Future()
        pending[-1] = done, job
        try:
            done.set_result(job())
        except Exception as error:  # it is raised in its turn
            done.set_exception(error)


def _ahead(items: Iterator[T], pool: ThreadPoolExecutor) -> Iterator[T]:
    """The pool reads and unpacks each block before it is wanted. If the pool is too busy, this thread has time to."""
    coming = pool.submit(next, items, None)
    while (item := next(items, None) if coming.cancel() else coming.result()) is not None:
        coming = pool.submit(next, items, None)
        yield item


def _in_turn(jobs: Iterator[Job]) -> Iterator[Job]:
    """A fault in cutting the file comes after the blocks before it, whose lines have then been counted."""

    def fail(error: BadInput) -> Outcome:
        raise error

    try:
        yield from jobs
    except BadInput as error:
        yield partial(fail, error)


def _jobs(file: IO[bytes], reading: Reading, head: bytes) -> Iterator[Job]:
    def parse_lines(*texts: bytes | memoryview) -> Outcome:
        with borrowed(reading) as reader:
            for text in texts:
                reader.feed(text)
            return reader.take(), reader.lines_read

    def parse_json(block: bytes, last: bool) -> Outcome:
        json.feed(block, last)
        parsed = json.reader.take()
        parsed.single = False
        return parsed, json.reader.lines_read

    if reading.format in TABLES:
        from passonce.readers import tables

        yield from (partial(lambda b: (b.parsed(reading), 0), block) for block in tables.blocks(file, reading, head))
    elif reading.format == "json":
        json = JsonFeed(CompiledReader())
        json.reader.start(reading)
        yield from (partial(parse_json, *block) for block in with_end(splitting.blocks(file, BLOCK)))
    else:
        lines = splitting.whole_lines(splitting.blocks(file, BLOCK), reading.format)
        yield from (partial(parse_lines, *texts) for texts in lines)
