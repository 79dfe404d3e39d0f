from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import at


def parquet(tmp_path, query):
    duckdb.connect().execute(f"copy ({query}) to '{tmp_path}/made.parquet'")
    return (tmp_path / "made.parquet").read_bytes()


def test_values_land_exactly_or_are_rejected_with_their_row_number(wh, tmp_path):
    content = parquet(tmp_path, """
        select * from (values
            (1.0::double, 0.1::double + 0.2::double, 1.5::decimal(9,3), timestamp '2025-01-01', ' a ', [1, 2]),
            (2.6, 1, 1, timestamp '2025-01-01', '', null),
            (3, 1.005, 1, timestamp '2025-01-01', '', null),
            (4, 1, 1.001, timestamp '2025-01-01', '', null),
            (5, 1, 1, timestamp '2025-01-01 10:00', '', null)
        ) as t ("The ID", price, cost, day, note, tags)""")  # fmt: skip
    columns = {
        "the_id": "integer",
        "price": "decimal(8,2)",
        "cost": "decimal(8,2)",
        "day": "date",
        "note": "varchar",
        "tags": "json",
    }

    assert wh.read("day=1999/a[1].parquet", content, columns) == [
        (1, Decimal("0.30"), Decimal("1.50"), date(2025, 1, 1), " a ", "[1,2]")
    ]
    assert wh.rejects("line, column_name") == [(2, "the_id"), (3, "price"), (4, "cost"), (5, "day")]


def test_only_zoneless_times_take_the_sources_zone(wh, tmp_path):
    content = parquet(
        tmp_path, "select timestamp '2025-01-01 12:00' as local, timestamptz '2025-01-01 12:00:00+00' as zoned"
    )
    rows = wh.read("a.parquet", content, {"local": "timestamp", "zoned": "timestamp"}, timezone="Europe/Berlin")
    assert rows == [(at("2025-01-01 11:00"), at("2025-01-01 12:00"))]


def test_a_decimal_of_over_38_digits_is_refused_unless_it_is_declared_a_double(wh, tmp_path):
    wide = pa.array([Decimal("12345678901234567.89")], pa.decimal256(76, 38))
    nested = pa.StructArray.from_arrays([pa.array([1]), wide], ["a", "b"])
    pq.write_table(pa.table({"nested": nested, "id": [1], "amount": wide}), tmp_path / "made.parquet")
    content = (tmp_path / "made.parquet").read_bytes()
    for name, kind in (("amount", "decimal(38,9)"), ("nested", "json")):
        assert f"{name} has decimals of more than 38" in wh.read(f"{name}.parquet", content, {name: kind}, status=1)
    assert wh.read("c.parquet", content, {"id": "integer", "amount": "double"}) == [
        (1, pytest.approx(12345678901234567.89))
    ]
