"""The names that an expression can see."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

from whctl.serving.errors import SqlError
from whctl.serving.tables import Table
from whctl.serving.translation.values import Value
from whctl.serving.types import Type


@dataclass(frozen=True)
class Parameter:
    type: Type
    text: str | None = None
    is_bound: bool = True
    """False while a statement is only being described."""


@dataclass
class Context:
    """What one statement is translated for."""

    tables: Mapping[str, Table]
    """With only the columns that the user may see."""
    hidden: Mapping[str, Sequence[str]]
    """Each table's other columns."""
    database: str
    parameters: Sequence[Parameter]
    about_session: Callable[[str, Sequence[str]], str | None]
    """Answers a function such as current_user or current_setting, or gives None if it is not one."""
    now: datetime
    cursors: Sequence[str] = ()
    """The names of those that are open."""
    inferred: dict[int, Type] = field(default_factory=dict)
    """The types that parameters take from their use, by position."""
    is_repeatable: bool = True
    """False once the translation depends on the time or the session."""
    numbers: Iterator[int] = field(default_factory=count)


@dataclass(frozen=True)
class Named:
    name: str
    value: Value
    table: str | None = None
    is_merged: bool = False
    """USING has put another in its place, so it needs its table's name."""
    origin: tuple[str, str] | None = None
    """The table and column that it is, unchanged."""


@dataclass
class Scope:
    columns: list[Named] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    outer: "Scope | None" = None
    ctes: dict[str, tuple[str, list[Named]]] = field(default_factory=dict)
    """Each one's name in DuckDB, and its columns."""

    def inner(self) -> "Scope":
        return Scope(outer=self, ctes=dict(self.ctes))

    def own(self, name: str, table: str | None = None) -> list[Named]:
        return [
            each
            for each in self.columns
            if each.name == name and (each.table == table if table else not each.is_merged)
        ]

    def find(self, name: str, table: str | None) -> Named:
        found = self.own(name, table)
        if len(found) > 1:
            raise SqlError("42702", f'column reference "{name}" is ambiguous')
        if found:
            return found[0]
        if name in self.hidden and (not table or table in self.tables):
            hint = "It is personal, and this user was added without --sees-personal."
            raise SqlError("42501", f'permission denied for column "{name}"', hint)
        if self.outer and table not in self.tables:
            return self.outer.find(name, table)
        if table and table not in self.tables:
            raise SqlError("42P01", f'missing FROM-clause entry for table "{table}"')
        raise SqlError("42703", f'column "{name}" does not exist')
