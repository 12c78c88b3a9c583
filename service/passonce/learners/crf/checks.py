"""The sentences that a tagger cannot take."""

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults
from passonce.data.inputs.tokens import Tokens
from passonce.errors import shown
from passonce.learners.crf.tags import TagSet


def columns_of(x: Tokens, row: int) -> int:
    """Of a sentence's first token."""
    return int(x.cells[x.indptr[row] + 1] - x.cells[x.indptr[row]])


def token_faults(x: Tokens, columns: int, exactly: bool) -> Faults:
    """The sentences that are empty, or have a token with too few columns or, if `exactly`, with too many."""
    faults = dict.fromkeys(np.flatnonzero(np.diff(x.indptr) == 0).tolist(), "the sentence is empty")
    counts = np.diff(x.cells)
    wrong = np.flatnonzero(counts != columns if exactly else counts < columns)
    for row, count in zip((np.searchsorted(x.indptr, wrong, side="right") - 1).tolist(), counts[wrong].tolist()):
        faults[row] = f"this model's tokens have {columns} column{'s' * (columns > 1)}, and these have {count}"
    return faults


def tag_faults(batch: Batch) -> Faults:
    faults = {}
    for row, tokens in enumerate(np.diff(batch.x.indptr).tolist()):
        tags = batch.y[row]
        if not tokens:
            faults[row] = "the sentence is empty"
        elif not isinstance(tags, list):
            faults[row] = 'a sentence needs a list of tags, one for each token, such as "y": ["B-PER", "O"]'
        elif len(tags) != tokens:
            faults[row] = f"there are {tokens:,} tokens and {len(tags):,} tags: each token needs one tag"
    return faults


def surplus_tags(batch: Batch, known: TagSet, faults: Faults) -> Faults:
    """The sentences whose new tags would pass the limit, supposing that all but these `faults` are learned."""
    seen, surplus = set(known.names), {}
    for row in range(len(batch)):
        tags = batch.y[row]
        if row in faults or not isinstance(tags, list) or seen.issuperset(tags):
            continue
        if len(more := seen.union(tags)) <= limits.TAGS:
            seen = more
        else:
            new = next(tag for tag in tags if tag not in seen)
            surplus[row] = f"a model has at most {limits.TAGS} tags, and {shown(new)} is new: is it the right column?"
    return surplus
