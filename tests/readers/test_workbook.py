import io
import random
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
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
