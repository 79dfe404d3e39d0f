"""Twenty typical reports on a large star, before and after `whctl advise --apply`.

    python benchmarks/aggregates.py [--rows 20000000] [--keep FOLDER]

It makes the data, models it with `whctl init --from`, and times each report in this process with routing on and off.
The time with routing includes the rewriting. A time counts only if both gave the same rows.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from whctl.navigator import Navigator

TABLES = {
    "departments": "select range as department_id, 'Department ' || range as department_name from range(12)",
    "categories": "select range as category_id, 'Category ' || range as category_name, range % 12 as department_id from range(150)",
    "products": """select range as product_id, 'Product ' || range as product_name, 'Brand ' || range * 7 % 400 as brand,
        range % 150 as category_id from range(20000)""",
    "regions": "select range as region_id, 'Region ' || range as region_name from range(8)",
    "stores": """select range as store_id, 'Store ' || range as store_name, 'Format ' || range % 3 as store_format,
        range % 8 as region_id from range(300)""",
    "customers": """select range as customer_id, 'Card ' || range as card_name, 'Segment ' || range % 5 as segment,
        'State ' || range % 48 as state from range(200000)""",
    "sales": """select range as sale_id, date '2022-01-01' + cast(range * 1095 // $rows as integer) as sold_on,
        cast(hash(4 * range) % 20000 as bigint) as product_id, cast(hash(4 * range + 1) % 300 as bigint) as store_id,
        cast(hash(4 * range + 2) % 200000 as bigint) as customer_id, cast(1 + hash(4 * range + 3) % 5 as bigint) as units,
        cast(units * (99 + product_id % 900) / 100 as decimal(18, 2)) as amount,
        cast(amount * 0.7 as decimal(18, 2)) as cost from range($rows)""",
}
JOINS = {
    "p": "join dim_products as p using (products_key)",
    "s": "join dim_stores as s using (stores_key)",
    "c": "join dim_customers as c using (customers_key)",
    "d": "join dim_date as d on d.date_key = sold_on_key",
}
# What is selected, what it is grouped by, and the filter. The first twelve cover all history.
REPORTS = [
    ("sum(amount)", "d.year_month", ""),
    ("sum(amount), sum(units)", "d.year, p.department_name", ""),
    ("sum(amount) - sum(cost)", "p.category_name", ""),
    ("sum(amount)", "s.region_name, d.year, d.quarter", ""),
    ("avg(amount), count(*)", "s.store_format", ""),
    ("sum(amount), sum(amount) / sum(sum(amount)) over ()", "p.department_name", ""),
    ("sum(units)", "p.brand, d.year", ""),
    ("sum(amount)", "c.segment, d.year", ""),
    ("sum(amount) / sum(units)", "s.store_name", ""),
    ("count(*)", "d.day_name", ""),
    ("count(distinct c.customer_id)", "s.region_name", ""),
    ("median(amount)", "d.year", ""),
    ("sum(amount)", "p.category_name, d.year_month", "d.year = 2024"),
    ("sum(amount), sum(cost)", "s.region_name, p.department_name", "d.year = 2024 and d.quarter = 4"),
    ("sum(amount)", "s.store_name, d.year_month", "s.region_name = 'Region 3'"),
    ("sum(amount)", "d.week_start", "d.iso_year = 2024"),
    ("sum(amount)", "d.date", "d.year_month = '2024-12'"),
    ("sum(amount), max(amount)", "c.state", "d.year = 2023"),
    ("sum(units)", "p.category_name, s.region_name", "p.department_name = 'Department 5'"),
    ("sum(amount)", "p.product_name", "d.date between '2024-11-20' and '2024-12-05'"),
]


def report_sql(figures: str, groups: str, condition: str) -> str:
    joins = " ".join(join for alias, join in JOINS.items() if f"{alias}." in f"{figures} {groups} {condition}")
    return f"select {groups}, {figures} from fct_sales {joins} where {condition or 'true'} group by {groups} order by {groups}"


def whctl(folder: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "whctl", *arguments], cwd=folder, check=True, stdout=sys.stderr)


def build(folder: Path, rows: int, queries: list[str]) -> tuple[int, int]:
    """Returns the warehouse's size without aggregates and with them."""
    (folder / "data").mkdir(parents=True)
    for name, query in TABLES.items():
        duckdb.sql(query.replace("$rows", str(rows))).write_parquet(str(folder / "data" / f"{name}.parquet"))
    whctl(folder, "init", "wh", "--from", "data")
    project = folder / "wh"
    whctl(project, "refresh")
    before = used_bytes(project)
    (project / "reports.sql").write_text(";\n".join(queries))
    whctl(project, "advise", "--log", "reports.sql", "--apply")
    whctl(project, "refresh")
    return before, used_bytes(project)


def used_bytes(project: Path) -> int:
    with duckdb.connect(project / "warehouse.duckdb", read_only=True) as con:
        return con.execute("select used_blocks * block_size from pragma_database_size()").fetchall()[0][0]


def seconds(navigator: Navigator, query: str, *, aggregates: bool) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        navigator.query(query, aggregates=aggregates)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the project")
    options, queries = parser.parse_args(), [report_sql(*report) for report in REPORTS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        before, after = build(folder, options.rows, queries)
        gains: dict[int, float] = {}
        with Navigator(folder / "wh/warehouse.duckdb") as navigator:
            for number, query in enumerate(queries):
                if navigator.query(query) != navigator.query(query, aggregates=False):
                    sys.exit(f"Report {number + 1} differs with routing on.")
                base, routed = (seconds(navigator, query, aggregates=aggregates) for aggregates in (False, True))
                if used := navigator.plan(query).aggregates:
                    gains[number] = base / routed
                print(
                    f"{number + 1:2} {base * 1000:7.0f} ms {routed * 1000:7.1f} ms {base / routed:6.1f}x  {', '.join(used)}"
                )
    whole = [gain for number, gain in gains.items() if not REPORTS[number][2]]
    print(f"Routed: {len(gains)} of {len(queries)}. Median gain of those: {statistics.median(gains.values()):.1f}x.")
    print(f"Over all history: median {statistics.median(whole):.1f}x, least {min(whole):.1f}x.")
    print(f"Storage: {before / 1e6:.0f} MB before, {after / 1e6:.0f} MB after ({after / before - 1:+.1%}).")


if __name__ == "__main__":
    main()
