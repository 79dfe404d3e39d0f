"""Writes the query that summarises one fact, in SQL that Trino runs too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from whctl.catalog.nodes import Bridge, Dimension, Fact
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.navigator.reports.attributes import Attribute, Attributes, Path
from whctl.navigator.reports.comparing import Shift
from whctl.navigator.reports.measures import Term
from whctl.navigator.reports.periods import of_calendar


@dataclass(frozen=True)
class Summary:
    attributes: Attributes
    fact: Fact
    by: Sequence[Attribute]
    filters: Sequence[exp.Expr]
    shift: Shift | None

    def query(self, columns: Mapping[str, Attribute | Term | str]) -> str:
        """`columns` has each result column by its quoted name. A text is SQL as it stands. Balances must come on their own."""
        tables, terms = _Tables(self, "by"), [each for each in columns.values() if isinstance(each, Term)]
        groups, conditions = list(map(tables.column, self.by)), list(map(tables.condition, self.filters))
        conditions += ["facts.is_active"] * self.fact.keep_superseded
        if any(term.kind == "balance" for term in terms):
            last = _Tables(self, "last")
            periods, when = [last.column(each) for each in self.by if each.is_of_calendar], self._on_dates(last)
            conditions.append(f"facts.date_key in ({last.select(['max(facts.date_key)'], when, periods, ' ')})")
        selected = [
            f"{self._total(each, tables) if isinstance(each, Term) else each if isinstance(each, str) else tables.column(each)} as {name}"
            for name, each in columns.items()
        ]
        return "    " + tables.select(selected, conditions, groups, "\n    ")

    def _total(self, term: Term, tables: "_Tables") -> str:
        """Through a bridge, each row counts by its weight, so that the groups add up to the fact's own total."""
        value, weight = f"facts.{sql.name(term.name)}", tables.weight()
        match term.kind:
            case "rows":
                return f"sum({weight})" if weight else "count(*)"
            case "values":
                return f"sum(if({value} is not null, {weight}, null))" if weight else f"count({value})"
            case "members":
                return self._members(term.name, tables)
            case "periods":  # the same for every member, whenever it began, so that members' averages add up
                every = _Tables(self, "every")
                same = [f"{every.column(each)} = {tables.column(each)}" for each in self.by if each.is_of_calendar]
                return f"({every.select(['count(distinct facts.date_key)'], [*same, *self._on_dates(every)], [], ' ')})"
        return f"sum({value} * {weight})" if weight else f"sum({value})"

    def _members(self, name: str, tables: "_Tables") -> str:
        """A member counts once, however many versions it has. The unknown member does not count."""
        key = self.attributes.dimension(name)
        path, dimension = self.attributes.path(self.fact, key), key.dimension
        if not isinstance(dimension, Dimension):
            return f"count(distinct nullif({tables.alias(path)}.{sql.name(dimension.key)}, -1))"
        if not dimension.natural_key:
            raise ConfigError(
                f"{dimension.name} was built by an older kit, which did not record its key. Run `whctl refresh`."
            )
        alias, parts = tables.alias(path), dimension.natural_key
        member = sql.listed(map(sql.name, parts), alias)
        return f"count(distinct {member if len(parts) == 1 else f'if({alias}.{sql.name(dimension.key)} <> -1, ({member}), null)'})"

    def _on_dates(self, tables: "_Tables") -> list[str]:
        found = []
        for condition in self.filters:
            on_dates = {attribute.is_of_calendar for attribute in used_by(self.attributes, [condition])}
            if len(on_dates) > 1:
                raise ConfigError(
                    "For a balance, a filter cannot mix dates with other attributes. Give each its own --where."
                )
            found += [tables.condition(condition)] if on_dates == {True} else []
        return found


def used_by(attributes: Attributes, filters: Iterable[exp.Expr]) -> list[Attribute]:
    return [
        attributes.named(each.table.lower(), each.name.lower())
        for parsed in filters
        for each in parsed.find_all(exp.Column)
    ]


class _Tables:
    """The fact, and whatever is joined to it as columns are asked for."""

    def __init__(self, summary: Summary, prefix: str) -> None:
        self.summary, self.prefix, self.joins = summary, prefix, dict[Path, str]()
        self.weighing = set[Path]()
        """The bridges that a group or a filter goes through."""
        shift = summary.shift
        self._compared = summary.attributes.path(summary.fact, shift.date) if shift else None
        self._moved = sql.name(f"{prefix}_compared_date")

    def alias(self, path: Path) -> str:
        alias, (key, star) = sql.name("_".join([self.prefix, *(key for key, _ in path)])), path[-1]
        before = self.alias(path[:-1]) if path[1:] else "facts"
        self.joins.setdefault(
            path, f"join {star.sql} as {alias} on {alias}.{sql.name(star.key)} = {before}.{sql.name(key)}"
        )
        return alias

    def column(self, attribute: Attribute) -> str:
        path = self.summary.attributes.path(self.summary.fact, attribute)
        self.weighing |= {path[: n + 1] for n, (_, star) in enumerate(path) if isinstance(star, Bridge)}
        is_moved = path == self._compared and Shift.moves(attribute)
        return f"{self._moved if is_moved else self.alias(path)}.{sql.name(attribute.column)}"

    def condition(self, parsed: exp.Expr) -> str:
        def qualified(node: exp.Expr) -> exp.Expr:
            return (
                exp.var(self.column(*used_by(self.summary.attributes, [node])))
                if isinstance(node, exp.Column)
                else node
            )

        return f"({parsed.transform(qualified).sql('duckdb', comments=False)})"

    def weight(self) -> str:
        weights = sorted(f"{self.alias(path)}.weight" for path in self.weighing)
        return " * ".join([f"cast({weights[0]} as decimal(38, 9))", *weights[1:]]) if weights else ""

    def select(self, columns: list[str], conditions: list[str], groups: list[str], separator: str) -> str:
        moved = []
        if (shift := self.summary.shift) and self._compared:
            own, calendar = self.alias(self._compared), self._compared[-1][1]
            moved = [
                f"join {calendar.sql} as {self._moved} on {self._moved}.date = cast({own}.date + {shift.interval} as date)"
            ]
            conditions = [*conditions, f"{of_calendar(shift.period, self._moved)} <= ({self._last_period(shift)})"]
            if shift.period == "day" and "month" in shift.interval and shift.date in self.summary.by:
                conditions.append(
                    f"{self._moved}.day_of_month = {own}.day_of_month"
                )  # 29 February has no day to go with
        clauses = [
            f"select {', '.join(columns)}",
            f"from {self.summary.fact.sql} as facts",
            *self.joins.values(),
            *moved,
        ]
        clauses += [f"where {' and '.join(conditions)}"] * bool(conditions) + [f"group by {sql.listed(groups)}"] * bool(
            groups
        )
        return separator.join(clauses)

    def _last_period(self, shift: Shift) -> str:
        """A period after the last that any of the report's facts reaches has not come yet."""
        attributes, lasts = self.summary.attributes, []
        for fact in attributes.facts:
            tables = _Tables(Summary(attributes, fact, [], [], None), "reached")
            period = of_calendar(shift.period, tables.alias(attributes.path(fact, shift.date)))
            lasts.append(
                tables.select([f"max({period}) as period"], ["facts.is_active"] * fact.keep_superseded, [], " ")
            )
        return f"select max(period) from ({' union all '.join(lasts)})"
