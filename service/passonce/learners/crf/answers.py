"""A chain's results in users' terms: tags, spans, the reasons for them, and the largest weights."""

from itertools import pairwise

import numpy as np

from passonce.data.inputs.tokens import Tokens
from passonce.learners.base.explanations import LISTED
from passonce.learners.crf.lexicon import Lexicon
from passonce.learners.crf.tags import TagSet
from passonce.state import Json
from passonce_kernels.arrays import Ints, Singles
from passonce_kernels.crf.chain import Chain, tag


def answers_of(x: Tokens, lexicon: Lexicon, chain: Chain, tags: TagSet, explain: bool) -> list[Json]:
    columns, bounds = lexicon.find(x), list(pairwise(x.indptr.tolist()))
    path, confidence, rivals = tag(chain, x.indptr, columns)
    names, chances = [tags.names[number] for number in path.tolist()], confidence.tolist()
    answers: list[Json] = [{"y": names[start:stop], "confidence": chances[start:stop]} for start, stop in bounds]
    for answer, spans in zip(answers, tags.spans(x.indptr, path) if tags.labels else ()):
        answer["spans"] = spans
    if explain:
        weights = chain.features[:, 0]
        effects = weights[columns, path[:, None]] - weights[columns, rivals[:, None]]
        places = [start * columns.shape[1] + _largest(effects[start:stop], LISTED) for start, stop in bounds]
        features = iter(lexicon.names(columns.ravel()[np.concatenate(places)].tolist()))
        for answer, listed, (start, _) in zip(answers, places, bounds):
            answer["explanation"] = [
                {"feature": next(features), "value": 1.0, "effect": float(effects.flat[at]), "token": token - start}
                for at, token in zip(listed.tolist(), (listed // columns.shape[1]).tolist())
            ]
    return answers


def largest_weights(lexicon: Lexicon, chain: Chain, tags: TagSet, top: int) -> list[Json]:
    features, transitions, count = chain.features, chain.transitions, chain.tags
    table = np.concatenate([transitions[:count, 0, :count], features[: lexicon.width, 0, :count]])
    rows, favoured = (part.tolist() for part in np.divmod(_largest(table, top), count))
    names = iter(lexicon.names(row - count for row in rows if row >= count))
    return [
        {
            "feature": next(names) if row >= count else f"tag[-1]={tags.names[row]}",
            "weight": float(table[row, number]),
            "class": tags.names[number],
        }
        for row, number in zip(rows, favoured)
    ]


def _largest(table: Singles, count: int) -> Ints:
    """The flat places of the largest sizes that are not 0, largest first."""
    sizes = np.abs(table).ravel()
    least = np.partition(sizes, -count)[-count] if 0 < count < sizes.size else 0
    places = np.flatnonzero(sizes >= least if least else sizes)
    return places[np.argsort(-sizes[places], kind="stable")[:count]]
