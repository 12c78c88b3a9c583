"""Tags, numbered in order of first appearance, and the spans that they mark."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from passonce.state import Json
from passonce_kernels.arrays import Indices, Ints
from passonce_kernels.crf.spans import LABEL, span_ends

NO_TAG = -1
# Begin; inside or middle; end or last; single or unit. This covers BIO, IOB1, BIOES, BILOU and BMES.
SPAN_TAG = re.compile(r"([BIMELSU])(?:[-_](.+))?", re.DOTALL)


class TagSet:
    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self.add(names)

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: Iterable[str]) -> None:
        self.names = list(dict.fromkeys([*self.names, *names]))
        self.numbers = {name: number for number, name in enumerate(self.names)}
        found = [SPAN_TAG.fullmatch(name) for name in self.names]
        # Among parts of speech, a lone letter such as S marks no span.
        if "B" not in self.numbers or not all(match or name == "O" for match, name in zip(found, self.names)):
            found = [match if match and match[2] else None for match in found]
        self.labels = list(dict.fromkeys(match[2] or "" for match in found if match))
        roles = [(self.labels.index(m[2] or ""), m[1] in "IMEL", m[1] in "BIM") if m else (-1, 0, 0) for m in found]
        self.roles = np.array([*roles, (-1, 0, 0)], np.int32)  # the last is for NO_TAG

    def encode(self, sentences: Iterable[Sequence[str]]) -> Indices:
        return np.array([self.numbers.get(tag, NO_TAG) for tags in sentences for tag in tags], np.int32)

    def spans(self, indptr: Ints, tags: Indices) -> list[list[Json]]:
        """Each sentence's spans, of the tokens from `start` up to but not including `end`."""
        ends = span_ends(indptr, tags, self.roles)
        starts = np.flatnonzero(ends)
        rows = np.searchsorted(indptr, starts, side="right") - 1
        spans: list[list[Json]] = [[] for _ in range(indptr.size - 1)]
        columns = (rows, starts - indptr[rows], ends[starts] - indptr[rows], self.roles[tags[starts], LABEL])
        for row, start, end, label in zip(*(column.tolist() for column in columns)):
            spans[row].append({"start": start, "end": end, "label": self.labels[label]})
        return spans
