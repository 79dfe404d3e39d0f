import json
import random
from decimal import Decimal

import pytest

COLUMNS = {"id": "bigint", "address_city": "varchar", "price": "decimal(20,3)"}
RECORDS = [
    '{"id": 9007199254740993, "address": {"city": "Zürich"}, "price": 1.234}',
    '{"Price": "1,5", "ID": "2", "more": []}',
]
ROWS = [(9007199254740993, "Zürich", Decimal("1.234")), (2, None, Decimal("1.5"))]
LINES, LIST = "\n".join(RECORDS) + "\n", "[\n" + ",\n".join(RECORDS) + "\n]"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.ndjson", LINES.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("a.jsonl", LINES.rstrip().encode("utf-8-sig")),
        ("a.json", LINES),
        ("a.json", LIST.encode("cp1252")),
        ("a.json", f'{{"count": 2, "errors": [], "data": {{"items": {LIST}}}}}'),
    ],
)
def test_json_as_programs_write_it_gives_the_same_rows(wh, name, content):
    assert wh.read(name, content, COLUMNS) == ROWS


def test_records_names_where_the_list_is(wh):
    content = f'{{"a": {LIST}, "b": [{{}}], "c": {{"d": {LIST}}}}}'
    assert "could be in a or c.d. Choose with `records:`" in wh.read("a.json", content, COLUMNS, status=1)
    assert wh.read("b.json", content, COLUMNS, records="c.d") == ROWS


def test_a_field_that_a_record_lacks_is_null(wh):
    records = '{"_id": "a", "id": 1, "address": null}\n{"_id": "b"}\n'
    assert wh.read("a.jsonl", records, {"id": "varchar", "address_city": "varchar"}) == [("1", None), (None, None)]


def test_a_bad_record_is_rejected_with_its_line(wh):
    bad = ['{"id": 2.6}', "", '{"id": 3,', "[1]", '{"id": 4, "id": 5}', '{"id": 6, "address_city": "\\ud800"}']
    assert wh.read("a.jsonl", LINES + "\n".join(bad) + "\n", COLUMNS) == ROWS
    assert wh.read("b.json", LIST.replace('"2"', '"x"'), COLUMNS) == ROWS[:1]
    assert wh.rejects("line") == [(3,), (5,), (6,), (7,), (8,), (3,)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINES[:-9], "cut off in the middle of line 2"),
        ("a.json", LIST[:-2], "not valid JSON, or is cut short"),
        ("a.jsonl", LIST, "set `format: json`"),
        ("a.jsonl", '{"id": 1, "cost": 2}\n', "it has no column address_city, price"),
        ("a.jsonl", '{"a":' * 101 + "1" + "}" * 101, "nested more than 100 deep"),
        ("a.json", '{"error": "rate limit", "details": []}', "holds no list of records"),
        ("a.json", f'{{"id": 1, "price": 2, "items": {LIST}}}', "could be in items or the object itself"),
        ("a.json", "[" * 100_000, "nested more than 100 deep"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_refused_with_the_cause(wh, name, content, message):
    assert message in wh.read(name, content, COLUMNS, status=1)


def test_a_damaged_document_is_refused_if_json_itself_would_refuse_it_and_else_gives_its_records(wh):
    rng, outcomes = random.Random(1), set()
    for number in range(25):
        at = rng.randrange(len(LIST))
        text = LIST[:at] + rng.choice(["", *'[]{},:"x']) + LIST[at + 1 :]
        try:
            records = json.loads(text)
        except ValueError:
            records = None
        outcomes.add(records is None)
        found = wh.read(f"{number}.json", text, {"id": "varchar"}, status=int(records is None))
        if records is None:
            assert f"{number}.json" in found, text
        else:
            assert len(found) == len(records), text
    assert outcomes == {True, False}


def test_a_key_is_not_given_the_value_of_one_that_differs_only_in_its_symbols(wh):
    records = '{"fee%": 12, "unitPrice": 1}\n{"Fee$": 4, "unit_price": 2}\n'
    columns = {"fee": ("integer", {"from": "fee$"}), "unit_price": "integer"}
    assert wh.read("a.jsonl", records, columns) == [(None, 1), (4, 2)]
    assert "fee$ and fee% could each be fee" in wh.read("b.jsonl", records, {"fee": "integer"}, status=1)
    assert wh.read("c.jsonl", '{"@fee": 3}\n', {"fee": "integer"}) == [(3,)]


ORDERS = [
    '{"id": 1, "buyer": {"name": "Ann"}, "lines": [{"id": 7, "taxes": [{"rate": 5}, {"rate": 6}]}, {"id": 8}]}',
    '{"id": 2, "lines": null}',
    '{"lines": [{"id": 9, "taxes": []}], "id": 3}',
]


@pytest.mark.parametrize(
    ("name", "content", "path"),
    [
        ("a.jsonl", "\n".join(ORDERS), ""),
        ("a.json", "\n".join(ORDERS), ""),
        ("a.json", f"[{','.join(ORDERS)}]", ""),
        ("a.json", f'{{"data": {{"orders": [{",".join(ORDERS)}]}}}}', "data.orders."),
    ],
    ids=["lines", "one after another", "list", "wrapped"],
)
def test_an_array_is_a_table_with_its_parents_fields(wh, name, content, path):
    def outer(field, kind="integer"):
        return kind, {"from": field}

    lines = {
        "order_id": outer("../id"),
        "buyer": outer("../buyer.name", "varchar"),
        "n": outer("#position"),
        "id": "integer",
    }
    assert wh.read(name, content, lines, records=path + "lines") == [
        (1, "Ann", 1, 7),
        (1, "Ann", 2, 8),
        (3, None, 1, 9),
    ]
    taxes = {"order_id": outer("../../id"), "line_id": outer("../id"), "rate": "integer"}
    assert wh.read(name, content, taxes, records=path + "lines.taxes") == [(1, 7, 5), (1, 7, 6)]
    assert "it has no `items`" in wh.read(name, content, lines, status=1, records=path + "items")
    assert "has ../number" in wh.read(
        name, content, lines | {"order_id": outer("../number")}, status=1, records=path + "lines"
    )
