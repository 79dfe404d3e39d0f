import io
import random
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH

COLUMNS = {"code": "varchar", "sold_on": "date", "amount": "decimal(10,3)", "paid": "boolean"}
HEADER = ["Code", "Sold on", "Amount", "Paid?"]
CELLS = [["007", date(2025, 1, 31), 1.234, True], ["8", date(2025, 2, 3), 0.1 + 0.2, False]]
ROWS = [("007", date(2025, 1, 31), Decimal("1.234"), True), ("8", date(2025, 2, 3), Decimal("0.3"), False)]


def workbook(*rows, edit=None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if edit:
        edit(book)
    book.save(out)
    return out.getvalue()


def in_1904(book):
    book.epoch = MAC_EPOCH


def padded_code(book):
    book.active["A2"].number_format = "000"


SAVED_AS = {
    "clean": workbook(HEADER, *CELLS),
    "1904 dates": workbook(HEADER, *CELLS, edit=in_1904),
    "titles, total and note": workbook(
        ["Sales"],
        [],
        *([None, *row] for row in [HEADER, CELLS[0], [], CELLS[1], ["Total", None, 1.534]]),
        [],
        ["Checked on Monday"],
    ),
    "behind a cover sheet": workbook(
        HEADER, *CELLS, edit=lambda book: book.create_sheet("Cover", 0).append(["Read me"])
    ),
    "typed as text": workbook(HEADER, [" 007 ", "31/01/2025", 1.234, "Yes"], [8, "3 Feb 2025", "0,3", "n"]),
    "bare serials": workbook(HEADER, [7, 45688, 1.234, 1], [8, 45691, 0.3, 0], edit=padded_code),
    "bare 1904 serials": workbook(HEADER, ["007", 44226, 1.234, 1], [8, 44229, 0.3, 0], edit=in_1904),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_workbook_as_people_keep_it_gives_the_clean_rows(wh, variant):
    assert wh.read("a.xlsx", SAVED_AS[variant], COLUMNS) == ROWS
    assert wh.rejects() == []


def test_a_cell_merged_downward_holds_for_each_of_its_rows(wh):
    content = workbook(HEADER, *CELLS, edit=lambda book: book.active.merge_cells("A2:A3"))
    assert [row[0] for row in wh.read("a.xlsx", content, COLUMNS)] == ["007", "007"]


def test_a_merged_amount_is_not_counted_twice_and_a_year_is_not_a_day(wh):
    content = workbook(HEADER, *CELLS, ["9", 2024, 1], edit=lambda book: book.active.merge_cells("C2:C3"))
    assert wh.read("a.xlsx", content, COLUMNS) == ROWS[:1]
    assert wh.rejects("line, column_name") == [(3, "amount"), (4, "sold_on")]


def test_cells_that_would_read_as_blank_or_rounded_are_rejected(wh):
    odd = [
        ["a", None, "#DIV/0!"],
        ["b", None, "=1+1"],
        [4111111111111110, None, 1],
        ["c", datetime(2025, 1, 1, 9), 1],
    ]
    assert wh.read("a.xlsx", workbook(HEADER, *odd, *CELLS), COLUMNS) == ROWS
    assert [(line, reason.split(":")[0]) for line, reason in wh.rejects("line, reason")] == [
        (2, "the cell holds the error #DIV/0!"),
        (3, "a formula that was never calculated"),
        (4, "a number of over 15 digits, of which a spreadsheet loses the rest"),
        (5, "does not fit date"),
    ]


def test_two_sheets_with_the_table_need_a_choice(wh):
    content = workbook(HEADER, *CELLS, edit=lambda book: book.copy_worksheet(book.active).delete_rows(3))
    assert "Sheet or Sheet Copy. Choose with `sheet:`" in wh.read("a.xlsx", content, COLUMNS, status=1)
    assert wh.read("b.xlsx", content, COLUMNS, sheet="sheet copy") == ROWS[:1]


def test_a_damaged_workbook_gives_its_rows_or_a_message(wh):
    rng, clean = random.Random(1), SAVED_AS["clean"]
    for number in range(20):
        at = rng.randrange(len(clean))
        wh.write(
            f"data/{number}.xlsx", clean[:at] if number % 4 == 0 else clean[:at] + rng.randbytes(3) + clean[at + 3 :]
        )
        wh.declare(f"t{number}", COLUMNS, capture="append", from_=f"{number}.xlsx")
        result = wh.run("extract", f"files.t{number}", status=None)
        assert wh.log(f"files.t{number}", ", ".join(COLUMNS)) == ([] if result.status else ROWS)


@pytest.fixture
def read(wh, public_data):
    return lambda name, columns, **settings: wh.read(
        name, (public_data / "spreadsheets" / name).read_bytes(), columns, **settings
    )


@pytest.mark.parametrize(("sheet", "born"), [("arts", date(1947, 1, 8)), ("other", date(1928, 7, 23))])
def test_deaths_has_ten_rows_between_its_notes(read, sheet, born):
    rows = read(
        "deaths.xlsx",
        {"name": "varchar", "profession": "varchar", "age": "integer", "has_kids": "boolean", "date_of_birth": "date"},
        sheet=sheet,
    )
    assert (len(rows), rows[0][-1]) == (10, born)


def test_dirty_data_has_dates_stored_two_ways_and_a_repeated_heading(read):
    columns = {
        "first_name": "varchar",
        "hire_date": "date",
        "full_time": "boolean",
        "second": ("varchar", {"from": "Certification_2"}),
    }
    rows = read("dirty_data.xlsx", columns)
    assert (len(rows), rows[0][1:], rows[1][1]) == (12, (date(2008, 8, 30), True, "Theater"), date(2019, 1, 14))


def test_the_day_that_1900_did_not_have_is_rejected(read):
    columns = {"dttm": "timestamp", "dttm_string": "varchar", "expect_success": "boolean"}
    rows = read("dates-leap-year-1900-xlsx.xlsx", columns, sheet="for_testing")
    assert len(rows) == 6
    assert all(str(moment) == text and expected for moment, text, expected in rows)


def test_type_me_is_in_the_1904_system(read):
    rows = read("type-me.xlsx", {"maybe_a_datetime": "timestamp", "explanation": "varchar"})
    assert [str(moment) for moment, _ in rows] == [
        "None",
        "2016-05-23 00:00:00",
        "2016-04-28 11:30:00",
        "2012-01-02 00:00:00",
    ]


def rewritten(content, changes):
    with zipfile.ZipFile(io.BytesIO(content)) as given, zipfile.ZipFile(out := io.BytesIO(), "w") as changed:
        for name in given.namelist():
            text = given.read(name).decode()
            for old, new in changes.items():
                text = text.replace(old, new)
            changed.writestr(name, text)
    return out.getvalue()


def as_xls(*rows, edit=None):
    book, out = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    for line, row in enumerate(rows):
        for index, value in enumerate(row):
            sheet.write(
                line, index, value, xlwt.easyxf(num_format_str="d/m/yy" if isinstance(value, date) else "General")
            )
    if edit:
        edit(sheet)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    "changes",
    [
        {
            "schemas.openxmlformats.org/spreadsheetml/2006/main": "purl.oclc.org/ooxml/spreadsheetml/main",
            "schemas.openxmlformats.org/officeDocument/2006/relationships": "purl.oclc.org/ooxml/officeDocument/relationships",
            "<workbook ": '<workbook conformance="strict" ',
        },
        {'<family val="2"': '<family val="34"'},
        {"<fill><patternFill": '<fill/><fill><patternFill bad="1"'},
        {"<cellStyle ": '<cellStyle builtInId="0" '},
        {'W3CDTF">': 'W3CDTF">yesterday'},
    ],
    ids=["strict", "font", "fill", "named style", "properties"],
)
def test_workbooks_that_openpyxl_alone_refuses_are_read(wh, changes):
    content = rewritten(SAVED_AS["clean"], changes)
    assert content != rewritten(SAVED_AS["clean"], {})
    assert wh.read("a.xlsx", content, COLUMNS) == ROWS


def test_xls_is_read_as_xlsx_is(wh):
    def merged_and_faulty(sheet):
        sheet.merge(1, 2, 0, 0)
        sheet.row(3).set_cell_error(2, "#DIV/0!")

    assert wh.read("a.xls", as_xls(["Title"], HEADER, *CELLS), COLUMNS) == ROWS
    assert wh.read("b.xls", SAVED_AS["clean"], COLUMNS) == ROWS
    assert wh.read("c.xls", as_xls(HEADER, *CELLS, CELLS[0], edit=merged_and_faulty), COLUMNS) == [
        ROWS[0],
        ("007", *ROWS[1][1:]),
    ]
    assert wh.rejects("line, reason") == [(4, "the cell holds the error #DIV/0!")]
    assert "damaged, cut short" in wh.read("d.xls", as_xls(HEADER, *CELLS)[:700], COLUMNS, status=1)


@pytest.mark.parametrize("kind", ["xlsx", "xls"])
def test_a_duration_is_a_number_of_days_or_text_in_hours(wh, here, kind):
    def in_xlsx(book):
        book.active["B2"].number_format = book.active["B3"].number_format = "[h]:mm"

    def in_xls(sheet):
        for line, days in (1, 0.3125), (2, 1.5625):
            sheet.write(line, 1, days, xlwt.easyxf(num_format_str="[h]:mm"))

    rows = [["id", "worked"], [1, 0.3125], [2, 1.5625]]
    content = workbook(*rows, edit=in_xlsx) if kind == "xlsx" else as_xls(*rows, edit=in_xls)
    assert wh.read(f"a.{kind}", content, {"worked": "double"}) == [(0.3125,), (1.5625,)]
    assert wh.read(f"b.{kind}", content, {"worked": "varchar"}) == [("07:30:00",), ("37:30:00",)]
    assert re.search(r"worked +double", here.run("profile", "wh/data").out)
