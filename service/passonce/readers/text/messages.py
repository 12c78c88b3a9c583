"""The words for each fault that a compiled reader finds."""

import re
from typing import Any

from passonce import limits
from passonce.errors import BadInput, TooLarge, shown
from passonce_kernels.parsing import faults
from passonce_kernels.parsing.state import LIST_BYTES

EXAMPLE = 'an example looks like {{"x": {{"age": 30}}, "y": 1}}'
REASONS = {
    faults.TOO_MANY: f"an example may have at most {limits.ROW_FEATURES:,} features, counting repeats",
    faults.TOO_LONG: f"a name or a string is longer than {limits.BODY_BYTES >> 20} MB",
    faults.NOT_UTF8: "the text is not UTF-8 at {rest}; save it as UTF-8",
    faults.INFINITE: "{word} is too large for a 64-bit float",
    faults.INFINITE_SUM: "the repeats of a feature add up to more than a 64-bit float holds",
    faults.BAD_WEIGHT: "a weight must be a finite number, 0 or more, not {word}",
    faults.TOO_DEEP: f"lists and objects may be nested at most {limits.NESTING} deep",
    faults.CUT_OFF: "the JSON is cut off: a quote or a closing bracket is missing",
    faults.NO_VALUE: "this is not JSON: expected a value at {rest}",
    faults.NO_NAME: "this is not JSON: expected a name in double quotes at {rest}",
    faults.NO_COLON: "this is not JSON: expected a colon at {rest}",
    faults.NO_COMMA: "this is not JSON: expected a comma or a closing bracket at {rest}",
    faults.BAD_ESCAPE: "this is not JSON: there is no escape {rest}; a backslash is written twice",
    faults.RAW_CONTROL: r"this is not JSON: a string is not closed, or holds a line break or tab not written \n or \t",
    faults.OPEN_ARRAY: "the JSON is cut off: the array's closing bracket is missing",
    faults.NO_OBJECT: f"expected an object at {{rest}}; {EXAMPLE}",
    faults.UNKNOWN_KEY: 'unknown key {word}: an example has "x", "y", "weight" and "id". Put the features under "x", '
    'as in {{"x": {{"age": 30}}}}, or for flat records name the label\'s field with label=',
    faults.REPEATED_KEY: "the key {word} appears twice",
    faults.NO_X: f'there is no "x"; {EXAMPLE}',
    faults.BAD_LABEL: f"a label must be a finite number, a boolean or a valid string of at most {limits.LABEL_CHARS} "
    "characters, not {word}",
    faults.BAD_LIST: f"a list of labels holds only strings and whole numbers, in at most {LIST_BYTES >> 10} KB",
    faults.BAD_ID: f"an id is a whole number or a valid string of up to {limits.ID_CHARS} characters, not {{word}}",
    faults.TEXT_LABEL: "the label {word} is not a finite number, nor a list like 3,17; for text, use JSON or CSV",
    faults.NO_PAIR: "expected index:value, such as 17:0.5, not {word}; for named features, use format=vw",
    faults.NO_BAR: "there is no | before the features; a line looks like: 1 | price:0.5 red",
    faults.LABEL_AT_BAR: "{word} touches the bar, which makes it a tag and leaves no label; put a space before the |",
    faults.BAD_HEAD: "cannot read {word}: before the bar come a label, a weight and a 'tag, with spaces between them",
    faults.HAS_BASE: "a base prediction, the third number before the bar, is not supported: {word}",
    faults.BAD_SCALE: "expected namespace:number, with a finite number, not {word}",
    faults.BAD_FEATURE: "cannot read the feature {word}: after the colon comes a finite number, or text that does not "
    "start like one. Write other text with no colon, as name=text",
    faults.MISSING_LABEL: "the label {word} means a missing value; if it is a class, name its column in category=",
}
IN_TABLES = {
    faults.NOT_UTF8: "these bytes are not in the encoding that the file starts in: save it as UTF-8",
    faults.INFINITE: "{word} is not a finite number; leave the cell empty if it is missing",
}
PAST_A_LIMIT = (faults.TOO_MANY, faults.TOO_LONG, faults.TOO_DEEP)
JSON_WORD, LINE_WORD = re.compile(r'"((?:[^"\\]|\\.)*)|(.[^\s,}\]]*)|'), re.compile(r"([^\s|]*)")
UNFINISHED = re.compile(r"\\(u[0-9a-fA-F]{0,3})?|-|-?[0-9]+\.|t(ru?)?|f(a(ls?)?)?|n(ul?)?")
CONTEXT = 100  # bytes quoted, at most


def in_text(record: Any, data: bytes | memoryview, format: str) -> BadInput:
    """The fault that a kernel has just reported."""
    fault, at, position = int(record["fault"]), int(record["fault_at"]), int(record["position"])
    rest = re.split(r"[\r\n]", bytes(data[at : at + CONTEXT]).decode(errors="replace"))[0]
    if fault in (faults.NO_VALUE, faults.BAD_ESCAPE) and at + len(rest) == len(data) and UNFINISHED.fullmatch(rest):
        fault = faults.CUT_OFF
    found = (JSON_WORD if "json" in format else LINE_WORD).match(rest)
    word = found[found.lastindex or 0] if found else rest
    detail = REASONS[fault].format(word=shown(word), rest=shown(rest, 40)) + _hint(fault, rest, format)
    if b"\0" in bytes(data[:4]):
        detail = "this is not UTF-8 text: it holds zero bytes, as UTF-16 does; save it as UTF-8"
    elif position and fault != faults.OPEN_ARRAY:
        detail = f"at example {position} of the array: {detail}"
    return (TooLarge if fault in PAST_A_LIMIT else BadInput)(detail, int(record["fault_line"]))


def in_table(record: Any, column: str, cell: str) -> BadInput:
    fault = int(record["fault"])
    detail = (REASONS | IN_TABLES)[fault].format(word=shown(cell), rest=shown(cell, 40))
    place = f"in the column {shown(column)}, " * (fault in IN_TABLES)
    return (TooLarge if fault in PAST_A_LIMIT else BadInput)(place + detail, int(record["fault_line"]))


def _hint(fault: int, rest: str, format: str) -> str:
    if rest.startswith(("```", "~~~")):
        return ". This line is a Markdown fence: remove it"
    if fault == faults.NO_VALUE and re.match(r"-?(nan|inf)", rest, re.IGNORECASE):
        return "; numbers must be finite, and a missing one is null"
    if fault in (faults.NO_VALUE, faults.NO_NAME) and rest.startswith(("]", "}")):
        return "; is there a comma too many?"
    if format == "ndjson" and (fault == faults.CUT_OFF or fault == faults.NO_OBJECT and rest.startswith("[")):
        return ". JSON Lines has one example a line; for an array or indented JSON, use format=json"
    if format == "json" and (fault == faults.NO_OBJECT or fault == faults.NO_VALUE) and rest[:1] not in '[]{}",':
        return ". If this is another format, such as CSV or CoNLL, name it with format="
    if format == "libsvm" and "|" in rest:
        return ". This looks like Vowpal Wabbit text: use format=vw"
    return ""
