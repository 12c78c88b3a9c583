"""Vowpal Wabbit's logs of decisions, whose labels are `action:cost:probability`. A cost is a negative reward.

With `--cb`, a decision is a line, and its candidates are the actions 1, 2, ... With `--cb_adf` it is a paragraph: a
`shared` line, if it has a context, and a line for each candidate. A labelled line that stands alone is read as `--cb`.
"""

import codecs
import math
import re
from collections.abc import Iterable, Iterator

from passonce import limits
from passonce.data.inputs.decisions import ALL_OFFERED, FIRST_ACTIONS
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers import splitting
from passonce.readers.decisions.collector import NAME, Collector, Decision, check_count, checked_probability
from passonce.readers.reading import Parsed, moved

LABEL = rb"\d++(?::[-+.\deE]++){2}"  # after a number, one that touches the bar is a simple label's tag, such as a time
SIGN = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*+(?:shared[ \t|]|%b\||(?:\d++[ \t]++)*+%b[ \t])" % (LABEL, LABEL))
ROWS_AT_ONCE = 2**16

Line = tuple[int, list[bytes], bytes]  # its number, the words before its first bar, and the rest


def are_in(head: bytes) -> bool:
    return bool(SIGN.search(head))


def read(blocks: Iterable[bytes], found: Collector) -> Iterator[Parsed]:
    rows, reading = 0, found.reading
    has_actions = not reading.labelled and reading.fields is not None and reading.fields.spelling(NAME) is not None
    for lines in _groups(blocks, has_actions):
        try:
            if lines:
                is_alone = len(lines) == 1 and not _is_shared(lines[0])
                found.decisions.append((_of_line if is_alone else _of_paragraph)(lines, reading.labelled))
                rows += len(found.decisions[-1].rows) + len(found.decisions[-1].actions)
        except BadInput as error:
            found.refuse(error, lines[0][0])
        if not lines or rows > ROWS_AT_ONCE:
            yield found.take()
            rows = 0


def whole_decisions(texts: Iterable[bytes]) -> Iterator[bytes]:
    """From whole lines, texts that cut no decision. They end at a blank line, or between two lines of `--cb`."""
    held = b""
    for text in texts:
        held += text
        blank, last = splitting.BLANK_LINE.match(held), held.splitlines()[-2:]
        end = len(held) if len(last) == 2 and all(_is_action(_line(0, line)) for line in last) else 0
        yield held[: (end := end or (blank.end() if blank else 0))]
        if len(held := held[end:]) > limits.BODY_BYTES:
            raise TooLarge(f"{splitting.TOO_LONG}: is there an empty line after each decision?", 1)
    yield held


def _groups(blocks: Iterable[bytes], has_actions: bool) -> Iterator[list[Line]]:
    """Each decision's lines, and an empty list at the end of each block.

    For a model that `has_actions`, from `--cb`, lines with no label are not one decision's candidates.
    """
    held: list[Line] = []
    number = size = 0
    texts = splitting.whole_lines(blocks, "vw")
    while True:
        try:
            text = b"".join(next(texts))
        except StopIteration:
            break
        except BadInput as error:
            raise moved(error, number) from None
        for raw in (text if number else text.removeprefix(codecs.BOM_UTF8)).splitlines():
            line = _line(number := number + 1, raw)
            is_alone = (
                len(held) == 1 and not _is_shared(held[0]) and (has_actions or _is_action(held[0]) & _is_action(line))
            )
            if held and (is_alone or not raw.strip() or _is_shared(line)):
                yield held
                held, size = [], 0
            if raw.strip():
                held.append(line)
            if (size := size + len(raw)) > limits.BODY_BYTES or len(held) > limits.CANDIDATES + 1:
                most = f"{limits.CANDIDATES:,} candidates in {limits.BODY_BYTES >> 20} MB"
                raise TooLarge(f"a decision may have {most}: is there an empty line after each?", held[0][0])
        yield []
    yield from (held, [])


def _line(number: int, text: bytes) -> Line:
    """The last word is a tag, and is dropped, if it starts with an apostrophe, or touches the bar and is no label."""
    head, bar, rest = text.partition(b"|")
    words = head.split()
    if words and (words[-1][:1] == b"'" or head[-1:].strip() and b":" not in words[-1] and words != [b"shared"]):
        words.pop()
    return number, words, bar + rest


def _is_shared(line: Line) -> bool:
    return line[1][:1] == [b"shared"]


def _is_action(line: Line) -> bool:
    """Whether it has a label. A paragraph has only one, so two in a row are two decisions."""
    return any(b":" in word for word in line[1])


def _of_line(lines: list[Line], labelled: bool) -> Decision:
    """Beside its label it may list the other actions that were on offer. If not, all were."""
    ((number, words, _),) = lines
    actions = [_action(word.partition(b":")[0]) for word in words]
    is_listed = len(actions) > 1
    check_count(len(actions) if is_listed else max(actions, default=0))
    offered = actions if is_listed else range(1, max(actions, default=0) + 1)
    scope = ALL_OFFERED if is_listed else FIRST_ACTIONS
    decision = Decision(number, [_features(lines[0])], scope=scope, actions=offered)
    if not labelled:
        return decision
    place, probability, reward = _label([(place, number, word) for place, word in enumerate(words)])
    return decision._replace(choice=offered.index(actions[place]), probability=probability, reward=reward)


def _of_paragraph(lines: list[Line], labelled: bool) -> Decision:
    context, *candidates = lines if _is_shared(lines[0]) else [(lines[0][0], [], b"|"), *lines]
    if not candidates:
        raise BadInput("this shared line has no candidates: each is a line that follows it")
    rows, numbers = [_features(line) for line in (context, *candidates)], [line[0] for line in (context, *candidates)]
    if not labelled:
        return Decision(context[0], rows, lines=numbers)
    words = [(place, number, word) for place, (number, words, _) in enumerate(candidates) for word in words]
    return Decision(context[0], rows, *_label(words), lines=numbers)


def _features(line: Line) -> bytes:
    if not line[2]:
        raise BadInput("this line has no bar: its features come after one, as in 1:0:0.5 | sunny", line[0])
    return line[2]


def _action(word: bytes) -> int:
    if not (word.isdigit() and len(word) < 10 and int(word)):
        raise BadInput(f"an action is a whole number from 1, not {shown(word.decode(errors='replace'))}")
    return int(word)


def _label(words: list[tuple[int, int, bytes]]) -> tuple[int, float, float]:
    """The place, the probability and the reward of the one label among these words, each with its place and line."""
    labels = [each for each in words if b":" in each[2]]
    if len(labels) != 1:
        line = labels[1][1] if labels else None
        raise BadInput(f"a decision has one label, such as 1:-1:0.5, and this has {len(labels)}", line)
    ((place, line, word),) = labels
    try:
        cost, probability = map(float, word.split(b":")[1:])
        if not math.isfinite(cost):
            raise ValueError
        return place, checked_probability(probability), 0.0 - cost
    except BadInput as error:
        raise BadInput(error.detail, line) from None
    except ValueError:
        raise BadInput(
            f"a label is action:cost:probability, not {shown(word.decode(errors='replace'))}", line
        ) from None
