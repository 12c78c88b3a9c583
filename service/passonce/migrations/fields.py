"""Format 1 had no table of fields, and took every spelling as it came. The fields are found from features' names."""

import re
import unicodedata
from itertools import product

import numpy as np

from passonce.state import State
from passonce_kernels.arrays import (
    CATEGORIES,
    CATEGORY,
    DATES,
    KIND_SHIFT,
    KINDS,
    NUMBER,
    NUMBERS,
    SHARED,
    TEXT,
    VERBATIM,
    WORD,
)
from passonce_kernels.data.tables import FIELD, FRACTIONS, STORED, VERBATIM_CROWD

ROOT, STEPS = 0x243F6A8885A308D3, {b".": b"\xff", b"=": b"\xfe", b":": b"\xfd", b"@": b"\xfc"}
DERIVED = re.compile(rb"(?s)(.*)@(?:years|hours|(words)|(?:month|weekday|hour)=\d+)")
POSITION = re.compile(rb"0|[1-9][0-9]{0,17}")
MOST_DOTS = 6  # in a name, of which each may be a dot in a key or a step into an object
WARNED_CLASSES = 20  # past which format 1 doubted its task. It did not note whether a request had named that.
CUT_NAME = 128  # bytes


def model(state: State) -> None:
    """A model that has learned nothing has no spellings to keep, but its journal may have."""
    spec, learner = state["spec"], state["learner"]
    _keep_spellings(spec)
    state["met"] = sorted(spec.get("columns") or ())
    classes = [" ".join(label.split()).casefold() for label in learner.get("classes", ()) if isinstance(label, str)]
    if len({unicodedata.normalize("NFKC", label).casefold() for label in classes}) < len(classes):
        spec["exact_labels"] = True
    if "vocabulary" in learner:
        learner["guessed"] = not spec.get("task") and len(learner["classes"]) > WARNED_CLASSES
        _vocabulary(learner["vocabulary"])


def batches_and_specs(state: State) -> None:
    """Every batch and every new model's spec, wherever a record or a checkpoint holds one."""
    if "spec" in state and state.get("kind") == "create":
        _keep_spellings(state["spec"])
    elif "features" in state and "labels" in state:
        names = state["features"]["names"]
        names["fields"], names["about"] = _fields_of(names["keys"], names["ends"], names["text"])
    else:
        for part in state.values():
            if isinstance(part, dict):
                batches_and_specs(part)


def _keep_spellings(spec: State) -> None:
    if spec.get("learner") != "crf":  # whose tokens are never changed
        spec["exact_values"] = True


def _vocabulary(state: State) -> None:
    keys, slots = state["keys"], state.pop("slots")
    columns = KINDS + np.flatnonzero(keys[KINDS:] < SHARED << KIND_SHIFT)
    field_keys, about = (array[columns] for array in _fields_of(keys, state["name_ends"], state["names"]))
    _, firsts, places = np.unique(field_keys, return_index=True, return_inverse=True)
    owners = np.full(keys.size, -1, np.int32)
    owners[columns], firsts = firsts.argsort().argsort()[places], np.sort(firsts)
    fields = np.zeros(firsts.size, FIELD)
    fields["key"], fields["column"], fields["numbers"] = field_keys[firsts], columns[firsts], FRACTIONS
    fields["kind"], _, fields["length"] = about[firsts].T
    np.bitwise_or.at(fields["holds"], owners[columns], np.uint8(1) << about[:, 0])
    np.maximum.at(fields["role"], owners[columns], about[:, 1])
    state["fields"] = {name: fields[name].copy() for name in STORED}
    state["owners"], state["sparse_seen"] = owners, np.zeros(keys.size, np.int64)
    state["counts"], state["folds"], state["fold_keys"] = (
        np.array([slots, 0, 0, VERBATIM_CROWD * (slots > 0)]),
        [],
        np.zeros(0, np.int64),
    )


def _fields_of(keys: np.ndarray, ends: np.ndarray, text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's field; and what that holds, its role, and the length of its name."""
    fields, about = keys.copy(), np.zeros((keys.size, 3), np.uint8)
    names, known = text.tobytes(), dict[tuple[bytes, int], tuple[int, int]]()
    for n in np.flatnonzero(np.diff(ends)).tolist():
        key, name = int(keys[n]), names[ends[n] : ends[n + 1]]
        kind, derived = key >> KIND_SHIFT, DERIVED.fullmatch(name)
        if derived:
            holds, guess = TEXT if derived[2] else DATES, derived[1]
        elif kind in (CATEGORY, WORD):
            holds, guess = (
                (CATEGORIES, name.partition(b"=")[0]) if kind == CATEGORY else (TEXT, name.rpartition(b":")[0])
            )
        else:
            about[n] = NUMBERS, VERBATIM * (name == b"id"), len(name)  # a flat record's id was a feature
            continue
        if (guess, holds) not in known or b"." in guess:
            known[guess, holds] = _field(key, name, guess, kind == WORD and not derived)
        fields[n], length = known[guess, holds]
        about[n] = holds, VERBATIM * (holds != DATES), length
    return fields, about


def _field(key: int, name: bytes, guess: bytes, is_word: bool) -> tuple[int, int]:
    """The key of a feature's field, and the length of its name: those that hash to the feature's key, if any do."""
    name = b":" + name if is_word and not guess else name
    cuts = [len(guess), *(mark.start() for mark in re.finditer(rb"[=:@]", name) if len(name) < CUT_NAME)]
    tried = [(cut, path) for cut in dict.fromkeys(cuts) if name[cut : cut + 1] in STEPS for path in _paths(name[:cut])]
    fits = ((cut, path) for cut, path in tried if (_hash(path, name[cut:]) >> 3) == key % 2**KIND_SHIFT)
    cut, path = next(fits, (len(guess), _paths(guess)[0]))
    return int(name[:cut]) if POSITION.fullmatch(name[:cut]) else NUMBER << KIND_SHIFT | path >> 3, cut


def _paths(field: bytes) -> list[int]:
    """The hashes of all that could be shown as this name, with the most deeply nested first."""
    first, *rest = field.split(b".")
    paths = []
    for joins in product(b"\0.", repeat=len(rest)) if len(rest) <= MOST_DOTS else (b"\0" * len(rest), b"." * len(rest)):
        path = ROOT
        for step in (first + b"".join(bytes([join]) + part for join, part in zip(joins, rest))).split(b"\0"):
            path = _hash(path, b"." + step)
        paths.append(path)
    return paths if field else [ROOT, *paths]


def _hash(path: int, step: bytes) -> int:
    """Of a step with its mark before it, by SplitMix64."""
    spelled = step[1:] + STEPS[step[:1]]
    for at in range(0, len(spelled), 8):
        path = (path ^ int.from_bytes(spelled[at : at + 8], "little")) * 0x9E3779B97F4A7C15 % 2**64
        path = (path ^ path >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        path = (path ^ path >> 27) * 0x94D049BB133111EB % 2**64
        path ^= path >> 31
    return path
