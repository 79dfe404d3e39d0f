import contextlib
import json
import random
from datetime import date
from decimal import Decimal

import pytest

from whctl.common.errors import ConfigError
from whctl.sources.files.fixed.copybook import parse_copybook
from whctl.sources.files.fixed.pictures import display_number, picture, stored_number

COPYBOOK = """\
000100 01  ENTRY.                                                       LEDGER01
000200*    One record is an account or a payment.                       LEDGER02
           05  KIND             PIC X.
               88  IS-ACCOUNT   VALUE 'A'.
           05  ACCOUNT-NO       PIC 9(4).
           05  ACCOUNT.
               10  OWNER        PIC X(6) VALUE 'A. B'.
               10  OPENED       PIC 9(8).
           05  PAYMENT REDEFINES ACCOUNT.
               10  AMOUNT       PIC S9(5)V99 COMP-3.
               10  FEE          PIC S9V99 OCCURS 2 TIMES.
               10  ITEMS        PIC S9(4) USAGE IS BINARY.
               10  FILLER       PIC XX.
"""
PAYMENT = {
    "account_no": "varchar",
    "amount": "decimal(9,2)",
    "fee_1": "decimal(3,2)",
    "fee_2": "decimal(3,2)",
    "items": "integer",
}
LAYOUT = [{"name": "town", "width": 6}, {"name": "amount", "start": 8, "pic": "S999V99"}, {"name": "day", "width": 10}]
TOWNS = {"town": "varchar", "amount": "decimal(5,2)", "day": "date"}
LINES = ["Köln   0012}31/01/2025", "Aix    1000001/02/2025"]
ROWS = [("Köln", Decimal("-1.20"), date(2025, 1, 31)), ("Aix", Decimal(100), date(2025, 2, 1))]


def ledger(page):
    import ebcdic  # noqa: F401

    payment = "P0042".encode(page) + bytes.fromhex("0123456d f1f0c5 f0f2d0 fffe 4040")
    return "A0042[Zoë] 20250131".encode(page) + payment + payment.replace(b"\x6d", b"\x66")


@pytest.mark.parametrize("page", ["cp037", "cp1047", "cp273"])
def test_a_copybook_reads_each_record_type_in_any_code_page(wh, page):
    wh.write("ledger.cpy", COPYBOOK)
    settings = {"copybook": "ledger.cpy", "encoding": page}
    accounts = wh.read(
        "a.dat", ledger(page), {"owner": "varchar", "opened": "date"}, record_when={"KIND": "A"}, **settings
    )
    payments = wh.read("a.dat", ledger(page), PAYMENT, record_when={"kind": ["P", "R"]}, **settings)

    assert accounts == [("[Zoë]", date(2025, 1, 31))]
    assert payments == [("0042", Decimal("-1234.56"), Decimal("1.05"), Decimal("-0.20"), -2)]
    assert wh.rejects("line, reason") == [(3, "x'01234566' is not a packed decimal")]


@pytest.mark.parametrize(
    ("content", "settings", "status", "message"),
    [
        (ledger("cp037")[:-3], {}, 1, "record 3 is not 19 bytes long"),
        (b"\0\x17\0\0" + ledger("cp037")[:19], {}, 1, "(RDW), which is not supported"),
        (ledger("cp037"), {"record_when": None}, 2, "one of several layouts of the same bytes"),
        (ledger("cp037"), {"encoding": None}, 2, "set `encoding:`"),
        (ledger("cp037"), {"record_when": {"TYPE": "P"}}, 2, "it has no column TYPE"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_safely_is_refused(wh, content, settings, status, message):
    wh.write("ledger.cpy", COPYBOOK)
    settings = {"copybook": "ledger.cpy", "encoding": "cp037", "record_when": {"KIND": "P"}} | settings
    assert message in wh.read("a.dat", content, PAYMENT, status, **settings)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("\n".join(LINES), None),
        ("TOWN   AMT  DAY\r\n".replace("AMT ", "AMOU") + "\r\n".join(LINES) + "\r\n\r\n", None),
        ("\n".join(LINES).replace("Köln ", "Köln") + "\n", None),
        ("\n".join(LINES).encode("utf-16"), None),
        ("".join(LINES).encode("cp1252"), None),
        ("".join(LINES).encode("cp500"), "cp500"),
        ("".join(line + "\x85" for line in LINES).encode("cp037"), "cp037"),
    ],
    ids=["lines", "heading", "padded by bytes", "utf-16", "no line ends", "ebcdic", "ebcdic lines"],
)
def test_a_declared_layout_reads_text_however_it_is_framed(wh, content, encoding):
    assert wh.read("a.txt", content, TOWNS, layout=LAYOUT, encoding=encoding) == ROWS
    assert wh.rejects() == []


def test_a_short_last_line_is_a_cut_file_and_a_trailer_is_checked(wh):
    assert "cut off in the middle of line 2" in wh.read("a.txt", "\n".join(LINES)[:-4], TOWNS, 1, layout=LAYOUT)
    trailer = r"T(?P<rows>\d{3})(?P<amount>\d{7})"
    assert wh.read("b.txt", "\n".join([*LINES, "T0020009880"]), TOWNS, layout=LAYOUT, trailer=trailer) == ROWS


@pytest.mark.parametrize(
    ("entries", "name"),
    [
        ("05 A PIC S9(4) COMP SYNC.", "SYNC"),
        ("05 A USAGE POINTER.", "POINTER"),
        ("05 A PIC N(4).", r"PIC N\(4\)"),
        ("COPY OTHER.", "COPY"),
        ("05 N PIC 9. 05 A PIC X OCCURS 1 TO 5 DEPENDING ON N. 05 B PIC X.", "OCCURS DEPENDING ON"),
        ("05 A PIC X 05 B PIC X.", "a full stop is missing"),
        ("05 G OCCURS 9999. 10 A PIC X OCCURS 9999.", "past the limit"),
    ],
)
def test_a_layout_that_is_not_supported_is_refused_by_name(entries, name):
    with pytest.raises(ConfigError, match=name):
        parse_copybook(f"01 R.\n{entries}")


def test_any_number_survives_packing_zoning_and_binary():
    rng = random.Random(1)
    for _ in range(3000):
        whole, scale = rng.randint(1, 12), rng.randint(0, 6)
        number = rng.randrange(1 - 10 ** (whole + scale), 10 ** (whole + scale))
        pic, digits = f"S9({whole})V{'9' * scale}", f"{abs(number):0{whole + scale}}"
        packed = bytes.fromhex(("0" if len(digits) % 2 == 0 else "") + digits + ("d" if number < 0 else "c"))
        zoned = bytes.fromhex("".join(f"f{d}" for d in digits[:-1]) + ("d" if number < 0 else "c") + digits[-1])
        binary = number.to_bytes(2 if len(digits) < 5 else 4 if len(digits) < 10 else 8, signed=True)

        assert [picture(pic, usage).size for usage in ("packed", "display", "binary")] == list(
            map(len, (packed, zoned, binary))
        )
        found = [
            stored_number(packed, picture(pic, "packed"), None),
            stored_number(binary, picture(pic, "binary"), None),
        ]
        assert set(map(Decimal, [*found, display_number(zoned.decode("cp037"), picture(pic))])) == {
            Decimal(number).scaleb(-scale)
        }


def test_blanks_are_not_numbers_and_an_unsigned_picture_has_no_minus():
    assert stored_number(b"\x40\x40", picture("S9(4)", "binary"), None) is None
    for text, pic in (("1234N", "9(5)"), ("12   ", "9(3)V99")):
        with pytest.raises(ValueError, match=text):
            display_number(text, picture(pic))


def test_a_group_is_a_column_and_a_total_line_is_not_a_record(wh):
    wh.write("a.cpy", "01 R.\n05 NAME PIC X(5).\n05 DT.\n10 Y PIC 9(4).\n10 M PIC 99.\n10 D PIC 99.\n05 N PIC 99.")
    lines = "ann  2025013110\nbob  2025020120\nTOTAL        30\n"
    rows = wh.read(
        "a.txt", lines, {"name": "varchar", "dt": "date", "n": "integer"}, copybook="a.cpy", encoding="ascii"
    )
    assert rows == [("ann", date(2025, 1, 31), 10), ("bob", date(2025, 2, 1), 20)]


def test_ibms_hexadecimal_floats():
    assert stored_number(bytes.fromhex("c276a000"), picture(None, "float"), "ibm") == "-118.625"


def test_a_damaged_copybook_gives_a_layout_or_a_message():
    rng, outcomes = random.Random(1), set()
    for _ in range(2000):
        at = rng.randrange(len(COPYBOOK))
        text = COPYBOOK[:at] + rng.choice(["", *"(). 09XVP'\n", " OCCURS ", " 00 "]) + COPYBOOK[at + rng.randrange(9) :]
        with contextlib.suppress(ConfigError):
            layout = parse_copybook(text)
            assert all(0 <= field.start <= field.end <= layout.length for field in layout.fields)
            outcomes.add(layout.length)
    assert 19 in outcomes


def flattened(value, name="", suffix=""):
    if isinstance(value, dict):
        return {k: v for key, item in value.items() for k, v in flattened(item, key, suffix).items()}
    if isinstance(value, list):
        return {k: v for nth, item in enumerate(value, 1) for k, v in flattened(item, name, f"{suffix}_{nth}").items()}
    return {name + suffix: None if value == "" else value}


@pytest.mark.parametrize("case", ["test1", "test3", "test6", "test19"])
def test_cobrix_records_read_as_expected(wh, public_data, case):
    folder = public_data / "ebcdic_cobrix" / case
    lines = (folder / f"{case}.txt").read_text().splitlines()
    expected = [flattened(json.loads(line, parse_float=Decimal)) for line in lines]
    columns = {}
    for name in dict.fromkeys(name for record in expected for name in record if name not in ("File_Id", "Record_Id")):
        values = [record[name] for record in expected if record.get(name) is not None]
        scale = max((-value.as_tuple().exponent for value in values if isinstance(value, Decimal)), default=0)
        columns[name] = "varchar" if not values or isinstance(values[0], str) else f"decimal(38,{max(scale, 0)})"
    columns |= {name: kind for name, kind in {"FLOAT_01": "float", "DOUBLE_01": "double"}.items() if name in columns}
    wh.write("layout.cob", next(folder.glob("*.cob")).read_bytes())
    data = next(path for path in folder.iterdir() if path.suffix in (".bin", ".dat"))
    rows = wh.read("a.dat", data.read_bytes(), columns, copybook="layout.cob", encoding="cp037", floats="ieee")

    found = [dict(zip(columns, row, strict=True)) for row in rows]
    if case == "test3":  # its expected file lists only the records with this signature
        found = [record for record in found if record["SIGNATURE"] == "S9276511"][: len(expected)]
    if case == "test19":  # its last record has letters in its numbers, which Cobrix reads as nulls
        expected.pop()
        expected[-1]["WS_AMOUNT_FRACTION"] = None  # all blanks, which Cobrix reads as zero in a decimal
    assert wh.rejects("line") == ([(7,)] if case == "test19" else [])
    assert len(found) == len(expected)
    for record, wanted in zip(found, expected, strict=True):
        for name, kind in columns.items():
            assert record[name] == (
                pytest.approx(float(wanted[name])) if kind in ("float", "double") else wanted.get(name)
            ), name
