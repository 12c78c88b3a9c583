"""How a file will be read, with a first guess at whatever `passonce train` would have to be told."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from passonce import limits
from passonce.errors import BadInput
from passonce.model import Model
from passonce.readers.reading import TABLES
from passonce.spec import Task
from passonce.state import Json
from passonce.training import Files
from passonce.training.inspection import FieldSummary, Inspection, inspect

LISTED_COLUMNS, LISTED_LABELS, LISTED_VALUES = 1000, 12, 3
LABEL_NAMES = ("y", "label", "class", "target", "outcome")
FEW_LABELS = 20  # whole numbers with more values than this are taken for quantities
FEW_COLUMNS, NUMERIC = 8, {"number", "code", "label"}
TRIAL_ROWS = 1000


def preview(path: str, options: Mapping[str, str]) -> Json:
    options = dict(options)
    found = _inspected(path, options)
    task = options.get("task") or _task(found)
    label = found.schema.spec_keys().get("label") if found.schema else options.get("label")
    suspects = _tried(path, options, task) if task in ("classification", "regression") and not found.shapes else []
    least, most = map(float, found.span)
    return {
        "format": found.format,
        "dialect": found.schema.dialect if found.schema else "",
        "rows": found.rows,
        "columns": [_column(summary, found.rows) for summary in islice(found.summaries(), LISTED_COLUMNS)],
        "label": label,
        "task": task,
        "labels": [{"label": label, "rows": rows} for label, rows in found.labels()[:LISTED_LABELS]],
        "distinct_labels": len(found.classes) if len(found.classes) <= limits.CLASSES else None,
        "label_range": [least, most] if least <= most else None,
        "unlabelled": found.unlabelled,
        "skipped": found.skipped,
        "reasons": [reason.as_json() for reason in found.reasons],
        "warnings": [notice._asdict() for notice in found.notices] + suspects,
    }


def _inspected(path: str, options: dict[str, str]) -> Inspection:
    """If `options` name no label of a table, one is guessed and put there."""
    if "label" in options or options["format"] not in TABLES:
        return inspect(path, options)
    options["label"] = "last"
    found = inspect(path, options)
    if found.schema and not found.schema.headed and _begins_with_heading(found):
        options["label"] = found.classes.keys[0]
        found = inspect(path, options)
    if (label := _likelier_label(found)) is not None:
        options["label"] = label
        found = inspect(path, options)
    return found


def _begins_with_heading(found: Inspection) -> bool:
    """In a table of nothing but words, only a first label that never comes again shows a header."""
    labels = found.classes.labels
    return 1 < len(labels) <= found.rows / 4 and isinstance(labels[0], str) and found.counts[0] == 1


def _likelier_label(found: Inspection) -> str | None:
    """Than the last column: one that is named like a label; a first of classes, before nothing but numbers; or, if the
    last cannot be one, the first of few values."""
    columns = list(islice(found.summaries(), LISTED_COLUMNS))
    if named := [column for column in columns if column.name.lower() in LABEL_NAMES]:
        return None if named[-1].kind == "label" else named[-1].name
    first, *others = [column.kind for column in columns] or [""]
    if first == "category" and len(others) > FEW_COLUMNS and found.span[0] < found.span[1] and set(others) <= NUMERIC:
        return columns[0].name if 1 < len(columns[0].values or ()) < found.rows / 10 else None
    if found.span[0] < found.span[1] or 1 < len(found.classes) <= min(found.rows / 2, limits.CLASSES):
        return None
    few = (column.name for column in columns if column.kind != "label" and 1 < len(column.values or ()) <= FEW_LABELS)
    return next(few, None)


def _task(found: Inspection) -> Task | None:
    """Unlike `train`, it always guesses, since the user sees the guess. A few stray words make no classes."""
    if found.format == "conll" or not found.counts:
        return None
    numbers = sum(rows for label, rows in found.labels() if type(label) in (int, float))
    if not found.listed and len(found.classes) > FEW_LABELS and numbers > 0.9 * found.counts.total():
        return "regression"
    return found.task or ("regression" if 2 * len(found.classes) > found.rows else "classification")


def _column(summary: FieldSummary, rows: int) -> Json:
    name, kind, seen, values = summary
    missing = None if seen is None or not rows else max(1 - seen / rows, 0)
    return {"name": name, "kind": kind, "missing": missing, "values": (values or [])[:LISTED_VALUES]}


def _tried(path: str, options: Mapping[str, str], task: str | None) -> list[Json]:
    """A model finds ids and leaks in its first rows. One that is thrown away finds them while they can be left out."""
    model, files = Model(task=task), Files([path], {**options, "on_error": "skip"})
    with suppress(BadInput):
        for batch in islice(files.batches(model), 1):
            first = batch.slice(0, TRIAL_ROWS)
            model.learn_batch(files.without(first, model.check(first)))
    return [warning for warning in files.warnings(model) if warning["kind"] in ("id_column", "leak")]
