"""Rows of features by key, and the names of those keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from passonce.data.inputs.offsets import gather, join_flags, join_offsets
from passonce.state import State, Stored
from passonce_kernels.arrays import INDEX, KIND_SHIFT, LENGTH, Bytes, Flags, Floats, Ints, Keys, Listed


@dataclass(slots=True)
class Names:
    """Key n is called `text[ends[n]:ends[n + 1]]`. An INDEX needs no name; a key may be listed twice, or be unused."""

    keys: Keys
    fields: Keys  # a field is known by the key that a number in it has
    about: Bytes  # (n, 3): what the field HOLDS here, its ROLE, and the LENGTH of its name, with which the key's begins
    ends: Ints
    text: Bytes
    _listed: Listed | None = field(default=None, repr=False)

    @classmethod
    def none(cls) -> Self:
        keys = np.zeros(0, np.uint64)
        return cls(keys, keys, np.zeros((0, 3), np.uint8), np.zeros(1, np.int64), np.zeros(0, np.uint8))

    def listed(self) -> Listed:
        """For kernels, with an index that the slices of a batch share."""
        if self._listed is None:
            index = np.zeros((4 << self.keys.size.bit_length()) + 1, np.int32)
            self._listed = Listed(self.keys, self.fields, self.about, self.ends, self.text, index)
        return self._listed

    def only(self, keys: Keys) -> "Names":
        wanted = np.append(np.sort(keys), ~np.uint64(0))  # `np.isin` would sort all the names, however few are wanted
        return self.take(np.flatnonzero(wanted[wanted.searchsorted(self.keys)] == self.keys))

    def take(self, used: Ints) -> "Names":
        ends, at = gather(self.ends, used)
        return Names(self.keys[used], self.fields[used], self.about[used], ends, self.text[at])

    def name(self, n: int, most: int = 256) -> str:
        return self.text[self.ends[n] : self.ends[n + 1]][:most].tobytes().decode(errors="ignore")

    def field_name(self, n: int) -> str:
        return self.name(n, self.about[n, LENGTH])

    def as_dict(self) -> dict[int, str]:
        text, ends = self.text.tobytes(), self.ends.tolist()
        return {key: text[a:b].decode(errors="ignore") for key, a, b in zip(self.keys.tolist(), ends, ends[1:])}

    def fields_of(self, keys: Keys) -> list[str]:
        """The names of these keys' fields, once each."""
        named = np.flatnonzero(np.isin(self.keys, keys))
        firsts = np.sort(named[np.unique(self.fields[named], return_index=True)[1]])
        return [
            *map(str, np.unique(keys[keys >> KIND_SHIFT == INDEX]).tolist()),
            *map(self.field_name, firsts.tolist()),
        ]

    @classmethod
    def join(cls, parts: Sequence["Names"]) -> Self:
        keys, fields, about, text = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "fields", "about", "text")
        )
        return cls(keys, fields, about, join_offsets([part.ends for part in parts]), text)

    def state(self) -> State:
        return {"keys": self.keys, "fields": self.fields, "about": self.about, "ends": self.ends, "text": self.text}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        keys, text = stored.array("keys", np.uint64, None), stored.array("text", np.uint8, None)
        fields, about = stored.array("fields", np.uint64, keys.size), stored.array("about", np.uint8, keys.size, 3)
        return cls(keys, fields, about, stored.offsets("ends", keys.size, text.size), text)


@dataclass(slots=True)
class Features:
    """CSR, with `indptr[0]` = 0. A row's keys ascend and do not repeat.

    Values are finite, and a zero that was sent is kept. NaN is a null in a list, kept so that its length is known.
    """

    indptr: Ints
    keys: Keys
    values: Floats
    names: Names
    sparse: Flags | None = None  # the rows in which what is absent is 0, and not missing; None when there are none
    met: tuple[str, ...] = ()  # the columns with a role that turned up, since an ignored one leaves no other trace

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(1, np.int64), np.zeros(0, np.uint64), np.zeros(0), Names.none())

    def changes(self) -> list[int]:
        """The rows at which sparse ones meet dense ones."""
        sparse = self.sparse
        return [] if sparse is None or sparse.all() else (np.flatnonzero(sparse[1:] != sparse[:-1]) + 1).tolist()

    def slice(self, start: int, stop: int) -> "Features":
        entries = slice(self.indptr[start], self.indptr[stop])
        indptr, sparse = self.indptr[start : stop + 1], None if self.sparse is None else self.sparse[start:stop]
        return Features(indptr - indptr[0], self.keys[entries], self.values[entries], self.names, sparse, self.met)

    def take(self, rows: Ints) -> "Features":
        indptr, at = gather(self.indptr, rows)
        keys, sparse = self.keys[at], None if self.sparse is None else self.sparse[rows]
        return Features(indptr, keys, self.values[at], self.names.only(keys), sparse, self.met)

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> Self:
        names = Names.join(list({id(part.names): part.names for part in parts}.values()))
        keys, values = np.concatenate([p.keys for p in parts]), np.concatenate([p.values for p in parts])
        sparse = join_flags([part.sparse for part in parts], [part.indptr.size - 1 for part in parts])
        met = tuple({name: None for part in parts for name in part.met})
        return cls(join_offsets([part.indptr for part in parts]), keys, values, names, sparse, met)

    def state(self) -> State:
        arrays = {"indptr": self.indptr, "keys": self.keys, "values": self.values, "sparse": self.sparse}
        return {**arrays, "names": self.names.state(), "met": self.met or None}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        keys = stored.array("keys", np.uint64, None)
        return cls(
            stored.offsets("indptr", rows, keys.size),
            keys,
            stored.array("values", np.float64, keys.size, missing=True),
            Names.restored(stored.part("names")),
            stored.array("sparse", np.bool_, rows) if "sparse" in stored else None,
            stored.value("met", tuple[str, ...] | None) or (),
        )
