"""What a cell means, and that other rows never change it."""

import random

import pytest

from passonce import BadInput
from tests.tables.reading import kinds, meaning, read

NUMBERS = {"12": 12, "+1.5": 1.5, ".5": 0.5, "5.": 5, "1e-3": 0.001, "1E5": 1e5, "1,5": 1.5, "0,125": 0.125}
GROUPED = {"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234": 1234, "1'234": 1234, "1,234,567": 1234567, "1,23,456": 123456}
DRESSED = {"$5": 5, "-$5.50": -5.5, "5 €": 5, "12%": 0.12, "(3.50)": -3.5, "3.5-": -3.5, "−2": -2, "３９": 39}
FLAGS = {"TRUE": True, "false": False} | dict.fromkeys(["", "NA", "N/A", "?", "null", "NaN", "#N/A"])
CODES = {code: code for code in ["007", "1.2.10", "10.0.0.1", "4217e093", "nanjing", "None", "12-3", "2024-02-30"]}
DAYS = dict.fromkeys(
    ["2024-03-31", "2024/3/31", "31.03.2024", "31/3/24", "3/31/2024", "31-Mar-24", "Sun, 31 March 2024"], "2024-03-31"
)
TIMES = {
    "March 31st, 2024 2:30 PM": "2024-03-31T14:30",
    "2024-03-31 00:15:07.5+02:00": "2024-03-31T00:15:07.5+02:00",
    "2024-03-31T14:30:00Z": "2024-03-31T14:30:00Z",
    "12:05 am": "00:05",
}
CELLS = NUMBERS | GROUPED | DRESSED | FLAGS | CODES | DAYS | TIMES


def table(*cells, delimiter=","):
    return f"a{delimiter}y\n" + "".join(f'"{cell}"{delimiter}1\n' for cell in cells)


def values(*meant):
    return meaning(*({"x": {"a": value}, "y": 1} for value in meant))


@pytest.mark.parametrize("cell", CELLS)
def test_a_cell_alone(cell):
    assert read(table(cell)) == values(CELLS[cell])


def test_cells_among_any_others():
    draw = random.Random(0)
    for _ in range(200):
        cells = draw.choices(list(draw.choice([CELLS, NUMBERS, NUMBERS | CODES])), k=3)
        assert read(table(*cells)) == values(*map(CELLS.get, cells))


def test_floats_are_read_as_python_reads_them():
    draw = random.Random(0)
    numbers = [draw.gauss(0, 1) * 10.0 ** draw.randint(-300, 300) for _ in range(300)]
    assert read(table(*numbers)) == read(table(*numbers), decimal="point") == values(*numbers)


@pytest.mark.parametrize(
    ("cell", "delimiter", "usual", "option", "other"),
    [
        ("1,234", ",", 1234, {"decimal": "comma"}, 1.234),
        ("1,234", ";", 1.234, {"decimal": "point"}, 1234),
        ("1.234", ";", 1.234, {"decimal": "comma"}, 1234),
        ("01/02/2024", ",", "2024-01-02", {"date_order": "dmy"}, "2024-02-01"),
        ("01.02.2024", ",", "2024-02-01", {"date_order": "mdy"}, "2024-01-02"),
    ],
)
def test_a_cell_with_two_readings_is_reported_until_settled(cell, delimiter, usual, option, other):
    data = table(cell, delimiter=delimiter)
    assert (read(data), kinds(data)) == (values(usual), ["numbers" if "decimal" in option else "dates"])
    assert (read(data, **option), kinds(data, **option)) == (values(other), [])


@pytest.mark.parametrize(
    ("doubtful", "telling", "advice"),
    [("01/02/2024", "13/02/2024", "date_order=dmy"), ("1.234", "2,5", "decimal=comma"), ("1,234", "2,5", "=comma")],
)
def test_a_guess_that_another_row_belies_is_refused(doubtful, telling, advice):
    for cells in ([doubtful, telling], [telling, doubtful]):
        with pytest.raises(BadInput, match=f"line {2 + cells.index(doubtful)}: .*{advice} if all do"):
            read(table(*cells), on_error="skip")


def test_a_guess_that_another_row_bears_out_needs_no_warning():
    assert kinds(table("01/02/2024", "01/13/2024")) == kinds(table("1,234", "1,234.5")) == []


def test_cells_at_odds_with_an_option():
    assert kinds(table("1.500", "1.5"), decimal="comma") == ["numbers"]
    with pytest.raises(BadInput, match="line 2: .*no date with date_order=mdy"):
        read(table("13/02/2024"), date_order="mdy")


@pytest.mark.parametrize("cell", CELLS)
def test_a_string_in_json_is_read_as_a_cell_is(cell):
    assert values(cell) == values(f" {cell}\t") == values(CELLS[cell])
