"""Files as batches."""

import bz2
import errno
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, cast

from passonce import readers
from passonce.data.batch import Batch, Faults, Input, Notice
from passonce.errors import BadInput, PassonceError, Unsupported, listed
from passonce.model import Model
from passonce.readers.reading import FORMATS, NO_LATE_LABELS, REASONS, TABLES
from passonce.readers.text.spellings import folded
from passonce.state import Json

STDIN = "-"
EXTENSIONS = {f".{name}": name for name in FORMATS} | {".jsonl": "ndjson", ".svm": "libsvm", ".tab": "tsv"}
COMPRESSED = (".gz", ".bz2", ".xz")
UNPACKERS: dict[tuple[bytes, ...], Callable[..., Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}
MOST_NOTICES = 50
SLICE_ROWS = 4096  # a learner's answer for one row may hold a thousand classes
FILE_SHIFT = 40  # a row's line number has its file's number above this bit, so that it outlasts a shuffle

Progress = Callable[[str, int, float | None], None]  # told of a stage, its examples so far, and its share done
Done = Callable[[], float | None]  # the share of a file that has been read


def quiet(stage: str, examples: int, done: float | None) -> None:
    pass


def slices(batches: Iterable[Batch], rows: int = SLICE_ROWS) -> Iterator[Batch]:
    return (batch.slice(start, start + rows) for batch in batches for start in range(0, len(batch), rows))


def format_of(path: str, input: Input = "features") -> str:
    name = Path(path.lower())
    extension = (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix
    if extension in EXTENSIONS:
        return EXTENSIONS[extension]
    if path == STDIN:
        return "json"
    if input == "tokens":
        return "conll"
    raise Unsupported(f"the name {path} does not tell the file's format: add format= with one of {', '.join(FORMATS)}")


@contextmanager
def opened(path: str) -> Iterator[tuple[BinaryIO, Done]]:
    """A file's bytes, unpacked if need be, and a function that gives the share of them read so far."""
    with ExitStack() as stack:
        raw = cast(BufferedReader, sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb")))
        size = os.path.getsize(path) if path != STDIN and os.path.isfile(path) else 0
        unpack = next((unpack for marks, unpack in UNPACKERS.items() if raw.peek(10).startswith(marks)), None)
        try:
            yield stack.enter_context(unpack(raw)) if unpack else raw, lambda: raw.tell() / size if size else None
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if not unpack or getattr(error, "errno", None):
                raise
            raise BadInput(f"it cannot be unpacked: {error}") from None


def _lacking(columns: list[str], learned: Sequence[str]) -> list[str]:
    """Raises `BadInput` if that is all of them. A lone column with no heading is x itself, or the field 0."""
    present = {folded(name or "0").partition(".")[0] for name in columns}
    lacking = [name for name in learned if folded(name or "0").partition(".")[0] not in present]
    if learned and len(lacking) == len(learned):
        raise BadInput(
            f"the model learned from {listed(learned)}, and this table has {listed(columns) or 'no features'}"
        )
    return lacking


class Files:
    """The examples of some files, in order, and an account of the rows that were left out.

    Use it as a context manager around all work on its batches: an error that names a line then names the file too.
    """

    def __init__(self, paths: Sequence[str], options: Mapping[str, str], progress: Progress = quiet) -> None:
        for path in paths:
            if path != STDIN and not os.access(path, os.R_OK):
                code = errno.EACCES if os.path.exists(path) else errno.ENOENT
                raise OSError(code, os.strerror(code), path)
        self.paths, self.options, self.progress = paths, options, progress
        self.skip = options.get("on_error") == "skip"
        self.skipped = 0
        self.reasons: list[str] = []  # for the first few that were skipped
        self.notices: dict[Notice, None] = {}
        self.spec_keys: Json = {}  # those that the first table settled
        self.columns: list[str] = []  # and its features
        self.met: set[str] = set()  # the columns with a role that have turned up
        self._schema, self._taught = None, False  # the latest table's; whether these files are a new model's first

    def __enter__(self) -> "Files":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, PassonceError) and error.line and not hasattr(error, "__notes__"):
            self._locate(error)

    def format_names(self, input: Input = "features") -> list[str]:
        return [self.options.get("format") or format_of(path, input) for path in self.paths]

    def readings(self, model: Model, labelled: bool = True) -> list[readers.Reading]:
        """How `model` reads each file."""
        return [model.reading({**self.options, "format": f}, labelled) for f in self.format_names(model.learner.input)]

    def batches(self, model: Model, labelled: bool = True) -> Iterator[Batch]:
        """Read as `model` reads. No batch is empty."""
        for number, reading in enumerate(self.readings(model, labelled)):
            try:
                yield from self._read(number, reading, model)
            except PassonceError as error:
                error.add_note(self.name(number))
                raise

    def parts(self, number: int, reading: readers.Reading) -> Iterator[tuple[readers.Parsed, float | None]]:
        """One file as it is read, with the share of it that is done."""
        with opened(self.paths[number]) as (file, done):
            yield from ((parsed, done()) for parsed in readers.stream(file, reading))

    def without(self, batch: Batch, faults: Faults) -> Batch:
        """The batch less its faulty rows, if rows may be skipped."""
        if faults and not self.skip:
            raise batch.first_fault(faults)
        self.skipped += len(faults)
        for row in sorted(faults)[: REASONS - len(self.reasons)]:
            self._locate(error := batch.fault(row, faults[row]))
            self.reasons.append(f"{error.__notes__[0]}, {error}")
        return batch.without(list(faults))

    def lines(self, batch: Batch) -> list[int]:
        """Each row's line in its own file."""
        return (batch.lines % (1 << FILE_SHIFT)).tolist()

    def name(self, number: int) -> str:
        return "standard input" if self.paths[number] == STDIN else self.paths[number]

    def account_for(self, parsed: readers.Parsed, name: str, learned: Sequence[str] = ()) -> None:
        """Keep what a reader had to say. A table must share a column with the fields `learned`, or the first table."""
        self.skipped += parsed.skipped
        self.reasons += [f"{name}, {error}" for error in parsed.reasons[: REASONS - len(self.reasons)]]
        self.notice(parsed.batch.notices)
        self.met.update(parsed.batch.x.met if parsed.batch.input == "features" else ())
        if parsed.schema and parsed.schema is not self._schema:
            self._schema, columns = parsed.schema, list(parsed.schema.features().values())
            self.spec_keys, self.columns = self.spec_keys or parsed.spec_keys, self.columns or columns
            if (lacking := _lacking(columns, learned or self.columns)) and not learned:
                self.notice(
                    [
                        Notice(
                            "columns",
                            f"a table lacks columns of the first, so they count as missing: {listed(lacking)}",
                        )
                    ]
                )

    def notice(self, notices: Iterable[Notice]) -> None:
        self.notices |= dict.fromkeys(islice(notices, max(MOST_NOTICES - len(self.notices), 0)))

    def warnings(self, model: Model) -> list[Json]:
        """Those of a model that has learned these files, with columns named as in the options."""
        notices = (Notice(**warning) for warning in model.warnings)
        return [(self._schema.by_position(notice) if self._schema else notice)._asdict() for notice in notices]

    def _read(self, number: int, reading: readers.Reading, model: Model) -> Iterator[Batch]:
        name, rows, is_frozen = self.name(number), 0, model.version and not self._taught
        self._taught |= not model.version
        is_table = reading.format in TABLES and reading.input != "images"
        learned = [field["name"] for field in model.fields()["fields"]] if is_frozen and is_table else []
        for parsed, done in self.parts(number, reading):
            self.account_for(parsed, name, learned)
            if len(batch := parsed.batch):
                model.settle(batch.input)
                if is_frozen:
                    self.notice(model.doubts(batch))
                if reading.labelled and batch.bare is not None:
                    raise batch.fault(int(batch.bare.argmax()), NO_LATE_LABELS)
                batch.lines = batch.lines + (number << FILE_SHIFT)
                yield batch
            rows += len(batch)
            self.progress(name, rows, done)

    def _locate(self, error: PassonceError) -> None:
        number, error.line = divmod(error.line or 0, 1 << FILE_SHIFT)
        error.add_note(self.name(number))
