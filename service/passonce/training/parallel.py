"""One pass in shards. A seed model fixes the scaling, a copy of it learns each shard, and the copies are merged.

Trees cannot be merged. Where they help, each shard holds back its first rows, which the merged model then learns.
"""

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from passonce.data.batch import Batch, Notice
from passonce.errors import BadInput
from passonce.learners.base import merging
from passonce.model import Model
from passonce.readers.reading import REASONS, moved
from passonce.training.order import LabelOrder
from passonce.training.passes import Plan, remember, train
from passonce.training.shards import Piece, cut
from passonce.training.sources import Files
from passonce_kernels.arrays import Ints

SEED_SOURCES = 16  # the seed takes the first rows of about this many pieces, in case the files are sorted
HELD_BYTES = 2**29  # of the rows that all shards together hold back
SERIAL = "trees help here, and they need all of these rows in one stream, so nothing ran in parallel: leave out --ray"
SINGLE = (
    "there was only one shard, so nothing ran in parallel: a file is not cut if it is small, compressed, Parquet, "
    "JSON but not JSON Lines, or a table with line breaks inside its cells. Give several files"
)


class Assignment(NamedTuple):
    piece: Piece
    seeded: Ints  # the places, among the piece's rows, of those that the seed has learned
    shards: int  # in all


@dataclass(slots=True)
class PieceReport:
    """What became of one piece."""

    number: int  # of its file
    lines: int = 0
    skipped: int = 0
    reasons: list[BadInput] = field(default_factory=list)
    notices: dict[Notice, None] = field(default_factory=dict)
    error: BadInput | OSError | None = None
    held: list[Batch] = field(default_factory=list)


Outcome = tuple[bytes, list[PieceReport]]
Runner = Callable[[bytes, list[list[Assignment]]], Iterator[Outcome]]  # `learn_shard` for each shard, in their order


def are_sorted(model: Model, files: Files) -> bool:
    """Whether the files are sorted by label, so that no shard of them is a fair sample. Few rows usually tell."""
    order, trial = LabelOrder(model, len(files.paths)), Files(files.paths, files.options, files.progress)
    try:
        return all(map(order.add, trial.batches(model))) and order.is_sorted()
    except BadInput:  # which its shard will report
        return False


def train_in_shards(model: Model, files: Files, run: Runner, count: int | None = None) -> Model:
    """Teach a new model the files, and how to read more like them."""
    wanted = merging.settles_after(model.learner, model.spec.learner)
    shards = cut(files, files.readings(model), count)
    seeded = _learn_seed(model, files, [piece for shard in shards for piece in shard], wanted)
    merging.settles_after(model.learner, model.spec.learner)  # the seed's rows may have settled another task
    if not model.version:  # something is wrong from the start, and an ordinary pass says what
        return train(model, files, Plan(shuffle=False)).model
    seed = Model.from_bytes(model.to_bytes())
    merging.fork(seed.learner)
    forks, held, version, lines = [], [], seed.version, Counter[int]()
    places = (seeded.get(at, np.zeros(0, np.int64)) for at in itertools.count())
    jobs = [[Assignment(piece, next(places), len(shards)) for piece in shard] for shard in shards]
    for done, (snapshot, reports) in enumerate(run(seed.to_bytes(), jobs), 1):
        for report in reports:
            _add_report(files, report, lines[report.number])
            lines[report.number] += report.lines
            held += deepcopy(report.held)  # Ray's arrays are read-only
        if (fork := Model.from_bytes(snapshot)).version > seed.version:
            forks.append(fork)
            version += fork.version - seed.version
        files.progress("shards", version, done / len(shards))
    if forks:
        merging.merge(seed.learner, [fork.learner for fork in forks])
        seed.history.extend([fork.history for fork in forks])
        model, seed.version = seed, version
        if len(shards) == 1 and count != 1:
            model.warn(Notice("shards", SINGLE))
    elif held:
        model.warn(Notice("shards", SERIAL))
    for done, batch in enumerate(held, 1):
        model.learn_batch(batch)
        files.progress("trees", model.version, done / len(held))
    remember(model, files)
    return model


def learn_shard(seed: bytes, jobs: Sequence[Assignment]) -> Outcome:
    """It changes nothing outside itself, so a lost one can be run again. A fault is returned, to be told in order."""
    model, reports = Model.from_bytes(seed), []
    model.reset_metrics()
    rows, room = math.ceil(merging.held_back(model.learner) / jobs[0].shards), HELD_BYTES / jobs[0].shards
    for piece, seeded, _ in jobs:
        reports.append(report := PieceReport(piece.number))
        try:
            for batch in _checked(model, piece, seeded, report):
                if count := min(rows, len(batch)) * (room > 0):
                    report.held.append(held := replace(batch.take(np.arange(count)), notices=[]))
                    rows, room = rows - count, room - held.nbytes
                model.learn_checked(batch.slice(count, len(batch)))
        except (BadInput, OSError) as error:
            report.error = error
            return b"", reports
    return model.to_bytes(), reports


def _checked(model: Model, piece: Piece, seeded: Ints, report: PieceReport) -> Iterator[Batch]:
    rows = 0
    for parsed in piece.read():
        report.notices |= dict.fromkeys(parsed.batch.notices)
        first, rows = rows, rows + len(parsed.batch)
        batch = parsed.batch.without((seeded[(first <= seeded) & (seeded < rows)] - first).tolist())
        faults = model.check(batch)
        reasons = [batch.fault(row, faults[row]) for row in sorted(faults)[:REASONS]]
        if faults and not piece.reading.skip:
            raise reasons[0]
        report.skipped += parsed.skipped + len(faults)
        report.reasons = (report.reasons + parsed.reasons + reasons)[:REASONS]
        yield batch.without(list(faults))
    report.lines = piece.lines


def _add_report(files: Files, report: PieceReport, lines_before: int) -> None:
    name = files.name(report.number)
    if error := report.error:
        error = moved(error, lines_before) if isinstance(error, BadInput) else error
        error.add_note(name)
        raise error
    files.skipped += report.skipped
    files.reasons += [f"{name}, {moved(r, lines_before)}" for r in report.reasons[: REASONS - len(files.reasons)]]
    files.notices |= report.notices


def _learn_seed(model: Model, files: Files, pieces: Sequence[Piece], wanted: int) -> dict[int, Ints]:
    """Teach the seed the first rows of some pieces, a row of each in turn. Returns those rows' places, by piece.

    Whatever is wrong with a row or a piece is left for its shard to report.
    """
    heads: dict[int, Batch] = {}
    quota, stride = math.ceil(wanted / min(len(pieces), SEED_SOURCES)), math.ceil(len(pieces) / SEED_SOURCES)
    for at in sorted(range(len(pieces)), key=lambda at: at % stride):
        with contextlib.suppress(BadInput):
            if wanted > 0 and (head := _head(files, pieces[at], quota)):
                heads[at], wanted = head, wanted - len(head)
    if not heads:
        return {}
    owners = np.concatenate([np.full(len(head), at) for at, head in heads.items()])
    places = np.concatenate([np.arange(len(head)) for head in heads.values()])
    order, rows = np.lexsort((owners, places)), Batch.join(list(heads.values()))
    try:
        order = np.delete(order, list(model.check(rows.take(order))))
    except BadInput:
        return {}
    model.learn_checked(replace(rows.take(order), notices=[]))
    return {at: places[order][owners[order] == at] for at in heads}


def _head(files: Files, piece: Piece, rows: int) -> Batch | None:
    parts = []
    for parsed in replace(piece, reading=replace(piece.reading, skip=True)).read():
        files.spec_keys = files.spec_keys or parsed.spec_keys
        files.met.update(parsed.batch.x.met)
        parts.append(parsed.batch.take(np.arange(min(rows, len(parsed.batch)))))
        if not (rows := rows - len(parts[-1])):
            break
    return Batch.join(parts) if parts else None
