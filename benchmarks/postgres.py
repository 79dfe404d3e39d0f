"""The first load of a large PostgreSQL table, beside `psql \\copy` to a file and DuckDB's `read_csv`.

    bash .ci/servers python benchmarks/postgres.py [--rows 10000000]

It makes a table in the database that WHCTL_TEST_POSTGRES names, and drops it afterwards.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psycopg
import yaml

COLUMNS = {
    "id": ("bigint", "n"),
    "customer_id": ("integer", "n * 7919 % 200000"),
    "product_id": ("integer", "n * 104729 % 20000"),
    "sold_at": ("timestamp", "timestamp '2022-01-01' + n * interval '9 seconds'"),
    "units": ("integer", "1 + n % 5"),
    "amount": ("decimal(12,2)", "n * 31 % 100000 / 100.0"),
    "status": ("varchar", "(array['paid', 'open', 'refunded'])[1 + n % 3]"),
    "note": ("varchar", "'order ' || n"),
}
FIGURES = "select count(*), sum(amount), max(sold_at), sum(length(note)) from {}"


def by_hand(url: str, folder: Path) -> None:
    subprocess.run(["psql", url, "-qc", "\\copy whctl_benchmark to 'rows.csv' csv"], cwd=folder, check=True)
    types = {name: kind for name, (kind, _) in COLUMNS.items()}
    with duckdb.connect(folder / "by_hand.duckdb") as con:
        con.execute(
            f"create table sales as from read_csv(?, header = false, columns = {types})", [str(folder / "rows.csv")]
        )


def by_whctl(folder: Path) -> int:
    """Returns its peak memory in bytes."""
    process = subprocess.Popen([sys.executable, "-m", "whctl", "extract"], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The extraction failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def declare(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "whctl", "init", "."], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    table = {
        "name": "sales",
        "config": {"meta": {"whctl": {"from": "whctl_benchmark", "capture": "compare", "key": "id"}}},
        "columns": [{"name": name, "data_type": kind} for name, (kind, _) in COLUMNS.items()],
    }
    source = {"name": "shop", "database": "landing", "config": {"meta": {"whctl": {"url": "${WHCTL_TEST_POSTGRES}"}}}}
    (folder / "models/staging/_sources.yml").write_text(yaml.safe_dump({"sources": [source | {"tables": [table]}]}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, url = parser.parse_args().rows, os.environ["WHCTL_TEST_POSTGRES"]
    values = ", ".join(f"cast({value} as {kind}) as {name}" for name, (kind, value) in COLUMNS.items())
    with psycopg.connect(url, autocommit=True) as server, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        server.execute(
            f"create unlogged table whctl_benchmark as select {values} from generate_series(1, {rows}::bigint) as n"
        )
        try:
            server.execute("alter table whctl_benchmark add primary key (id)")
            server.execute("vacuum freeze whctl_benchmark")
            declare(folder)
            # whctl goes first, while this process is small: a child's peak memory starts from its parent's.
            started = time.perf_counter()
            memory = by_whctl(folder)
            ours = time.perf_counter() - started
            by_hand(f"{url}?options=-c%20datestyle%3DISO", folder)
            plain = time.perf_counter() - started - ours
        finally:
            server.execute("drop table whctl_benchmark")
        with duckdb.connect(folder / "landing.duckdb") as landing, duckdb.connect(folder / "by_hand.duckdb") as other:
            if landing.sql(FIGURES.format("shop.sales")).fetchall() != other.sql(FIGURES.format("sales")).fetchall():
                sys.exit("The two loads differ.")
    print(
        f"psql and read_csv: {plain:.1f} s. whctl extract: {ours:.1f} s ({ours / plain:.2f}x), {memory / 1e6:.0f} MB at most."
    )


if __name__ == "__main__":
    main()
