"""Drills across: summarises each fact on its own, and lines the results up on conformed attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import (
    Fact,
    Keyed,
    PeriodicSnapshot,
)
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion
from whctl.navigator.joins import conjuncts
from whctl.navigator.periods import PERIODS, with_periods


@dataclass(frozen=True)
class _Attribute:
    dimension: Keyed
    column: str
    role: str | None


@dataclass(frozen=True)
class _Measure:
    fact: Fact
    column: str
    is_balance: bool


def report_sql(
    catalog: Graph, standards: Mapping[str, Any], measures: Sequence[str], by: Sequence[str], filters: Sequence[str]
) -> str:
    terms = {name: _terms(name, standards) for name in measures}
    found = {term: _measure(catalog, standards, term) for parts in terms.values() for term in parts}
    report = _Report(catalog, list(dict.fromkeys(measure.fact for measure in found.values())), by, filters)
    groups = list(dict.fromkeys((measure.fact, measure.is_balance) for measure in found.values()))
    parts = [
        report.summary(
            fact,
            is_balance,
            {t: m.column if (m.fact, m.is_balance) == (fact, is_balance) else None for t, m in found.items()},
        )
        for fact, is_balance in groups
    ]
    # Each part has one row per group, so max() picks its figure, and keeps a group that only one part has.
    figures = {name: [f"max({sql.name(term)})" for term in its_terms] for name, its_terms in terms.items()}
    columns = [*map(sql.name, report.by)]
    columns += [
        f"{it[0] if len(it) == 1 else f'{it[0]} / nullif({it[1]}, 0)'} as {sql.name(name)}"
        for name, it in figures.items()
    ]
    grouping = (
        f"\ngroup by {sql.listed(map(sql.name, report.by))}\norder by {sql.listed(map(sql.name, report.by))}"
        if report.by
        else ""
    )
    return f"select {', '.join(columns)}\nfrom (\n" + "\n\n    union all\n\n".join(parts) + f"\n){grouping}"


def _terms(name: str, standards: Mapping[str, Any]) -> list[str]:
    """Returns the measure itself, or the two that it is the ratio of."""
    terms = [str(term).strip().lower() for term in (standards.get(name) or {}).get("ratio") or name.split("/")]
    if len(terms) > 2:
        raise ConfigError(f"{name} is not a measure, or one measure over another.")
    return terms


def _measure(catalog: Graph, standards: Mapping[str, Any], term: str) -> _Measure:
    fact_name, _, column = term.rpartition(".")
    declared = {fact: {name.lower(): given for name, given in fact.measures.items()} for fact in catalog.of_kind(Fact)}
    facts = [fact for fact, measures in declared.items() if column in measures and fact_name in ("", fact.name.lower())]
    # A snapshot or a custom fact repeats measures that are first recorded elsewhere.
    facts = [fact for fact in facts if not declared[fact][column].is_summary] or facts
    facts = [fact for fact in facts if not fact.core] or facts
    if not facts:
        raise ConfigError(
            f"No fact has the measure {term}. {suggestion(column, sorted({n for m in declared.values() for n in m}))}"
        )
    if len(facts) > 1:
        raise ConfigError(
            f"Several facts have {column}. Name one: {' or '.join(f'{fact.name}.{column}' for fact in facts)}."
        )
    adds = declared[facts[0]][column].adds or (standards.get(column) or {}).get("adds")
    if adds == "never":
        raise ConfigError(f"{column} does not add up. Report a ratio of two measures that do, such as --measure a/b.")
    if adds == "semi" and not isinstance(facts[0], PeriodicSnapshot):
        raise ConfigError(
            f"{column} is a balance, and {facts[0].name} has no periods to take it at. Make a periodic_snapshot() of it."
        )
    return _Measure(facts[0], column, adds == "semi")


class _Report:
    def __init__(self, catalog: Graph, facts: list[Fact], by: Sequence[str], filters: Sequence[str]) -> None:
        self.catalog, self.facts = catalog, facts
        asked: list[tuple[str, str, _Attribute]] = []
        for given in by:
            qualifier, _, name = given.lower().rpartition(".")
            period = PERIODS.get(name) if self._is_calendar(qualifier) else None
            for column in period or [name]:
                label = name if len(period or [name]) == 1 else column
                attribute = self._attribute(qualifier or ("dim_date" if period else ""), column)
                asked.append((qualifier, label, attribute))
        self.by = {
            f"{qualifier}.{label}"
            if qualifier and any(label == same and attribute != other for _, same, other in asked)
            else label: attribute
            for qualifier, label, attribute in asked
        }
        self.filters = [
            part for text in filters for part in conjuncts(with_periods(_condition(text), self._is_calendar))
        ]

    def _is_calendar(self, qualifier: str) -> bool:
        return not qualifier or "dim_date" in (qualifier, *(fact.keys.get(qualifier) for fact in self.facts))

    def _attribute(self, qualifier: str, column: str) -> _Attribute:
        stars = {star.name: star for star in self.catalog.of_kind(Keyed)}
        options = {
            (stars[to], key if key == qualifier else None)
            for fact in self.facts
            for key, to in fact.keys.items()
            if to in stars and qualifier in ("", key, to.lower())
        }
        if qualifier and not options:
            keys = dict.fromkeys(name for fact in self.facts for pair in fact.keys.items() for name in pair)
            raise ConfigError(
                f"{qualifier} is not a key or a dimension of this report's facts. {suggestion(qualifier, keys)}"
            )
        found = sorted(
            ((star, role) for star, role in options if column in star.columns), key=lambda option: option[0].name
        )
        found = [
            option for option in found if all(option[0].name in fact.keys.values() for fact in self.facts)
        ] or found
        if not found:
            known = sorted({name for star, _ in options for name in star.columns})
            raise ConfigError(
                f"No dimension of {' or '.join(fact.name for fact in self.facts)} has {column}. {suggestion(column, known)}"
            )
        if len(found) > 1:
            raise ConfigError(
                f"Several dimensions have {column}. Name one: {' or '.join(f'{star.name}.{column}' for star, _ in found)}."
            )
        return _Attribute(found[0][0], column, found[0][1])

    def _role(self, fact: Fact, attribute: _Attribute) -> str:
        dimension = attribute.dimension
        roles = [key for key, to in fact.keys.items() if to == dimension.name and attribute.role in (None, key)]
        if not roles:
            raise ConfigError(
                f"{fact.name} has no {attribute.role or dimension.name}, so it cannot be reported by {attribute.column}."
            )
        dated = [key.lower() for key, column in fact.dates.items() if column == fact.occurred_at]
        usual = [role for role in roles if role in (dimension.key, *dated)] or roles
        if len(usual) > 1:
            raise ConfigError(
                f"{fact.name} has {dimension.name} in several roles. Name one: {' or '.join(f'{r}.{attribute.column}' for r in roles)}."
            )
        return usual[0]

    def summary(self, fact: Fact, is_balance: bool, measures: dict[str, str | None]) -> str:
        """Returns the query that summarises one fact, in SQL that Trino runs too.

        A measure mapped to None is null in it.
        """
        joined: dict[str, Keyed] = {}

        def column(attribute: _Attribute) -> str:
            role = self._role(fact, attribute)
            joined[role] = attribute.dimension
            return sql.name(f"by_{role}", attribute.column)

        def condition(parsed: exp.Expr) -> str:
            def qualified(node: exp.Expr) -> exp.Expr:
                is_column = isinstance(node, exp.Column)
                return (
                    exp.var(column(self._attribute(node.text("table").lower(), node.name.lower())))
                    if is_column
                    else node
                )

            return f"({parsed.transform(qualified).sql('duckdb', comments=False)})"

        def tables(roles: Sequence[str]) -> list[str]:
            joins = (
                f"join {joined[r].sql} as {sql.name(f'by_{r}')} on {sql.name(f'by_{r}', joined[r].key)} = facts.{sql.name(r)}"
                for r in roles
            )
            return [f"from {fact.sql} as facts", *joins]

        columns = [f"{column(attribute)} as {sql.name(label)}" for label, attribute in self.by.items()]
        conditions = [
            *map(condition, self.filters),
            *(["facts.is_active"] if fact.keep_superseded else []),
        ]
        if is_balance:
            periods = [column(attribute) for attribute in self.by.values() if attribute.dimension.name == "dim_date"]
            when = " and ".join(condition(parsed) for parsed in self.filters if self._is_on_dates(parsed))
            last_days = ["select max(facts.date_key)", *tables([role for role in joined if role == "date_key"])]
            last_days += [f"where {when}"] * bool(when) + [f"group by {sql.listed(periods)}"] * bool(periods)
            conditions.append(f"facts.date_key in ({' '.join(last_days)})")
        sums = {term: f"sum(facts.{sql.name(name)})" if name else "null" for term, name in measures.items()}
        columns += [f"{total} as {sql.name(term)}" for term, total in sums.items()]
        clauses = [
            f"select {', '.join(columns)}",
            *tables(list(joined)),
            *([f"where {' and '.join(conditions)}"] if conditions else []),
        ]
        grouping = [f"group by {sql.listed(map(column, self.by.values()))}"] if self.by else []
        return "    " + "\n    ".join([*clauses, *grouping])

    def _is_on_dates(self, parsed: exp.Expr) -> bool:
        on_dates = {
            self._attribute(c.table.lower(), c.name.lower()).dimension.name == "dim_date"
            for c in parsed.find_all(exp.Column)
        }
        if len(on_dates) > 1:
            raise ConfigError(
                "For a balance, a filter cannot mix dates with other attributes. Give each its own --where."
            )
        return on_dates == {True}


def _condition(text: str) -> exp.Expr:
    try:
        parsed = sqlglot.condition(text, dialect="duckdb")
    except sqlglot.errors.SqlglotError:
        raise ConfigError(f"--where {text} is not a SQL condition. Write it like: \"region = 'West'\".") from None
    if parsed.find(exp.Query):
        raise ConfigError("--where takes a condition on attributes, with no subquery.")
    return parsed
