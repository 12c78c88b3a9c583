"""Sentences, the input of a model that tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from passonce.data.inputs.offsets import gather, join_offsets
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Ints


@dataclass(slots=True)
class Tokens:
    """Sentences: `indptr` cuts the tokens into rows, `cells` the cells into tokens, `ends` the UTF-8 into cells."""

    indptr: Ints
    cells: Ints
    ends: Ints
    text: Bytes

    def slice(self, start: int, stop: int) -> "Tokens":
        indptr = self.indptr[start : stop + 1]
        cells = self.cells[indptr[0] : indptr[-1] + 1]
        ends = self.ends[cells[0] : cells[-1] + 1]
        return Tokens(indptr - indptr[0], cells - cells[0], ends - ends[0], self.text[ends[0] : ends[-1]])

    def take(self, rows: Ints) -> "Tokens":
        indptr, at = gather(self.indptr, rows)
        cells, at = gather(self.cells, at)
        ends, at = gather(self.ends, at)
        return Tokens(indptr, cells, ends, self.text[at])

    @classmethod
    def join(cls, parts: Sequence["Tokens"]) -> Self:
        indptr, cells, ends = (join_offsets([getattr(p, name) for p in parts]) for name in ("indptr", "cells", "ends"))
        return cls(indptr, cells, ends, np.concatenate([part.text for part in parts]))

    def state(self) -> State:
        return {"indptr": self.indptr, "cells": self.cells, "ends": self.ends, "text": self.text}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        text = stored.array("text", np.uint8, None)
        ends = stored.offsets("ends", None, text.size)
        cells = stored.offsets("cells", None, ends.size - 1)
        return cls(stored.offsets("indptr", rows, cells.size - 1), cells, ends, text)
