"""The Fellegi-Sunter model, and its evaluation by Splink."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from splink import DuckDBAPI, Linker

from whctl.build.tasks.matching.kinds import LEVELS, NAMES, SAME, Field, Level, edits
from whctl.common import sql

# Splink reports its progress to whatever handlers the process has.
logging.getLogger("splink").setLevel(logging.ERROR)

PLACE = ("address", "city", "state", "postcode")
REPEATED = 0.25  # what an agreement counts for when a stronger one mostly implies it


@dataclass(frozen=True)
class Model:
    levels: dict[Field, list[Level]]  # best first, and "differs" last
    prior: float  # the chance that two records taken at random are one person

    def labels(self, field: Field) -> list[str]:
        """Returns the labels, indexed by Splink's number for the level: 0 is the worst, and -1 a missing value."""
        return [level.label for level in reversed(self.levels[field])]


def untrained(fields: list[Field], count: int) -> Model:
    return Model({field: _levels(field, fields) for field in fields}, 0.1 / max(count, 1000))


def _levels(field: Field, fields: list[Field]) -> list[Level]:
    sides = {"a": f"{field.column}_l", "b": f"{field.column}_r"}
    levels = [Level(level.label, level.condition.format(**sides), level.m, level.u) for level in LEVELS[field.kind]]
    if swapped := _swapped(field, fields):
        levels.insert(1 if field.kind in ("email", "phone") else -1, Level("swapped", swapped, 0.02, levels[0].u))
    differs = Level("differs", "else", 1 - sum(level.m for level in levels), 1 - sum(level.u for level in levels))
    return [*levels, differs]


def _crossings(field: Field, fields: Iterable[Field]) -> Iterator[tuple[Field, str, str]]:
    """Yields each column that this one may be swapped with, and two SQL conditions.

    They say that this column's left value, and its right value, is in that column of the other record.
    """
    family = NAMES if field.kind in NAMES else {field.kind} & {"address", "email", "phone"}
    agree = f"({SAME} or {edits(2, 6)} or {edits(1)})" if field.kind in (*NAMES, "address") else SAME
    for other in fields:
        if other != field and other.kind in family:
            a, b = field.column, other.column
            yield other, agree.format(a=f"{a}_l", b=f"{b}_r"), agree.format(a=f"{a}_r", b=f"{b}_l")


def _swapped(field: Field, fields: Iterable[Field]) -> str:
    conditions = []
    for other, left, right in _crossings(field, fields):
        if field.kind not in NAMES:
            conditions += [left, right]
            continue
        # Thomas Lee is not Ann Thomas: both names must cross, unless one record has a single name. That is one
        # agreement, and counts for the column in which the fuller record has it, or else for the family name.
        conditions.append(f"({left} and {right})")
        for crossed, full, single in ((left, "l", "r"), (right, "r", "l")):
            fuller = f"{other.column}_{full} is not null" if field.kind == "given_name" else "true"
            conditions.append(f"({field.column}_{single} is null and {fuller} and {crossed})")
    return " or ".join(conditions)


def _missing(field: Field, fields: Iterable[Field]) -> str:
    a, b = f"{field.column}_l", f"{field.column}_r"
    cases = [f"when {a} is null or {b} is null then not coalesce({_swapped(field, fields) or 'false'}, false)"]
    if field.kind in NAMES:
        for other, left, right in _crossings(field, fields):  # a single name, which belongs in the other column
            cases += [f"when {other.column}_l is null and {left} then {a} <> {b}"]
            cases += [f"when {other.column}_r is null and {right} then {a} <> {b}"]
    return f"case {' '.join(cases)} else false end"


def compare(db: sql.Connection, model: Model, pairs: str, people: str, into: str) -> None:
    """Makes a table of `one`, `other`, `weight` (log2 of the odds), and each field's level `gamma_…` and weight `mw_…`.

    `pairs` is a query of `one` and `other`. How common each value is, is counted in the table `people`.
    """
    db.execute(
        f"create or replace table pairs as select 0 as match_key, one as join_key_l, other as join_key_r from ({pairs})"
    )
    api = DuckDBAPI(db)
    settings = {
        "link_type": "dedupe_only",
        "probability_two_random_records_match": model.prior,
        "comparisons": [_comparison(field, model) for field in model.levels],
        "retain_intermediate_calculation_columns": True,
    }
    linker = Linker(api.register("cleaned"), settings, log_level=None, validate_settings=False)
    for field, levels in model.levels.items():
        _count_values(db, field.column, people, levels[0].u)
        linker.table_management.register_term_frequency_lookup(api.register(f"shares_{field.column}"), field.column)
    linker.table_management.register_blocked_pairs_for_predict(api.register("pairs"))
    predicted = linker.inference.predict(warning_mode="never")
    columns = (f"gamma_{f.column}, mw_{f.column} + mw_tf_adj_{f.column} as mw_{f.column}" for f in model.levels)
    db.execute(f"""
        create or replace table {into} as
        select * exclude (match_weight), round(match_weight - {_counted_twice(list(model.levels))}, 6) as weight
        from (select unique_id_l as one, unique_id_r as other, match_weight, {sql.listed(columns)} from {predicted.physical_name})""")
    predicted.drop_table_from_database_and_remove_from_cache()


def _comparison(field: Field, model: Model) -> dict[str, Any]:
    described: list[dict[str, Any]] = [
        {
            "sql_condition": level.condition,
            "label_for_charts": level.label,
            "m_probability": level.m,
            "u_probability": level.u,
        }
        for level in model.levels[field]
    ]
    described[0]["tf_adjustment_column"] = field.column
    missing = {"sql_condition": _missing(field, model.levels), "is_null_level": True}
    return {"output_column_name": field.column, "comparison_levels": [missing, *described]}


def _count_values(db: sql.Connection, column: str, people: str, usual: float) -> None:
    """Makes `shares_<column>`: each value's share of people, leaving out the pair itself.

    With few people, the share stays near `usual`.
    """
    db.execute(f"""
        create or replace table shares_{column} as
        select {column},
            greatest(count(p.unique_id) - 1, 1) / ((select count({column}) from {people}) + {1 / usual}::double) as tf_{column}
        from cleaned left join (select unique_id from {people}) as p using (unique_id)
        where {column} is not null group by {column}""")


def _counted_twice(fields: list[Field]) -> str:
    """Returns SQL for the weight that correlated fields count twice.

    The model takes fields to be independent, but neighbours share a street, postcode, city and state all at once.
    """
    excess = ["0"]
    for group in (PLACE, ("email",), ("phone",)):
        weights = [f"greatest(mw_{field.column}, 0)" for field in fields if field.kind in group]
        if len(weights) > 1:
            excess.append(f"{1 - REPEATED} * ({' + '.join(weights)} - greatest({sql.listed(weights)}))")
    return f"({' + '.join(excess)})"
