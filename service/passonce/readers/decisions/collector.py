"""Collects decisions as text, and has the compiled readers read each context and candidate as an ordinary row."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Labels
from passonce.data.inputs.decisions import ALL_OFFERED, Decisions
from passonce.data.inputs.features import Features
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers import text
from passonce.readers.guesses import Guesses
from passonce.readers.reading import REASONS, Parsed, Reading, nothing, remarks
from passonce_kernels.arrays import Ints

NAME = "candidate"  # the field that a bare name is a category of
NAMED = b'{"x":{"%s":%%b}}' % NAME.encode()


class Decision(NamedTuple):
    line: int
    rows: list[bytes]  # the context and each candidate, a line each; none for a late reward
    choice: int = -1
    probability: float = 1.0
    reward: float = np.nan
    weight: float = 1.0
    id: str | None = None
    scope: int = ALL_OFFERED
    place: str = ""  # in its array
    lines: list[int] | None = None  # of its rows, if they have their own
    actions: Sequence[int] = ()  # candidates that are bare numbers, in place of rows


def check_count(candidates: int) -> None:
    if candidates > limits.CANDIDATES:
        raise TooLarge(f"a decision may have at most {limits.CANDIDATES:,} candidates, not {candidates:,}")


def checked_probability(probability: object) -> float:
    if not isinstance(probability, int | float) or isinstance(probability, bool) or not 0 < probability <= 1:
        raise BadInput(f"the probability of a choice is above 0 and at most 1, not {shown(probability)}")
    return float(probability)


class Collector:
    def __init__(self, reading: Reading) -> None:
        if reading.label is not None and not reading.remembered or "weight" in dict(reading.columns).values():
            raise BadInput('a decision has its reward in "y" and its weight in "weight": leave out label= and weight=')
        self.reading, is_vw = reading, reading.format == "vw"
        columns = reading.columns if is_vw else tuple(sorted(({NAME: "category"} | dict(reading.columns)).items()))
        plain = {"input": "features", "label": None, "remembered": False, "labelled": False, "skip": False}
        self.as_rows = reading.but(format="vw" if is_vw else "ndjson", columns=columns, **plain)
        self.as_names = self.as_rows.but(format="ndjson", columns=((NAME, "category"),))
        self.decisions: list[Decision] = []
        self.reasons: list[BadInput] = []
        self.guesses, self.met = Guesses(","), set[str]()

    def refuse(self, error: BadInput, line: int, place: str = "") -> None:
        """Leave a decision out if that is allowed. The fault is on this line, unless it names its own."""
        error = type(error)(place + error.detail, error.line or line)
        if not self.reading.skip:
            earlier, self.decisions = self.decisions, []
            self._rows_of(earlier)  # which may hold the first fault
            raise error from None
        self.reasons.append(error)

    def take(self, single: bool = False) -> Parsed:
        """The decisions that were collected since the last call."""
        kept, self.decisions = self.decisions, []
        kept, parts = self._rows_of(kept)
        rows = parts[0].batch.x if len(parts) == 1 else Features.join([part.batch.x for part in parts])
        lines, texts, choices, probabilities, rewards, weights, ids, scopes, *_ = zip(*kept) if kept else [()] * 8
        ends = np.cumsum([0, *(len(own) or 1 for own in texts)])
        self._note(parts, ends, lines)
        if any(decision.actions for decision in kept):
            rows, ends = self._with_actions(rows, ends, [decision.actions for decision in kept])
        x = Decisions(rows, ends, np.array(choices, np.int64), np.array(probabilities), np.array(scopes, np.int64))
        y = Labels(np.array(rewards, np.float64), np.full(len(kept), -1, np.int32), [])
        batch = Batch(x, y, np.array(weights, np.float64), np.array(lines, np.int64))
        if any(ids):
            batch.ids, batch.bare = list(ids), None if all(texts) else np.array([not own for own in texts])
        reasons, self.reasons = sorted(self.reasons, key=lambda reason: reason.line or 0), []
        return Parsed(batch, single, len(reasons), reasons[:REASONS])

    def concluded(self, parsed: Parsed) -> Parsed:
        """With what is in doubt in all that was read."""
        parsed.batch.notices = remarks(self.guesses, self.met, self.reading)
        return parsed

    def _note(self, parts: list[Parsed], ends: Ints, lines: Sequence[int]) -> None:
        """Keep what the reader guessed, by the lines of the decisions and not of their rows."""
        before = 0
        for part in parts:
            self.met.update(part.batch.x.met)
            for sure, seen in ((True, part.guesses.shown), (False, part.guesses.guessed)) if part.guesses else ():
                for (column, convention), (string, row) in seen.items():
                    self.guesses.note(column, convention, sure, string, lines[bisect_left(ends, before + row) - 1])
            before += len(part.batch)
        self.guesses.refuse_wrong(self.reading.settled)

    def _with_actions(self, rows: Features, ends: Ints, actions: list[Sequence[int]]) -> tuple[Features, Ints]:
        """They are read as JSON's bare names, which is how they will be offered."""
        numbers, which = np.unique([action for own in actions for action in own], return_inverse=True)
        named = text.read(b"\n".join(NAMED % (b"%d" % number) for number in numbers.tolist()), self.as_names).batch.x
        named.sparse, counts = np.ones(numbers.size, bool), np.array([len(own) for own in actions])
        order = np.insert(np.arange(ends[-1]), np.repeat(ends[1:], counts), ends[-1] + which)
        return Features.join([rows, named]).take(order), ends + np.append(0, counts.cumsum())

    def _rows_of(self, decisions: list[Decision]) -> tuple[list[Decision], list[Parsed]]:
        """Those that can be read, and their rows. All are read in one call, and by halves if one is bad."""
        try:
            data = b"\n".join([row for decision in decisions for row in decision.rows or [b'{"x":{}}']])
            return decisions, [text.read(data, self.as_rows) if decisions else nothing([])]
        except BadInput as error:
            if len(decisions) == 1:
                (bad,), row = decisions, (error.line or 1) - 1
                where = "" if bad.lines or not row else f"in candidate {row - 1}: "
                line = bad.lines[min(row, len(bad.lines) - 1)] if bad.lines else bad.line
                self.refuse(type(error)(where + error.detail), line, bad.place)
                return self._rows_of([])
            if not decisions or error.line is None:
                raise
        first, second = self._rows_of(decisions[: len(decisions) // 2]), self._rows_of(decisions[len(decisions) // 2 :])
        return first[0] + second[0], first[1] + second[1]
