"""Excel's workbooks, and what people leave in a table besides its examples."""

import datetime
import io

import openpyxl
import pytest

from passonce import BadInput
from tests.tables.reading import kinds, meaning, parse, read, rows_of

TABLE = "town,km,y\nLyon,12,3\nNice,30,4\nMetz,8,2\n"
EXAMPLES = [
    {"x": {"town": town, "km": km}, "y": y} for town, km, y in (("Lyon", 12, 3), ("Nice", 30, 4), ("Metz", 8, 2))
]


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_with_a_title_a_margin_and_cells_of_every_type():
    day = datetime.datetime(2024, 3, 31, 14, 30)
    rows = [["Orders"], [], [None, "n", "at", "Late"], [None, 1.234, day, True], [], [None, "12%", "#N/A", False]]
    parsed = parse(workbook(rows, [["notes"]]), "xlsx", label="late", decimal="comma")
    assert rows_of(parsed.batch) == meaning(
        {"x": {"n": 1.234, "at": str(day)}, "y": True}, {"x": {"n": 0.12}, "y": False}
    )
    assert (parsed.batch.lines.tolist(), [notice.kind for notice in parsed.batch.notices]) == ([4, 6], ["sheets"])


@pytest.mark.parametrize("data", [b"", TABLE.encode(), workbook([["y"], [1]])[:-99]], ids=range(3))
def test_what_is_no_workbook_is_refused(data):
    with pytest.raises(BadInput, match="cannot be read as a workbook"):
        parse(data, "xlsx")


def test_date_serials_are_named():
    (notice,) = parse(workbook([["Order date", "y"], [45382, 1], [45390.5, 0]]), "xlsx").batch.notices
    assert "'Order date' looks like Excel's date serials" in notice.detail
    assert kinds("order,y\n45382,1\n") == kinds("day,y\n3,1\n") == []


@pytest.mark.parametrize("first", ["y", '"y"'])
def test_the_header_of_a_second_file_from_excel_is_skipped(first):
    file = f"{first},town\r\nlate,Lyon\r\n".encode("utf-8-sig")
    assert read(file * 2) == meaning(*[{"x": {"town": "Lyon"}, "y": "late"}] * 2)


@pytest.mark.parametrize(
    ("table", "line", "name"),
    [
        (TABLE + "Total,50,\n", 5, "row of totals"),
        (TABLE + "TOTAL:,50,9\n", 5, "row of totals"),
        (TABLE.replace("Nice", "Subtotal,12,\nNice"), 3, "row of totals"),
        (TABLE.replace("Lyon", ",km,\nLyon"), 2, "row of units"),
        (TABLE.replace("Lyon", "name,(km),days\nLyon"), 2, "row of units"),
        (f"```csv\n{TABLE}```\n", 6, "Markdown fence"),
    ],
)
def test_a_row_that_is_no_example_is_named_for_what_it_is(table, line, name):
    cells = [row.split(",") for row in table.splitlines()]
    for data, format in ((table, "csv"), (workbook(cells), "xlsx")):
        with pytest.raises(BadInput, match=f"line {line}: .*{name}"):
            parse(data, format)
        assert read(data, format, on_error="skip") == meaning(*EXAMPLES)


def test_a_table_in_markdown_is_read_and_a_fence_around_json_is_named():
    rows = [f"| {row.replace(',', ' | ')} |\n" for row in TABLE.splitlines()]
    assert read("".join([rows[0], "|---|--:|---|\n".replace("--:", "---:"), *rows[1:]])) == meaning(*EXAMPLES)
    with pytest.raises(BadInput, match="line 1: .*Markdown fence"):
        parse('```json\n{"x": 1, "y": 1}\n```', "json")
