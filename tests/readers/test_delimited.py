import csv
import gzip
import io
import json
import random
from datetime import date
from decimal import Decimal

import duckdb
import pytest

from whctl.common.errors import SourceError
from whctl.config.project import find_project
from whctl.config.sources import load_tables
from whctl.sources.files import delimited, limits
from whctl.sources.files.clean_csv import read_if_clean

COLUMNS = {"code": "varchar", "name": "varchar", "sold_on": "date", "amount": "decimal(10,2)"}
HEADER, *LINES = [
    "code,name,sold_on,amount",
    "007,Café €,2025-01-31,1234.50",
    '008,"Nuts, ""salted""",2025-02-03,-2.00',
]
CLEAN = "\n".join([HEADER, *LINES, ""])
ROWS = [
    ("007", "Café €", date(2025, 1, 31), Decimal("1234.50")),
    ("008", 'Nuts, "salted"', date(2025, 2, 3), Decimal(-2)),
]


def with_delimiter(delimiter, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **options).writerows(csv.reader(CLEAN.splitlines()))
    return out.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": with_delimiter(";"),
    "tabs": with_delimiter("\t"),
    "pipes, all quoted": with_delimiter("|", quoting=csv.QUOTE_ALL),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last line end": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "titles": 'Sales for "Q1\nsep=,\n,,,\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n , ,,\n"),
    "other header": CLEAN.replace(HEADER, ' CODE ,Name,"Sold\nOn",AMOUNT'),
    "extra columns first": "".join(f"x{n},{line},\n" for n, line in enumerate([HEADER, *LINES])),
    "trailing delimiters": HEADER + "\n" + "".join(f"{line},\n" for line in LINES),
    "padded": CLEAN.replace("007,", " 007\u00a0,  ").replace('"Nuts', '  "Nuts').replace('""",', '""" ,'),
    "two exports joined": "\n".join([HEADER, LINES[0], HEADER, LINES[1]]),
    "total": CLEAN + "Total,,,1232.50\n",
    "subtotals": "\n".join([HEADER, LINES[0], "Jan total,,,1234.5", LINES[1], "Feb total,,,-2", "Total,,,1232.5"]),
    "unlabelled total": CLEAN + ',,,"1,232.50"\n',
    "total, then notes": CLEAN + "Grand total:,,,1232.5\n\nFigures are provisional,,,\nSource: the tills",
    "marked note": CLEAN + "* before returns,,,\n",
    "row count": CLEAN + "(2 rows)\n",
    "german": 'code;name;sold_on;amount\n007;Café €;31.01.2025;1.234,50 €\n008;"Nuts, ""salted""";03.02.2025;2,00-\n',
    "american": CLEAN.replace("2025-01-31,1234.50", '1/31/2025,"$1,234.50"').replace(
        "2025-02-03,-2.00", "2/3/2025,($2)"
    ),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(wh, variant):
    assert wh.read("sales.csv", SAVED_AS[variant], COLUMNS) == ROWS
    assert wh.rejects() == []


def test_gzip_is_unpacked_and_settings_overrule(wh):
    assert wh.read("sales.CSV.gz", gzip.compress(CLEAN.encode()), COLUMNS) == ROWS
    assert wh.read(
        "a.dat",
        "Žatec~1\n".encode("cp1250"),
        {"town": "varchar", "n": "integer"},
        format="csv",
        encoding="cp1250",
        delimiter="~",
        header=False,
    ) == [("Žatec", 1)]
    assert wh.read("b.tsv", 'size\tn\n"12\t1\n', {"size": "varchar", "n": "integer"}, quote="none") == [('"12', 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN[:-25], "never closed"),
        ("a.csv", CLEAN[:-10], "cut off in the middle of line 3"),
        ("a.csv", CLEAN.replace("Café", '"Café'), "a quote that opens on line 2 is never closed"),
        ("a.csv", CLEAN.replace("sold_on", "day"), "it has no column sold_on. Its columns are: 'code', 'name', 'day'"),
        ("a.csv", CLEAN.replace("amount", "amount,name"), "2 of its columns could be name"),
        ("a.csv", CLEAN.encode("utf-16-le"), "encoding"),
        ("a.csv", bytes(range(256)), "it is not text"),
        ("a.csv", CLEAN + "," * 30_000, "The limit is 20,000"),
        ("a.csv", CLEAN + "x" * (limits.FIELD_CHARACTERS + 1), "longer than the limit of 10,000,000"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "damaged, cut short or not gzip"),
        ("a.parquet", CLEAN, "damaged, cut short or not Parquet"),
        ("a.dat", CLEAN, "Set `format:`"),
        ("a.xls", CLEAN, "If it is really text, set `format: csv`"),
        ("a.ods", CLEAN, "Save it as xlsx"),
        ("a.csv", CLEAN + "\nCreated", "cut off in the middle of line 5"),
        ("a.csv", CLEAN + "name,code,sold_on,amount\n", "with the columns in another order"),
        ("a.csv", "title\n" * 200 + CLEAN, "none of its first 200 rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "," not in value[:6] else "",
)
def test_a_damaged_file_is_refused_whole_with_the_cause(wh, name, content, message):
    assert message in wh.read(name, content, COLUMNS, status=1)
    assert wh.log("files.t0") == []


def test_a_gzip_bomb_is_refused(wh):
    assert "past the limit" in wh.read("a.csv.gz", gzip.compress(b"0" * (1 << 20)) * 300, COLUMNS, status=1)


def test_the_declared_type_wins_however_late_the_odd_value_comes(wh):
    rows = wh.read("a.csv", "n,code\n" + "1,2\n" * 30_000 + "2.6,3\n4,007\n", {"n": "integer", "code": "varchar"})
    assert (len(rows), rows[-1]) == (30_001, (4, "007"))
    assert wh.rejects() == [(30_002, "n", "2.6")]


def test_a_file_of_one_column_has_no_delimiter(wh):
    assert wh.read("a.csv", "label\nred\nblue;green\n", {"label": "varchar"}) == [("red",), ("blue;green",)]


@pytest.mark.parametrize("title", ["", "A title\r\n"], ids=["fast path", "any file"])
def test_a_reject_has_the_line_that_an_editor_shows(wh, title):
    wh.read(
        "a.csv",
        title + 'n,note\r\n1,"a\r\nb\r\nc"\r\n\r\nx,"d\r\ne"\r\n2,f\r\ny,g\r\n',
        {"n": "integer", "note": "varchar"},
    )
    assert wh.rejects("line, text") == [(6 + bool(title), "x"), (9 + bool(title), "y")]


def test_a_slipped_row_is_rejected_even_when_it_ends_in_a_blank(wh):
    columns = {"id": "integer", "name": "varchar", "note": "varchar"}
    assert wh.read("a.csv", "id,name,note\n1,Nuts,\n2,Nuts, salted,\n", columns) == [(1, "Nuts", None)]
    assert wh.rejects("line, reason") == [(3, "4 fields where the header has 3")]


def test_short_rows_load_when_most_rows_are_short_or_padding_is_declared(wh):
    columns = dict.fromkeys("abc", "integer")
    assert wh.read("a.csv", "a,b,c\n1,2,\n3,4\n5,6", columns) == [(1, 2, None), (3, 4, None), (5, 6, None)]
    assert wh.read("b.csv", "a,b,c\n1,2,3\n4\n", columns, short_rows="pad") == [(1, 2, 3), (4, None, None)]
    assert wh.read("c.csv", "a,b,c\n1,2,3\n4,5\n6,7\n", columns) == [(1, 2, 3)]
    assert "2 fields where the header has 3" in wh.read("d.csv", "a,b,c\n4,5\n6,7\n", columns, status=1)


@pytest.mark.parametrize(
    ("content", "loaded", "rejected"),
    [
        ("name,n|Shell,3|BP,2|Eni,5", 3, 0),
        ("name,n|Shell,3|BP,2|Total Wine,4", 3, 0),
        ("name,n|Shell,3|Total,4|BP,2", 2, 1),
        ("name,n|a,5|Total,5", 1, 0),
        ("name,n|a,1|b,3|Total,4|Average,2|Prepared by the finance team,", 2, 1),
        ("name,n|a,1|b,2|East Total,3|c,4|d,5|West Total,9|Grand Total,12", 4, 0),
        ("n2,name,n|1,a,10|2,b,20|2,Total,30", 2, 0),
        ("name,city,n,n2|Shell,Hague,10,0|BP,London,20,0|Total Wine,Paris,7,0", 3, 0),
        ("name,n,n2|E,10,0|W,20,0|,7,0", 3, 0),
        ("name,city|a,x|b,y|Total,", 2, 1),
        ("name,colour,size|Plain tee,red,M|Printed tee,,|Socks,,|Hat,,", 4, 0),
        ("name,note|Paid,x|Created,|Shipped,", 3, 0),
        ("name,last,phone,email|Ann,Lee,1,a||Bob,Ray,,|Cy,Fox,,", 3, 0),
        ("name,note\r\r|ann,x\r\r|bob,y\r\r|cy lee,\r\r|dee,\r\r", 4, 0),
        ("name,city|----,----|a,b|c,d||Source: ONS, 2024", 2, 0),
        ("name|a|b||Source: ONS|(2 rows)", 2, 0),
        ("name,city|a,b|NAME,City|c,d", 2, 0),
    ],
)
def test_totals_and_notes_are_told_from_rows_that_resemble_them(wh, content, loaded, rejected):
    columns = {
        name: "integer" if name in ("n", "n2") else "varchar" for name in content.split("|")[0].strip().split(",")
    }
    assert len(wh.read("a.csv", content.replace("|", "\n") + "\n", columns)) == loaded
    assert len(wh.rejects()) == rejected


def test_footer_false_loads_every_row(wh):
    assert len(wh.read("a.csv", CLEAN + "Total,,,1232.50\nSource: tills,,,\n", COLUMNS, footer=False)) == 4


def test_a_wrong_total_or_an_unmarked_note_is_rejected(wh):
    content = "\n".join([HEADER, LINES[0], "Subtotal,,,99", LINES[1], "All prices include sales tax,,,", ""])
    assert wh.read("a.csv", content, COLUMNS) == ROWS
    assert wh.rejects("line") == [(3,), (5,)]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("END,2,1232.50", None),
        ("END,3,1232.50", "gives 3 for rows"),
        ("END,2,1232.00", "come to 1232.50"),
        ("", "not with the declared trailer"),
    ],
)
def test_a_declared_trailer_is_checked(wh, ending, message):
    result = wh.read(
        "a.csv", CLEAN + ending, COLUMNS, status=int(bool(message)), trailer=r"END,(?P<rows>\d+),(?P<amount>.*)"
    )
    assert message in result if message else result == ROWS


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_the_fast_path_agrees_with_the_general_one_and_damage_never_crashes_either(wh, seed):
    rng = random.Random(seed)
    wh.declare("t", {"a": "varchar", "c": "varchar"}, capture="static", footer=False)
    [table], path, con = load_tables(find_project(wh.root)), wh.root / "t.csv", duckdb.connect()
    pieces = [
        "x",
        "7",
        "é",
        " ",
        "  ",
        ",",
        ";",
        '"',
        '""',
        "\n",
        "\r\n",
        "\r",
        "\t",
        "\0",
        "\\",
        "#",
        "\ufeff",
        "\x1a",
        "a",
    ]
    taken = 0
    for _ in range(150):
        out = io.StringIO()
        rows = [["".join(rng.choices(pieces, k=rng.randrange(3))) for _ in "abc"] for _ in range(rng.randrange(5))]
        csv.writer(out, lineterminator=rng.choice(["\n", "\r\n"])).writerows([list("abc"), *rows])
        text = out.getvalue()
        for _ in range(rng.choice([0, 0, 1, 2])):
            at = rng.randrange(6, len(text) + 1)
            text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.randrange(2) :]
        path.write_bytes(text.encode())
        try:
            slow = delimited.read_any(con, path, table, table.columns)
            expected = con.execute(f"select c0, c1, _line, _problem from {slow.relation}").fetchall()
        except SourceError as error:
            expected = str(error)
        if raw := read_if_clean(con, path, table, table.columns):
            found = con.execute(f"select c0, c1 from {raw.relation}").fetchall()
            lines = {n: line + n - row for row, line in raw.runs() for n in range(row, len(found))}
            assert [(*row, lines.get(n), None) for n, row in enumerate(found)] == expected, repr(text)
            taken += 1
    assert taken > 20


def test_csv_spectrum_reads_as_expected(wh, public_data):
    cases = sorted((public_data / "csv_spectrum/csvs").glob("*.csv"))
    assert len(cases) == 11
    for path in cases:
        expected = json.loads((public_data / f"csv_spectrum/json/{path.stem}.json").read_bytes())
        rows = wh.read(path.name, path.read_bytes(), dict.fromkeys(expected[0], "varchar"))
        assert rows == [tuple(value or None for value in row.values()) for row in expected], path.name


def test_montreals_bike_counts_read_with_no_setting(wh, public_data):
    columns = {"date": "date", "berri_1": "integer", "cote_sainte_catherine": "integer"}
    rows = wh.read("bikes.csv", (public_data / "spreadsheets/bikes.csv").read_bytes(), columns)
    assert (len(rows), rows[1]) == (310, (date(2012, 1, 2), 83, 1))


def test_berka_has_its_known_figures_and_its_cut_file_is_refused(wh, public_data):
    def read(name, status=0, **columns):
        return wh.read(name, (public_data / "berka" / name).read_bytes(), columns, status, date_format="%y%m%d")

    assert len(read("account.asc", account_id="integer", date="date")) == 4500
    assert read("card.asc", issued="date")[0] == (date(1993, 11, 7),)
    loans = read("loan.asc", amount="integer")
    assert (len(loans), sum(amount for (amount,) in loans)) == (682, 103_261_740)
    transactions = read("trans_199301_199402.asc", amount="decimal(12,2)", date="date")
    assert (len(transactions), sum(row[0] for row in transactions)) == (42_945, Decimal("278182537.90"))
    assert "cut short" in read("trans_cut_mid_line.asc", status=1, amount="decimal(12,2)")


NOTES = {"id": "varchar", "note": "varchar", "n": "integer"}


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_a_value_under_a_blank_last_heading_is_a_reject_unless_the_column_is_declared_or_always_filled(wh, title):
    slipped = title + "id,note,n,\na,x,5,\nb,y,1,250\nc,z,7,\n"
    assert wh.read("a.csv", slipped, NOTES) == [("a", "x", 5), ("c", "z", 7)]
    assert "field 4, which has no heading" in wh.last.err
    assert wh.read("b.csv", slipped, NOTES | {"column_4": "integer"})[1] == ("b", "y", 1, 250)
    assert wh.read("c.csv", title + "id,note,n,\na,x,5,p\nb,y,1,q\n", NOTES) == [("a", "x", 5), ("b", "y", 1)]


def test_a_page_title_is_left_out_only_before_a_repeat_of_the_header(wh):
    page = "Sales,,\nPage {},,\n\nid,note,n\n".format
    assert wh.read("a.csv", page(1) + "a,x,5\nSales,,\nb,y,6\n" + page(2) + "c,z,7\n", NOTES) == [
        ("a", "x", 5), ("Sales", None, None), ("b", "y", 6), ("c", "z", 7)
    ]  # fmt: skip


@pytest.mark.parametrize("mark", "\t|")
def test_a_quote_that_may_merge_rows_needs_the_setting(wh, mark):
    merged = 'id,note,n\na,"cut short,2\nb,bolt,3\nc,pipe 12",4\n'.replace(",", mark)
    assert "a quote on line 2 runs on to line 4" in wh.read("a.txt", merged, NOTES, status=1)
    assert len(wh.read("b.txt", merged, NOTES, quote="none")) == 3
    assert len(wh.read("c.txt", merged, NOTES, quote='"')) == 1
    assert wh.read("d.txt", 'id,note,n\na,"two\nlines",2\n'.replace(",", mark), NOTES) == [("a", "two\nlines", 2)]
