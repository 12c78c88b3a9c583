"""Joins the vocabularies of copies that each learned a shard."""

import numpy as np

from passonce.data.inputs.offsets import gather
from passonce.data.vocabulary import Vocabulary
from passonce_kernels.arrays import CATEGORY, KIND_SHIFT, KINDS, SHARED, VALUE_CASE_BITS, Indices, Ints, Keys
from passonce_kernels.data.entries import FOLDING
from passonce_kernels.data.tables import CROWDED, EXACT, FIELDS, ROWS, SIGHTINGS, SLOTS, WIDTH, Tables

JOINS = {"seen": np.add, "holds": np.bitwise_or, "numbers": np.maximum, "zeroed": np.maximum}


def absorb(united: Vocabulary, copy: Vocabulary, base: Tables, budget: int) -> Indices:
    """Admit what a copy learned since `base`. Returns each of its columns' here; one with no room gets its kind's."""
    mine, theirs, width = united.tables, copy.tables, united.width
    columns = _places(_alike(united.keys, united), _alike(copy.keys, united))
    columns[columns < KINDS], columns[:KINDS] = -1, np.arange(KINDS)
    exact = np.flatnonzero((columns < 0) & (copy.kinds != SHARED))[: max(budget - mine.counts[EXACT], 0)]
    new = np.append(exact, np.flatnonzero((columns < 0) & (copy.kinds == SHARED)))
    columns[new] = width + np.arange(new.size)
    fields, places = _fields(united, copy, base, columns, exact)

    seen = np.pad(mine.sparse_seen[:width], (0, new.size))
    np.add.at(seen, columns[columns >= 0], theirs.sparse_seen[: copy.width][columns >= 0])
    seen[: base.counts[WIDTH]] -= base.sparse_seen[: base.counts[WIDTH]]
    counts = mine.counts.copy()
    counts[[ROWS, SIGHTINGS]] += (theirs.counts - base.counts)[[ROWS, SIGHTINGS]]
    counts[SLOTS], counts[CROWDED] = counts[SLOTS] or theirs.counts[SLOTS], counts[CROWDED] | theirs.counts[CROWDED]
    ends, at = gather(theirs.name_ends, new)
    united.fill(
        counts,
        np.append(united.keys, copy.keys[new]),
        np.append(mine.owners[:width], np.append(places, -1)[theirs.owners[new]]).astype(np.int32),
        seen,
        np.append(mine.name_ends[: width + 1], mine.name_ends[width] + ends[1:]),
        np.append(mine.name_text[: mine.name_ends[width]], theirs.name_text[at]),
        fields,
    )
    united.tables.folds[:] = mine.folds
    return np.where(columns < 0, copy.kinds, columns).astype(np.int32)


def _fields(
    united: Vocabulary, copy: Vocabulary, base: Tables, columns: Ints, admitted: Ints
) -> tuple[np.ndarray, Ints]:
    """The fields of both, and where each of the copy's is among them; -1 if none of its columns was `admitted`."""
    mine, theirs = united.tables.fields[: united.count], copy.tables.fields[: copy.count].copy()
    places, met = _places(mine["key"], theirs["key"]), copy.tables.owners[admitted]
    added, firsts = np.unique(met, return_index=True)
    added, firsts = added[places[added] < 0], firsts[places[added] < 0]
    places[added] = mine.size + np.arange(added.size)
    theirs["seen"][: base.counts[FIELDS]] -= base.fields["seen"][: base.counts[FIELDS]]
    fields, kept = np.concatenate([mine, theirs[added]]), places >= 0
    fields["column"][mine.size :], fields["seen"][mine.size :] = columns[admitted[firsts]], 0
    fields["stamp"], fields["claimed"] = 0, 0
    for name, join in JOINS.items():
        fields[name][places[kept]] = join(fields[name][places[kept]], theirs[name][kept])
    return fields, places


def _alike(keys: Keys, vocabulary: Vocabulary) -> Keys:
    """Categories less the case that each copy first met them in."""
    is_folded = (keys >> KIND_SHIFT == CATEGORY) & bool(vocabulary.mode & FOLDING)
    return np.where(is_folded, keys >> VALUE_CASE_BITS << VALUE_CASE_BITS, keys)


def _places(known: Keys, keys: Keys) -> Ints:
    """Where each key last is among the known ones, or -1."""
    if not known.size:
        return np.full(keys.size, -1)
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known[order], keys, "right") - 1]
    return np.where(known[found] == keys, found, -1)
