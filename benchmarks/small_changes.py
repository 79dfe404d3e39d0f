"""What a small change costs: a day of the demo, one table among many, and one commit under `log` and `--every`.

    bash .ci/servers python benchmarks/small_changes.py [--released PROGRAM] [--runs 5]

PROGRAM is the `whctl` of an earlier release, to compare the demo with. A time counts only if the change was published.
"""

import argparse
import os
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import psycopg
import yaml
from pipeline_parts import measure
from pipeline_parts.tools import WHCTL


def published(project: Path, query: str) -> object:
    with duckdb.connect(project / "warehouse.duckdb", read_only=True) as con:
        return con.execute(query).fetchall()[0][0]


def demo(folder: Path, programs: dict[str, str], runs: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in programs}
    for name, program in programs.items():
        measure.run([program, "init", name, "--demo"], folder)
        measure.run([program, "refresh"], folder / name)
    for _ in range(runs):
        for name, program in programs.items():
            before = published(folder / name, "select count(*) from fct_sales")
            measure.run([program, "demo", "advance"], folder / name)
            times[name].append(measure.run([program, "refresh"], folder / name).seconds)
            if published(folder / name, "select count(*) from fct_sales") == before:
                sys.exit("The demo's day was not published.")
    print(
        "One day of the demo:", ", ".join(f"{name} {statistics.median(found):.2f} s" for name, found in times.items())
    )


def many_tables(folder: Path, runs: int) -> None:
    """Each table is a CSV file of 1,000 rows, which `init --from` makes a fact."""
    times: dict[int, list[float]] = {3: [], 60: []}
    rows = "".join(f"{n},2025-01-{1 + n % 28:02},{n}.50\n" for n in range(1000))
    names = [f"{first}{second}_sales" for first in "bcdfghjklm" for second in ("ax", "ex", "ix", "ox", "ux", "yx")]
    for count in times:
        (folder / f"in_{count}").mkdir()
        for name in names[:count]:
            (folder / f"in_{count}/{name}.csv").write_text(f"{name}_id,sold_on,amount\n{rows}")
        measure.run([WHCTL, "init", f"of_{count}", "--from", f"in_{count}"], folder)
        measure.run([WHCTL, "refresh"], folder / f"of_{count}")
        if (
            published(folder / f"of_{count}", "select count(*) from duckdb_tables() where table_name like 'fct%'")
            != count
        ):
            sys.exit("The files did not each become a fact.")
    for run in range(runs):
        for count, found in times.items():
            with (folder / f"in_{count}/{names[0]}.csv").open("a") as file:
                file.write(f"{1000 + run},2025-02-01,1.50\n")
            found.append(measure.run([WHCTL, "refresh"], folder / f"of_{count}").seconds)
            if published(folder / f"of_{count}", f"select count(*) from fct_{names[0]}") != 1001 + run:
                sys.exit("The new row was not published.")
    few, many = map(statistics.median, times.values())
    print(f"One table among 3: {few:.2f} s. Among 60: {many:.2f} s, or {many / few:.2f} times that.")


def commits(folder: Path, url: str, count: int) -> None:
    """Times each from its return until a new connection to the warehouse sees its row."""
    at, project, delays = urlsplit(url), folder / "log", []
    os.environ["SOURCE_PASSWORD"] = at.password or ""
    with psycopg.connect(url, autocommit=True) as source:
        source.execute("""
            create table customers (customer_id integer primary key, name text);
            create table sales (sale_id integer primary key, customer_id integer references customers, sold_on date, amount numeric(8, 2));
            insert into customers select n, 'Customer ' || n from generate_series(1, 1000) as n;
            insert into sales select n, 1 + n % 1000, date '2025-01-01' + n % 300, n % 97 from generate_series(1, 100000) as n""")
        hidden = f"postgresql://{at.username}:${{SOURCE_PASSWORD}}@{at.hostname}:{at.port}{at.path}"
        measure.run([WHCTL, "init", "log", "--from", hidden], folder)
        declared = yaml.safe_load((path := project / "models/staging/_sources.yml").read_text())
        for table in declared["sources"][0]["tables"]:
            table["config"]["meta"]["whctl"]["capture"] = "log"
        path.write_text(yaml.safe_dump(declared))
        measure.run([WHCTL, "capture", "install"], project)
        measure.run([WHCTL, "refresh"], project)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([WHCTL, "refresh", "--every", "1s"], cwd=project, **quiet) as process:
            try:
                for number in range(count + 1):
                    time.sleep(random.Random(number).uniform(0, 2))
                    source.execute("insert into sales values (%s, 1, '2025-11-01', 1)", [-number])
                    started = time.perf_counter()
                    while not published(project, f"select count(*) from fct_sales where sale_id = {-number}"):
                        if process.poll() is not None or time.perf_counter() > started + 60:
                            sys.exit("A commit was not published.")
                        time.sleep(0.1)
                    delays.append(time.perf_counter() - started)
            finally:
                process.terminate()
        measure.run([WHCTL, "capture", "remove"], project)
    delays = delays[1:]  # the first met whctl's start
    print(
        f"From a commit to a reader, over {count} commits: median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--released", metavar="PROGRAM")
    parser.add_argument("--runs", type=int, default=5)
    options, server, name = (
        parser.parse_args(),
        os.environ["WHCTL_TEST_POSTGRES"],
        f"whctl_benchmark_{secrets.token_hex(4)}",
    )
    with tempfile.TemporaryDirectory() as scratch, psycopg.connect(server, autocommit=True) as admin:
        demo(Path(scratch), {"now": WHCTL} | ({"released": options.released} if options.released else {}), options.runs)
        many_tables(Path(scratch), options.runs)
        admin.execute(f"create database {name}")
        try:
            commits(Path(scratch), urlsplit(server)._replace(path=f"/{name}").geturl(), 4 * options.runs)
        finally:
            admin.execute(f"drop database {name} with (force)")


if __name__ == "__main__":
    main()
