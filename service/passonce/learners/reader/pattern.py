"""A regular expression as a deterministic automaton, built within limits.

Python's own parser reads the expression, and its own matcher says what each set of characters holds, so a pattern means
just what it means to `re.fullmatch`.
"""

import re
from collections.abc import Iterable, Iterator
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from passonce import limits
from passonce.errors import BadInput, shown

PRINTABLE = range(32, 127)
MOST_NODES, MOST_MOVES = 2048, 4096
TOO_LARGE = f"is too intricate: the limits are {limits.PATTERN_STATES} states, and {MOST_MOVES:,} moves between them"
ANCHORS = {"AT_BEGINNING": "^", "AT_BEGINNING_STRING": "^", "AT_END": "$", "AT_END_STRING": "$"}


class Automaton(NamedTuple):
    """It starts in state 0."""

    moves: list[dict[str, int]]  # by state and character
    accepting: list[bool]

    @classmethod
    def spelling(cls, text: str) -> "Automaton":
        return cls([*({character: n} for n, character in enumerate(text, 1)), {}], [False] * len(text) + [True])

    def alphabet(self) -> str:
        return "".join(sorted(set().union(*self.moves)))

    def accepts(self, text: str) -> bool:
        state = 0
        for character in text:
            if (state := self.moves[state].get(character, -1)) < 0:
                return False
        return self.accepting[state]

    def shortest(self) -> str | None:
        """Of the texts that it accepts and that are not empty. States are numbered breadth first."""
        texts = {0: ""}
        for state, moves in enumerate(self.moves):
            texts = {target: texts[state] + character for character, target in moves.items()} | texts
        return next((texts[state] for state in range(1, len(texts)) if self.accepting[state]), None)


def automaton_of(pattern: str) -> Automaton:
    """`.` and classes such as `\\w` stand for printable ASCII, and for other characters that the pattern names."""
    try:
        automaton = _Nodes(_parser.parse(pattern)).determinized()
        if automaton.shortest() is None:
            raise ValueError("matches no text")
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"the pattern {shown(pattern)} is no regular expression: {error}") from None
    except ValueError as error:
        raise BadInput(f"the pattern {shown(pattern)} {error}") from None
    return automaton


class _Nodes:
    """Thompson's automaton. A node takes one character, or nothing (""), or is an anchor. Node 0 accepts."""

    def __init__(self, tree: Any) -> None:
        self.tree, self.codes = tree, set(PRINTABLE)
        self.matchers: dict[str, re.Pattern[str]] = {}  # of one character each
        self.takes: list[Any] = ["end"]
        self.nexts: list[list[int]] = [[]]
        self.first = self._sequence(tree, 0)

    def determinized(self) -> Automaton:
        characters = [chr(code) for code in sorted(self.codes)]
        sets = {matcher: [*filter(matcher.match, characters)] for matcher in self.matchers.values()}
        automaton, numbers = Automaton([], []), dict[frozenset[int], int]()
        states = [frozenset([self.first])]
        for number, state in enumerate(states):  # which grow meanwhile
            free = ["", "^"] if number == 0 else [""]
            targets: dict[str, set[int]] = {}
            for node in self._reached(state, free):
                for character in sets.get(self.takes[node], ()):
                    targets.setdefault(character, set()).update(self.nexts[node])
            moves = {}
            for character, nodes in sorted(targets.items()):
                moves[character] = numbers.setdefault(frozenset(nodes), len(states))
                states += [frozenset(nodes)] if moves[character] == len(states) else []
            automaton.moves.append(moves)
            automaton.accepting.append(0 in self._reached(state, [*free, "$"]))
            if len(states) > limits.PATTERN_STATES or sum(map(len, automaton.moves)) > MOST_MOVES:
                raise ValueError(TOO_LARGE)
        return automaton

    def _reached(self, nodes: Iterable[int], free: list[str]) -> set[int]:
        reached, ahead = set(), list(nodes)
        while ahead:
            if (node := ahead.pop()) not in reached:
                reached.add(node)
                ahead += self.nexts[node] if self.takes[node] in free else []
        return reached

    def _node(self, take: Any, *nexts: int) -> int:
        if len(self.takes) == MOST_NODES:
            raise ValueError(TOO_LARGE)
        self.takes.append(take)
        self.nexts.append(list(nexts))
        return len(self.takes) - 1

    def _sequence(self, items: Any, after: int) -> int:
        """Nodes are made from the last to the first, each leading to what comes `after` it."""
        for item in reversed(list(items)):
            after = self._item(item, after)
        return after if len(items) else self._node("", after)

    def _item(self, item: Any, after: int) -> int:
        match item[0].name, item[1]:
            case ("LITERAL" | "NOT_LITERAL" | "ANY" | "IN", _):
                return self._node(self._matcher(item), after)
            case ("SUBPATTERN", (_, 0, 0, items)):
                return self._sequence(items, after)
            case ("BRANCH", (_, branches)):
                return self._node("", *(self._sequence(items, after) for items in branches))
            case ("MAX_REPEAT" | "MIN_REPEAT", (least, most, items)):
                return self._repeat(items, least, most, after)
            case ("AT", anchor) if anchor.name in ANCHORS:
                return self._node(ANCHORS[anchor.name], after)
        raise ValueError("may have only characters, sets, groups, | and repeats: no lookarounds or backreferences")

    def _matcher(self, item: Any) -> re.Pattern[str]:
        if (key := repr(item)) not in self.matchers:
            self.codes.update(_named([item]))
            if len(self.codes) > limits.CHARACTERS:
                raise ValueError(f"names too many characters: the limit is {limits.CHARACTERS}, with printable ASCII")
            self.matchers[key] = _compiler.compile(_parser.SubPattern(self.tree.state, [item]))
        return self.matchers[key]

    def _repeat(self, items: Any, least: int, most: int, after: int) -> int:
        first = self._node("", after)
        if most == _parser.MAXREPEAT:
            self.nexts[first].append(self._sequence(items, first))
        else:
            for _ in range(most - least):
                first = self._node("", self._sequence(items, first), after)
        for _ in range(least):
            first = self._sequence(items, first)
        return first


def _named(items: Any) -> Iterator[int]:
    """The characters that these items spell out. A long range gives only enough to pass the limit."""
    for kind, value in items:
        if kind.name == "LITERAL":
            yield value
        elif kind.name == "RANGE":
            yield from range(value[0], value[1] + 1)[: limits.CHARACTERS + 1]
        elif kind.name == "IN" and value[0][0].name != "NEGATE":
            yield from _named(value)
