"""Ordinary ways to save one table all give its examples; a broken one is refused by line."""

import io
import random

import pytest

from passonce import BadInput, Model, readers
from passonce.data.batch import Batch
from passonce.readers import splitting
from passonce.readers.tables import delimited
from tests.tables.reading import kinds, meaning, parse, read, rows_of

PEOPLE = [(34, 12.5, "Köln", "yes"), (51, 88.25, "Le Puy", "no"), (29, 7.75, "nanjing", "no"), (62, 0.5, "Köln", "yes")]
NAMED = [{"x": {"age": age, "pay": pay, "town": town}, "y": y} for age, pay, town, y in PEOPLE]
NUMBERED = [{"x": {"0": age, "1": pay, "2": town}, "y": y} for age, pay, town, y in PEOPLE]
HEADER, BODY = "age,pay,town,bought\n", "".join(",".join(map(str, person)) + "\n" for person in PEOPLE)
CSV = HEADER + BODY
SPELLINGS = {
    "plain": lambda text: text,
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last break": str.rstrip,
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n") + ",,,\n",
    "a comma at each end": lambda text: text.replace("\n", ",\n"),
}
HEADED = {
    "a title": "Customers, March\n\n" + CSV,
    "a title that is the label": "Bought\n" + CSV,
    "a separator line": "sep=;\n" + CSV.replace(",", ";"),
    "another case": CSV.replace("bought", "BOUGHT"),
    "an empty column": CSV.replace(",", ",,"),
    "two files joined": HEADER + BODY.replace("no\n", "no\n" + HEADER, 1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("label", ["bought", "4", "last"])
def test_a_table_with_a_header(spelling, label):
    assert read(SPELLINGS[spelling](CSV), label=label) == meaning(*NAMED)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_with_no_header_whole_and_a_row_at_a_time(spelling):
    spell = SPELLINGS[spelling]
    assert read(spell(BODY), label="last") == meaning(*NUMBERED)
    assert [read(spell(line), label="last")[0] for line in BODY.splitlines(True)] == meaning(*NUMBERED)


@pytest.mark.parametrize("case", HEADED)
def test_the_header_is_the_first_row_that_names_the_label(case):
    assert read(HEADED[case], label="bought") == meaning(*NAMED)


def test_quoted_cells_and_the_lines_that_rows_begin_on():
    parsed = parse('note,y\n"a, ""b""\nc",1\n\nd,0\n')
    assert rows_of(parsed.batch) == meaning({"x": {"note": 'a, "b"\nc'}, "y": 1}, {"x": {"note": "d"}, "y": 0})
    assert parsed.batch.lines.tolist() == [2, 5]


def test_a_label_and_a_text_with_stray_quotes():
    texts = ['"no end', 'said "hi"; left, again', 'no start"', None, "12 monkeys"]
    table = "".join(f"ham\t{text or ''}\n" for text in texts)
    assert read(table, "tsv", label="1") == meaning(*({"x": text or {}, "y": "ham"} for text in texts))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2\n", "cut short"),
        ("1,2,a,b,yes\n", "put quotes"),
        ('1,2,"open,yes\n', "never closed"),
        ("1,inf,a,yes\n", "'pay', 'inf' is not a finite"),
        ("1,1e999,a,yes\n", "not a finite"),
    ],
)
def test_a_bad_row_is_refused_or_alone_skipped(row, cause):
    table = CSV.replace("51,", row + "51,")
    with pytest.raises(BadInput, match=f"line 3: .*{cause}"):
        parse(table, label="bought")
    parsed = parse(table, label="bought", on_error="skip")
    assert (rows_of(parsed.batch), parsed.skipped, parsed.reasons[0].line) == (meaning(*NAMED), 1, 3)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (CSV, {"label": "sold"}, "no column 'sold'.*'bought'"),
        (CSV, {"label": "bought", "ignore": "nope"}, "no column 'nope' for ignore="),
        (BODY, {"label": "bought"}, "no header"),
        (BODY, {"label": "9"}, "from 1 to 4"),
        ("y,a,y\n1,2,3\n", {}, "2 columns are called 'y'"),
        ("ham,see you; bye\n", {"label": "1"}, "delimiter="),
        (b"PK\x03\x04\x14\0\0\0", {}, "not text"),
    ],
)
def test_a_table_that_cannot_be_read(table, options, cause):
    with pytest.raises(BadInput, match=cause):
        parse(table, **options)


def test_roles():
    table = "id,zip,note,n,y\n7,12.0,hi,2.5,a\n8,NA,,0,b\n"
    got = read(table, ignore="ID", category="zip", text="3", weight="n")
    first, second = {"x": {"zip": "12", "note": "hi"}, "y": "a", "weight": 2.5}, {"x": {"zip": "NA"}, "y": "b"}
    assert got == meaning(first, second | {"weight": 0}, text="note", category="zip")


def test_a_column_called_y_is_a_feature_when_another_was_the_label():
    assert read("x,y\n1,2\n", labelled=False) == meaning({"x": {"x": 1, "y": 2}}, labelled=False)


@pytest.mark.parametrize("table", ["yes,3,red\n", ",3,red\n", "3,red\n"])
def test_a_table_to_predict_may_lack_the_label(table):
    spec = parse("no,4,blue\n", label="1").spec_keys
    assert read(table, labelled=False, spec=spec) == meaning({"x": {"0": 3, "1": "red"}}, labelled=False)


def test_a_row_of_words_above_numbers_is_no_header_if_its_label_comes_again():
    assert len(read("unknown,yes\n3,no\n4,yes\n", label="2")) == 3


@pytest.mark.parametrize(
    ("table", "label", "kind"),
    [
        ("mood,review\n" + "good,fine\nbad,poor\n" * 20, "1", "header"),
        ("Report,\ngood,fine\nbad,poor\n", "1", "header"),
        ("a,a,y\n1,2,3\n", "y", "columns"),
        (",a,y\n0,2,3\n", "y", "columns"),
        ("a,y\nx,p\nz,q\nTotal,p\n", "y", "rows"),
        ("order date,y\n45382,1\n45383,0\n", "y", "dates"),
        (CSV.encode("cp1252"), "bought", "encoding"),
    ],
)
def test_a_doubt_is_a_warning(table, label, kind):
    assert kinds(table, label=label) == [kind]


def test_a_stream_of_blocks_is_the_whole(monkeypatch):
    table = HEADER + BODY * 50
    whole = parse(table, label="bought").batch
    monkeypatch.setattr(delimited, "BLOCK", 20)
    monkeypatch.setattr(splitting, "HEAD_BYTES", 100)
    reading = Model().reading({"format": "csv", "label": "bought"})
    parts = [part.batch for part in readers.stream(io.BytesIO(table.encode()), reading)]
    assert len(parts) > 10
    assert (rows_of(Batch.join(parts)), Batch.join(parts).lines.tolist()) == (rows_of(whole), whole.lines.tolist())
    with pytest.raises(BadInput, match="line 202: .*encoding"):
        list(readers.stream(io.BytesIO(table.encode() + b"1,2,K\xf6ln,no\n"), reading))


def test_any_bytes_give_a_batch_or_a_clean_error():
    draw, outcomes = random.Random(0), set()
    pieces = [*(bytes([byte]) for byte in b',,;\t|\n\n\r"" \0\xff%\\-.e01y'), b"1,5", b"1/2/24", b"NA", b"\xff\xfe"]
    for _ in range(1500):
        data = bytearray(draw.choice([CSV, BODY, "", "", ""]).encode())
        for _ in range(draw.randrange(14)):
            at = draw.randint(0, len(data))
            data[at : at + draw.randrange(2)] = draw.choice(pieces)
        label = draw.choice([{}, {"label": "bought"}, {"label": "1"}, {"label": "last"}, {"label": "-3"}])
        options = {"on_error": draw.choice(["fail", "skip"]), "labelled": draw.random() < 0.8, **label}
        try:
            outcomes.add(bool(parse(bytes(data), draw.choice(["csv", "tsv"]), **options).batch))
        except BadInput:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}
