"""Slow, plain readers that say what the compiled ones must give. They share no code with them."""

import datetime
import math
import re
import unicodedata
from collections import Counter, defaultdict

DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
HEXADECIMAL = re.compile(r"[-+]?0[xX][0-9a-fA-F]+")
STARTS_LIKE_A_NUMBER = re.compile(r"[-+]?(?:\.?[0-9]|inf|nan)", re.IGNORECASE | re.ASCII)
CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)?"
KINDS = ("number", "number", "category", "word")


class Refused(Exception):
    pass


def rows_of(batch):
    """A batch as the twins give it: (line, label, weight, features), each feature as (kind, name, value)."""
    x, names = batch.x, batch.x.names.as_dict()
    keys, values = x.keys.tolist(), [None if math.isnan(value) else value for value in x.values.tolist()]
    features = [(KINDS[key >> 61], names[key] if key >> 61 else str(key), value) for key, value in zip(keys, values)]
    return [
        (int(batch.lines[row]), batch.y[row], float(batch.weights[row]), _in_order(features[start:stop]))
        for row, (start, stop) in enumerate(zip(x.indptr, x.indptr[1:]))
    ]


def _in_order(features):
    """Words are compared to 12 digits, for their squares may be summed in any order."""
    rounded = [(kind, name, round(value, 12) if kind == "word" else value) for kind, name, value in features]
    return sorted(rounded, key=lambda feature: (*feature[:2], feature[2] is None, feature[2]))


def _summed(features):
    """From (kind, path, value), where a path is a tuple of (mark, name). A name is shown without its first . or :"""
    groups = defaultdict(list)
    for kind, path, value in features:
        groups[kind, path].append(value)
    summed = []
    for (kind, path), values in groups.items():
        present = sorted(value for value in values if value is not None)
        total = None
        for value in present:
            total = value if total is None else total + value
            _require(math.isfinite(total))
        name = re.sub("^[.:]", "", "".join(mark + name for mark, name in path))
        summed.append((kind, name.encode(errors="surrogatepass")[:128].decode(errors="ignore"), total))
    return _in_order(summed)


def _require(condition):
    if not condition:
        raise Refused


# JSON


def json_features(x):
    return _summed(_walk(x, ()))


def _walk(value, path, listed=False):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _walk(inner, (*path, (".", _tidy(name))))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            if item is None:
                yield "number", (*path, (".", str(place))), None
            elif not isinstance(item, str):
                yield from _walk(item, (*path, (".", str(place))), True)
            elif _tidy(item):
                yield "category", (*path, ("=", _tidy(item))), 1.0
    elif isinstance(value, str) and re.fullmatch("0|[1-9][0-9]*", _tidy(value)):
        yield from _walk(int(_tidy(value)), path)
    elif isinstance(value, str):
        yield from _moment(re.sub(r"-(\d)\b", r"-0\1", _tidy(value)), path) or _string(_tidy(value), path)
    elif value is not None:
        yield "number", path or ((".", "0"),), float(value)
        if type(value) is int and abs(value) >= 2**53 and not listed:  # it may be an id
            yield "category", (*path, ("=", str(value))), 1.0


def _tidy(text):
    return unicodedata.normalize("NFKC", text).strip()


def _string(text, path):
    """For scripts with spaces between their words, and with no combining marks."""
    spaced, long = any(character.isspace() for character in text), len(text) > 32
    if text and not (spaced and long):
        yield "category", (*path, ("=", text)), 1.0
    if spaced or text and not path:
        weights = {word: 1 + math.log(count) for word, count in Counter(re.findall(r"\w+", text.lower())).items()}
        yield from (
            ("word", (*path, (":", w)), weight / math.hypot(*weights.values())) for w, weight in weights.items()
        )
        if long:
            yield "number", (*path, ("@", "words")), math.log(1 + len(weights))


def _moment(text, path):
    dated = re.fullmatch(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:[T ]{CLOCK})?", text)
    try:
        _require(dated or re.fullmatch(CLOCK, text))
        moment = datetime.datetime.fromisoformat(text if dated else f"2000-01-01T{text}")
    except (Refused, ValueError):
        return []
    seconds = 3600 * moment.hour + 60 * moment.minute + moment.second + moment.microsecond / 10**6
    offset = moment.utcoffset().total_seconds() if moment.tzinfo else 0
    days = (moment.date() - datetime.date(2000, 1, 1)).days
    hour = [f"hour={moment.hour}"]
    if dated:
        name, number = "years", (days * 86_400 - offset + seconds) / (365.2425 * 86_400)
        seasons = [f"month={moment.month}", f"weekday={moment.isoweekday()}", *(hour if seconds else [])]
    else:
        name, number, seasons = "hours", seconds / 3600, hour
    return [("number", (*path, ("@", name)), number), *(("category", (*path, ("@", s)), 1.0) for s in seasons)]


# LIBSVM and Vowpal Wabbit


def read_lines(data, format):
    """The sound rows, and the numbers of the lines that are refused."""
    rows, refused = [], []
    for number, raw in enumerate(data.splitlines(), 1):
        line = raw.decode(errors="surrogateescape").removeprefix("\ufeff").lstrip(" \t")
        if line := line.partition("#")[0] if format == "libsvm" else line:
            try:
                rows.append((number, *(_libsvm if format == "libsvm" else _vw)(line)))
            except Refused:
                refused.append(number)
    return rows, refused


def _words(text):
    return re.findall(r"[^ \t]+", text)


def _number(word, hexadecimal=False):
    if hexadecimal and HEXADECIMAL.fullmatch(word):
        return float(int(word, 16))
    _require(DECIMAL.fullmatch(word) and math.isfinite(float(word)))
    return float(word)


def _label(word, hexadecimal=False):
    if re.fullmatch("-?[0-9]+(,-?[0-9]+)+", word):
        return [int(item) if len(item) < 50 and abs(int(item)) < 1e40 else "" for item in word.split(",")]
    number = _number(word, hexadecimal)
    return int(word) if re.fullmatch("-?[0-9]+", word) and 2**53 <= abs(number) < 1e40 else number


def _name(word):
    _require(not re.search("[\udc80-\udcff]", word))
    return word


def _libsvm(line):
    words = _words(line)
    label = None if ":" in words[0] else _label(words.pop(0))
    if words and re.fullmatch("qid:[0-9]+", words[0]):
        del words[0]
    pairs = [word.partition(":") for word in words]
    _require(all(re.fullmatch("[0-9]+", index) for index, _, _ in pairs))
    return label, 1.0, _summed(("number", ((".", str(int(index))),), _number(value)) for index, _, value in pairs)


def _vw(line):
    head, *sections = line.split("|")
    words = _words(head)
    _require(sections and "\t" not in head)
    if words and (words[-1].startswith("'") or not head.endswith(" ")):
        tag = words.pop()
        _require(words or not (DECIMAL.fullmatch(tag) or HEXADECIMAL.fullmatch(tag)))
    numbers = [_number(word, True) if n else _label(word, True) for n, word in enumerate(words)]
    label, weight, base, *more = numbers + [None, 1.0, 0.0][len(numbers) :]
    _require(weight >= 0 and base == 0 and not more)
    return (
        words and _label(words[0], True) or label,
        weight,
        _summed(feature for section in sections for feature in _vw_section(section)),
    )


def _vw_section(section):
    found = re.match(r"([^ \t:]*)(?::[ \t]*([^ \t]*))?", section)
    space, scale = found.groups()
    _require(space or scale is None)
    path, scale, unnamed = ((".", _name(space)),) if space else (), 1.0 if scale is None else _number(scale, True), 0
    for name, colon, value in re.findall(r"(?=[^ \t])([^ \t:]*)(?:(:)[ \t]*([^ \t]*))?", section[found.end() :]):
        if re.fullmatch("[0-9]+", name):
            name = str(int(name))
        if name and value and not STARTS_LIKE_A_NUMBER.match(value):
            yield "category", (*path, (".", _name(name)), ("=", _name(value))), 1.0
        else:
            yield "number", (*path, (".", _name(name) or str(unnamed))), scale * (_number(value, True) if colon else 1)
            unnamed += not name
