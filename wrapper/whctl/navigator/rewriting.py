"""The edits that make an analysed SELECT read an aggregate.

Each table is replaced, under its own alias, by a subquery with the same names for the columns in use. So joins, filters
and groupings stay as they were written, and only the aggregate calls change.
"""

import re
from typing import Any

from whctl.catalog.nodes import Fact, Keyed
from whctl.common import sql
from whctl.navigator.analysis import Analysis, Call
from whctl.navigator.dates import first_day
from whctl.navigator.joins import Source
from whctl.navigator.marking import Edit, Marked
from whctl.navigator.needs import Summary


def edits_for(analysis: Analysis, aggregate: Summary, marked: Marked) -> list[Edit]:
    edits = [_replace_table(analysis.join.fact, _fact(analysis, aggregate))]
    for source in analysis.join.sources:
        if source.role:
            edits.append(_replace_table(source, _dimension(source, source.role, analysis, aggregate)))
    return edits + [_replace_call(call, analysis.join.fact, aggregate, marked) for call in analysis.calls]


def _fact(analysis: Analysis, aggregate: Summary) -> str:
    join = analysis.join
    roles = dict.fromkeys([*filter(None, (source.role for source in join.sources)), *analysis.columns])
    # A dimension of which no column is used becomes one row, to which every row joins.
    columns = [
        f"{sql.name(aggregate.levels[role].key) if role in analysis.columns else 0} as {sql.name(role)}"
        for role in roles
    ]
    stored = ["row_count", *(aggregate.stored[measure] for measure in sorted(analysis.need.measures))]
    columns += [f"{sql.name(column)} as {_hidden(column)}" for column in stored]
    columns += ["true as is_active"] if join.fact.star.keep_superseded else []
    return f"(select {', '.join(columns)} from {aggregate.star.sql})"


def _dimension(source: Source[Keyed], role: str, analysis: Analysis, aggregate: Summary) -> str:
    key = source.star.key
    if role not in analysis.columns:
        return f"(select 0 as {sql.name(key)})"
    level = aggregate.levels[role].dimension
    columns = [f"{sql.name(level.key)} as {sql.name(key)}", *map(sql.name, sorted(analysis.columns[role] - {key}))]
    columns += [f"{first_day(analysis.periods[role])} as {sql.name('date')}"] if role in analysis.periods else []
    return level.sql if level is source.star else f"(select {', '.join(columns)} from {level.sql})"


def _replace_table(source: Source[Any], replacement: str) -> Edit:
    parts, alias = source.node.parts, "" if source.node.alias else f" as {sql.name(source.node.name)}"
    return parts[0].meta["start"], parts[-1].meta["end"] + 1, replacement + alias


def _replace_call(call: Call, fact: Source[Fact], aggregate: Summary, marked: Marked) -> Edit:
    start, end, with_filter = marked.call_span(call.node)

    def over_summary(function: str, stored: str) -> str:
        column = aggregate.stored[stored, call.expression] if call.expression else "row_count"
        return f"{function}({sql.name(fact.node.alias_or_name)}.{_hidden(column)}){marked.text[end:with_filter]}"

    if call.function == "count":
        replacement = f"cast(coalesce({over_summary('sum', 'count')}, 0) as bigint)"
    elif call.expression and call.function in ("avg", "mean"):
        # As DuckDB's own avg does it: one division, of two whole numbers.
        places = re.search(r",(\d+)\)", aggregate.star.columns[aggregate.stored["sum", call.expression].lower()])
        unit = 10 ** int(places[1]) if places else 1
        total, count = over_summary("sum", "sum"), over_summary("sum", "count")
        replacement = f"(cast(cast({total} * {unit} as hugeint) as double) / nullif({count} * {unit}, 0))"
    else:
        replacement = over_summary(call.function, call.function)
    return start, with_filter, replacement


def _hidden(column: str) -> str:
    """Returns a name for a stored column that cannot clash with an alias in the query."""
    return sql.name(f"whctl {column}")
