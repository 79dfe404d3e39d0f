"""Scores the pairs of records that may be one person, from nothing but the kinds of their columns."""

import csv
import tempfile
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from whctl.build.tasks.matching.blocking import LARGEST_BLOCK, find_candidates
from whctl.build.tasks.matching.cleaning import clean
from whctl.build.tasks.matching.kinds import KINDS
from whctl.common import sql
from whctl.common.errors import ConfigError

if TYPE_CHECKING:
    from whctl.build.tasks.matching.model import Model

MEMORY = "1500MB"  # beyond it, DuckDB works from disk
HOPELESS = -15  # training does not lift a pair of this weight, by the priors, to even odds
SCORED = "(one bigint, other bigint, score double, reason varchar)"


def score_pairs(con: sql.Connection, records: str, kinds: Mapping[str, str], floor: float) -> None:
    """Makes the temporary table `whctl_scored`: the pairs of `records` whose score is at least `floor`."""
    _check(kinds)
    con.execute(f"create or replace temp table whctl_scored {SCORED}")
    if not kinds:
        return
    with tempfile.TemporaryDirectory(prefix="whctl-") as name:
        folder = Path(name)
        given, scored = folder / "records.parquet", folder / "scored.parquet"
        columns = sql.listed(f"cast({sql.name(column)} as varchar) as c{i}" for i, column in enumerate(kinds))
        con.execute(f"copy (select record, {columns} from {sql.name(records)}) to {sql.text(str(given))}")
        # Splink makes tables and needs a setting, so it gets a database of its own.
        memory = sql.memory_limit(at_most=MEMORY)
        with duckdb.connect(config={"memory_limit": str(memory), "temp_directory": str(folder / "spill")}) as db:
            db.execute("set enable_progress_bar = false; set lambda_syntax = 'enable_single_arrow'")
            db.execute(f"set preserve_insertion_order = false; create table scored {SCORED}")
            _score(db, f"read_parquet({sql.file(given)})", kinds, folder)
            db.execute(f"copy (select * from scored where score >= {float(floor)}) to {sql.text(str(scored))}")
        con.execute(f"insert into whctl_scored select * from read_parquet({sql.file(scored)}) order by one, other")


def _check(kinds: Mapping[str, str]) -> None:
    for column, kind in kinds.items():
        if kind not in KINDS:
            raise ConfigError(f"Column {column} is of the unknown kind {kind!r}. Use one of: {', '.join(KINDS)}.")
    if find_spec("splink") is None:
        raise ConfigError("Probabilistic matching needs Splink. Install it with: pip install 'whctl[matching]'")


def _score(db: sql.Connection, source: str, kinds: Mapping[str, str], folder: Path) -> None:
    from whctl.build.tasks.matching import household_guard, training
    from whctl.build.tasks.matching.model import compare, untrained

    fields = clean(db, source, kinds)
    count = sql.value(db, "select count(*) from cleaned")
    find_candidates(db, fields, count)
    if not sql.value(db, "select count(*) from candidates"):
        return
    model = training.train(db, untrained(fields, count), count)
    _shortlist(db, folder)
    compare(db, model, "select * from shortlist", "people", "second_pass")
    held = household_guard.ceilings(db, model, "second_pass")
    _load(db, folder, "held", "one bigint, other bigint, ceiling double, doubt varchar", held)
    db.execute(f"""
        insert into scored
        select least(l.record, r.record), greatest(l.record, r.record), round(least(chance, ceiling), 6),
            concat_ws('; ', {_reason(model)}, case when chance > ceiling then doubt end)
        from (select *, 1 / (1 + pow(2, -weight)) as chance from second_pass) as pair
        left join held using (one, other)
        join cleaned as l on l.unique_id = pair.one
        join cleaned as r on r.unique_id = pair.other""")


def _shortlist(db: sql.Connection, folder: Path) -> None:
    """Makes the table `shortlist`: the pairs that could match, and all pairs within the groups that they could form.

    The latter show which records must stay apart.
    """
    groups: dict[int, list[int]] = {}
    for pair in db.execute("select one, other from first_pass where weight > -5").fetchall():
        small, large = sorted((groups.setdefault(record, [record]) for record in pair), key=len)
        if small is not large:
            large.extend(small)
            groups.update(dict.fromkeys(small, large))
    rows = ((record, group[0], len(group)) for record, group in groups.items())
    _load(db, folder, "linked", "unique_id bigint, leader bigint, size bigint", rows)
    db.execute(f"""
        create table shortlist as
        select one, other from first_pass where weight > {HOPELESS}
        union
        select one, other from first_pass
        join linked as l on l.unique_id = one join linked as r on r.unique_id = other where l.leader = r.leader
        union
        select l.unique_id, r.unique_id from linked as l join linked as r using (leader)
        where l.unique_id < r.unique_id and l.size <= {LARGEST_BLOCK} and r.size <= {LARGEST_BLOCK}""")


def _load(db: sql.Connection, folder: Path, table: str, columns: str, rows: Iterable[tuple[object, ...]]) -> None:
    path = folder / f"{table}.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    db.execute(
        f"create table {table} ({columns}); copy {table} from {sql.file(path)} (header false, auto_detect false)"
    )


def _reason(model: "Model") -> str:
    phrases = (
        f"[null, {sql.listed(sql.text(f'{field.label} {label}') for label in model.labels(field))}][gamma_{field.column} + 2]"
        for field in model.levels
    )
    return f"concat_ws(', ', {sql.listed(phrases)})"
