"""What `init --from` makes of each shape of file, and what it says of the cells that it leaves out."""

import io
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

DAYS = [date(2025, 3, 20 + n) for n in range(4)]
PAYMENTS = [(day, f"Shop {n}", Decimal(f"{n}.50")) for n, day in enumerate(DAYS)]
LINES = [",".join(map(str, row)) for row in PAYMENTS]
HEADER = "Date,Payee,Amount"


def landed(here, *lines, name="t.csv"):
    here.csv(name, *lines)
    wh = here.propose()
    wh.run("extract")
    return wh


def names(wh, table="t"):
    return [column["name"] for column in wh.declared[table]["columns"]]


def test_an_accounts_details_are_listed_without_their_numbers(here):
    wh = landed(here, "Account 99887766,Saver", 'Balance,"1,000.00"', 'Available,"900.00"', HEADER, *LINES)
    assert (names(wh), wh.rows("t")) == (["date", "payee", "amount"], PAYMENTS)
    assert "t.csv: lines 1 to 3 above the header, starting 'Account …'" in wh.proposal
    assert "99887766" not in wh.proposal + (wh.root / "README.md").read_text()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ([",Q1,,Q2,", "Town,Units,Sales,Units,Sales"], "town q1_units q1_sales q2_units q2_sales"),
        (["Town,Q1,,Q2,", ",Units,Sales,Units,Sales"], "town q1_units q1_sales q2_units q2_sales"),
        ([",2024,,2025,", "Town,Out,In,Out,In", ",kg,kg,t,t"], "town 2024_out_kg 2024_in_kg 2025_out_t 2025_in_t"),
        (["Town,2021,2022,2023,2024"], "town 2021 2022 2023 2024"),
        ([",a,b,,d"], "column_1 a b column_4 d"),
    ],
)
def test_headers_of_several_rows_or_with_blanks_name_every_column(here, header, expected):
    wh = landed(here, *header, "Aix,1,2,3,4", "Metz,5,6,7,8", "Pau,9,10,11,12")
    assert names(wh) == expected.split()
    assert wh.rows("t") == [("Aix", 1, 2, 3, 4), ("Metz", 5, 6, 7, 8), ("Pau", 9, 10, 11, 12)]


def test_a_file_of_only_text_has_no_header_if_its_first_row_is_like_the_others(here):
    assert len(landed(here, "Ann,open", "Bob,closed", "Cy,open").rows("t")) == 3


def test_a_mark_under_a_blank_heading_lands_but_the_end_of_a_split_amount_does_not(here):
    here.csv("marked.csv", HEADER + ",", *(line + "," for line in LINES[:3]), LINES[3] + ",CR")
    wh = landed(here, HEADER + ",", *(line + "," for line in LINES), "2025-03-25,Rent,1,250.00")
    assert wh.rows("marked", "column_4") == [(None,), (None,), (None,), ("CR",)]
    assert wh.rows("t") == PAYMENTS
    assert "t.csv: column 4 it has no heading" in wh.proposal
    assert "t.csv: 1 row, from line 6 rejected" in wh.proposal


def test_a_closing_balance_decides_no_type_and_is_listed(here):
    wh = landed(here, HEADER + ",Memo", *(line + ",x" for line in LINES), "Closing balance,,99.00,")
    assert wh.rows("t", "date, payee, amount") == PAYMENTS
    assert "from line 6 1 row of totals" in wh.proposal


def test_rows_that_cannot_be_read_are_not_called_no_rows(here):
    here.csv("t.csv", "a,b,c", "1,x", "y,2", "3,4,5,6")
    error = here.run("init", "wh", "--from", "data", status=1).err
    assert (
        "none of its rows can be read. The first is line 2: 2 fields where the header has 3 (see `short_rows:`)"
        in error
    )


def test_the_whole_file_decides_the_dialect(here):
    wh = landed(here, "id,note", *(f"{n},plain" for n in range(1000)), r'1000,"12\" pipe, C:\temp"', r"1001,\N")
    assert wh.rows("t")[-2:] == [(1000, r'12" pipe, C:\temp'), (1001, None)]


def test_quotes_in_a_tsv_file_that_quotes_nothing_are_ordinary(here):
    wh = landed(here, "id\tnote", '1\t"cut', "2\tbolt", '3\tpipe 12"', name="t.tsv")
    assert wh.rows("t") == [(1, '"cut'), (2, "bolt"), (3, 'pipe 12"')]


@pytest.mark.parametrize("values", [["Smith, Ann", "Lee, Bo"], ["1,50", "2,75"]])
def test_a_comma_in_a_file_of_one_column_splits_nothing(here, values):
    wh = landed(here, "v", *values)
    assert wh.rows("t") in ([("Smith, Ann",), ("Lee, Bo",)], [(Decimal("1.5"),), (Decimal("2.75"),)])


def test_stacked_tables_are_found_again_in_next_months_file(here):
    def spend(month, *extra):
        return [
            f"Travel, {month} 2025".replace(",", ""),
            "Label,Amount",
            "Rail,1.50",
            "Air,2.00",
            *extra,
            "",
            f"Office {month} 2025",
            "Label,Amount",
            "Pens,3.00",
            "Ink,4.00",
        ]

    wh = landed(here, *spend("March"))
    here.csv("t.csv", *spend("April", "Bus,5.00"))
    wh.run("extract")
    assert [[label for label, _ in wh.rows(table)] for table in ("travel", "office")] == [
        ["Rail", "Air", "Bus"],
        ["Pens", "Ink"],
    ]

    here.csv("t.csv", *spend("May", "Bus,5.00"), "", "Fees", "Label,Amount", "Bank,9.00")
    assert "no table reads its section 'Fees'" in wh.run("extract").err
    here.csv("t.csv", *(line.replace("Office", "Bureau") for line in spend("June", "Bus,5.00")))
    assert "none of its tables has the title 'office'" in wh.run("extract", status=1).err


def test_a_declared_table_is_not_merged_with_another_below_it(wh):
    columns, first = {"label": "varchar", "amount": "integer"}, "Label,Amount\nRail,1\nAir,2\n\n"
    assert "line 5 starts another table" in wh.read("a.csv", first + "Name,Salary\nAnn,900\n", columns, status=1)
    assert wh.read("b.csv", first + "Name,Salary\nAnn,900\n", columns, section=True) == [("Rail", 1), ("Air", 2)]
    assert wh.read("c.csv", first + "Second half\nLabel,Amount\nBus,3\n", columns) == [
        ("Rail", 1),
        ("Air", 2),
        ("Bus", 3),
    ]
    assert "skipped 1 line of titles" in wh.last.err


def test_a_comma_file_padded_with_tabs_is_read_by_its_commas(wh):
    assert wh.read("a.csv", 'a\t,b\t\n"x, y"\t,1\t\n\t"z",2\n', {"a": "varchar", "b": "integer"}) == [
        ("x, y", 1),
        ("z", 2),
    ]


def test_each_sheet_and_file_is_read_or_listed_with_its_reason(here):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Sales"
    for sheet in book.active, book.create_sheet("Old"):
        for row in [HEADER.split(","), *PAYMENTS]:
            sheet.append(row)
    book["Sales"]["F3"] = "check this"
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Cover").append(["Read me"])
    book.save(out)
    here.write("data/book.xlsx", out.getvalue())
    here.write("data/page.xls", "<html><table><tr><td>1</td></tr></table></html>")
    here.write("data/empty.csv", "")
    here.csv(
        "readme.txt", "These are the exports that you asked us for", "and they were made by the old system, slowly"
    )
    wh = landed(here, *(line.replace(",", "\t") for line in [HEADER, *LINES]), name="bank.xls")

    assert wh.rows("bank") == PAYMENTS
    assert wh.rows("book", "column_6") == [(None,), ("check this",), (None,), (None,)]
    for line in [
        "sheet Old it is hidden",
        "sheet Cover it has no rows",
        "page.xls it is HTML",
        "empty.csv it is empty",
        "readme.txt no comma",
    ]:
        assert line in wh.proposal


@pytest.mark.parametrize("gap", [[""], []], ids=["after a blank line", "at once"])
def test_untitled_tables_in_a_dated_file_stay_apart(here, gap):
    second = ["Date,Ref,Payee,Amount", *(line.replace(",", ",r,", 1) for line in LINES[:2])]
    wh = landed(here, HEADER, *LINES, *gap, *second, name="t_2025-03.csv")
    assert [len(wh.rows(table)) for table in wh.declared] == [4, 2]


def test_a_rule_under_the_header_is_no_row(here):
    assert landed(here, HEADER, "*****,*****,*****", *LINES, "", "=====,=====,=====").rows("t") == PAYMENTS


@pytest.mark.parametrize(
    "lines",
    [
        ["a,x,1,10", "b,x,2,20", "c,x,3,30", "Total: All,x,6,60", "Total: Search,x,3,30"],
        ["Total,,6,60", "a,x,1,10", "b,x,2,20", "c,x,3,30"],
        [",x,6,60", "a,x,1,10", "b,x,2,20", "c,x,3,30"],
        ["a,1%,1,10", "b,2%,2,20", "c,3%,3,30", ",2%,6,60"],
        ["T,a,1,10", "T,b,2,20", "T,SubTotal,3,30", "T,c,3,30", "T,SubTotal,3,30"],
    ],
)
def test_totals_of_any_wording_or_none_are_not_counted(here, lines):
    assert sum(cost for (cost,) in landed(here, "name,kind,clicks,cost", *lines).rows("t", "cost")) == 60


def test_a_report_with_unlabelled_subtotals_is_left_out(here):
    here.csv("t.csv", "Row Labels,Sales", "East,30", "Ann,10", "Bob,20", "West,5", "Cy,5", "Grand Total,35")
    assert "its rows come to more than its total on line 7" in here.run("init", "wh", "--from", "data", status=1).err


def test_sheets_that_are_months_are_one_table(here):
    def save(*months):
        book, out = openpyxl.Workbook(), io.BytesIO()
        for number, month in enumerate(months):
            for row in [["Item", "Cost"], ["Rent", number + 1]]:
                (book[month] if month in book else book.create_sheet(month)).append(row)
        book.save(out)
        here.write("data/costs.xlsx", out.getvalue())

    save("Jan")
    wh = here.propose()
    save("Jan", "Feb", "Mar")
    wh.run("extract")
    assert wh.rows("costs", "cost") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("extra", ["Trades,Total,,,60", "Closing Balance,,,,75"])
def test_a_total_in_the_second_cell_and_a_bare_balance_are_no_records(here, extra):
    lines = ["group,kind,name,ref,cost", "Trades,Data,a,x,10", "Trades,Data,b,y,50", extra, "Trades,Data,c,z,1"]
    assert landed(here, *lines).rows("t", "cost") == [(10,), (50,), (1,)]
