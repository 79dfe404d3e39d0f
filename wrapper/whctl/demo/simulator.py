"""Plays the chain's history, which `chain.sql` defines, into a SQLite database and a folder of exports.

The history is a function of the seed and the scale, so advancing twice by 5 days equals advancing once by 10.
"""

import os
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

from whctl.common import sql
from whctl.common.errors import ConfigError

DATABASE = "pos.db"
OPENING_DAY = date(2025, 1, 1)

_FIRST_DAYS = 90
_HERE = Path(__file__).parent
_FORMATS = {".csv": "csv", ".jsonl": "json", ".parquet": "parquet"}


@dataclass(frozen=True)
class _Clock:
    seed: int
    scale: float
    days: int


def create_if_missing(folder: Path, *, scale: float = 1, seed: int = 1) -> None:
    if (folder / DATABASE).exists():
        return
    (folder / "exports").mkdir(parents=True, exist_ok=True)
    draft = folder / f".{DATABASE}.new"
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as database:
        database.executescript((_HERE / "pos.sql").read_text(encoding="utf-8"))
        database.execute("insert into simulator values (?, ?, 0)", (seed, scale))
        _play(database, folder / "exports", _Clock(seed, scale, 0), _FIRST_DAYS)
    draft.rename(folder / DATABASE)


def advance(folder: Path, days: int) -> date:
    """Simulates that many more days of trade, and returns the date of the last."""
    try:
        with closing(sqlite3.connect(f"{(folder / DATABASE).resolve().as_uri()}?mode=rw", uri=True)) as database:
            clock = _Clock(*database.execute("select seed, scale, days from simulator").fetchone())
            if days > (left := (date.today() - OPENING_DAY).days - clock.days):
                raise ConfigError(f"The simulation cannot pass today, which is {left} days on.")
            _play(database, folder / "exports", clock, clock.days + days)
    except sqlite3.OperationalError as error:
        raise ConfigError(
            f"Cannot run the demo in data/{DATABASE} ({error}). `whctl init DIR --demo` makes one."
        ) from None
    return OPENING_DAY + timedelta(clock.days + days - 1)


def _play(database: sqlite3.Connection, exports: Path, clock: _Clock, until: int) -> None:
    """Writes the changes and files of the days from the clock's up to `until`.

    Each `pos` table and `exports` table of chain.sql has `day`: when its row is committed, or its file arrives.
    """
    with duckdb.connect() as con:
        con.execute("set enable_progress_bar = false")
        settings = {
            "seed": clock.seed,
            "scale": clock.scale,
            "since": clock.days,
            "until": until,
            "opening": OPENING_DAY,
        }
        for name, value in settings.items():
            con.execute(f"set variable {sql.name(name)} = ?", [value])
        con.execute((_HERE / "chain.sql").read_text(encoding="utf-8"))
        is_due = f"day >= {clock.days} and day < {until}"
        for schema, table in con.execute("select schema_name, table_name from duckdb_tables() order by all").fetchall():
            if schema == "exports":
                _export(con, f"(from exports.{table} where {is_due})", exports)
            elif schema == "pos":
                _commit(con, f"(from pos.{table} where {is_due})", table, database)
    database.execute("update simulator set days = ?", (until,))
    database.commit()


def _commit(con: sql.Connection, changes: str, table: str, database: sqlite3.Connection) -> None:
    key = [name for _, name, *_, in_key in database.execute(f"pragma table_info({table})") if in_key]
    last = f"(from {changes} qualify row_number() over (partition by {sql.listed(key)} order by day desc, is_deleted desc) = 1)"
    gone = con.execute(f"select {sql.listed(key)} from {last} where is_deleted").fetchall()
    database.executemany(f"delete from {table} where {' and '.join(f'{name} = ?' for name in key)}", gone)
    rows = con.execute(f"""
        select cast(columns(* exclude (day, is_deleted)) as varchar) from {last} as changes
        where not is_deleted order by {sql.listed(key, "changes")}""")
    names = [column[0] for column in rows.description]
    while page := rows.fetchmany(100_000):
        database.executemany(f"replace into {table} ({sql.listed(names)}) values ({', '.join('?' * len(names))})", page)


def _export(con: sql.Connection, rows: str, folder: Path) -> None:
    for (name,) in con.execute(f"select distinct file from {rows}").fetchall():
        draft = folder / f".{name}"
        content = f"select * exclude (day, file) from {rows} where file = {sql.text(name)} order by all"
        if draft.suffix == ".dat":
            draft.write_bytes(
                sql.value(con, f"select string_agg(record, '' order by record) from ({content})").encode("cp037")
            )
        else:
            con.execute(f"copy ({content}) to {sql.text(str(draft))} (format {_FORMATS[draft.suffix]})")
        os.utime(draft, (time.time() - 60,) * 2)  # as if written a while ago, so that no refresh waits for it to settle
        draft.replace(folder / name)
