"""A database that SQLAlchemy has a dialect for. Values come from the driver as they are, with none of SQLAlchemy's conversions."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from whctl.common import sql
from whctl.common.errors import ConfigError, DroppedError, SourceError
from whctl.config.address import Address
from whctl.config.tables import Column
from whctl.sources.databases.database import Condition, Database, ForeignKey, Relation
from whctl.sources.databases.generic.cells import as_text, type_name
from whctl.sources.raw import Raw

_SNAPSHOTS = {"mssql": "SNAPSHOT", "oracle": "SERIALIZABLE"}
"""The isolation level that reads one snapshot and blocks no writer, where that is not the driver's default."""
_ROWS_AT_ONCE = 200
_AMBIGUOUS = "one of two whose names differ only in case, which SQLAlchemy cannot tell apart"
_ANY_TIME_ZONE = timedelta(days=1)

warnings.filterwarnings(
    "ignore", "Did not recognize type|Unknown type", sa.exc.SAWarning
)  # such a column is read as text


class GenericDatabase(Database):
    marks_cells = True

    def __init__(self, address: Address, shown: str) -> None:
        self.shown, self._secrets, options = shown, address.secrets, dict(address.options)
        self._schema, isolation = options.pop("schema", None), options.pop("isolation_level", None)
        url = sa.URL.create(
            address.scheme, address.user or None, address.password or None, address.host or None, address.port,
            address.database or None, options,
        )  # fmt: skip
        with self._explained("connect to"):
            try:
                engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
            except sa.exc.NoSuchModuleError:
                raise ConfigError(
                    f"{shown}: SQLAlchemy has no dialect for {address.scheme}://. Install the package that has it, or mend the URL."
                ) from None
            except ImportError as error:
                raise ConfigError(
                    f"{shown} needs a driver. Install the package that has the module {error.name}."
                ) from None
            try:
                self._con = engine.connect()
            except TypeError as error:  # the driver got an option that it does not know
                raise ConfigError(f"{shown}: {error}.") from None
            if isolation := isolation or _SNAPSHOTS.get(engine.dialect.name):
                self._con.execution_options(isolation_level=isolation)
            self._catalog = sa.inspect(self._con)

    @contextmanager
    def _explained(self, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, UnicodeError) as error:
            cause = " ".join(str(getattr(error, "orig", None) or error).split())
            for secret in self._secrets:
                cause = cause.replace(secret, "***")
            kind = DroppedError if getattr(error, "connection_invalidated", False) else SourceError
            raise kind(f"cannot {verb} {self.shown}: {cause.rstrip('.')}.") from None

    def close(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self._con.close()

    def name(self, *parts: str) -> str:
        """Leaves a column's name as it is, since SQLAlchemy quotes it."""
        return parts[-1]

    def find(self, wanted: str) -> Relation:
        schema, _, _ = wanted.rpartition(".")
        if schema and wanted not in self.relations:
            self.relations.update({f"{schema}.{name}": each for name, each in self._relations_in(schema).items()})
        if (found := super().find(wanted)).unlike_a_table == _AMBIGUOUS:
            raise SourceError(f"{wanted} is {_AMBIGUOUS}. Read it through a view.")
        return found

    def _list_relations(self) -> dict[str, Relation]:
        return self._relations_in(self._schema)

    def _relations_in(self, schema: str | None) -> dict[str, Relation]:
        with self._explained():
            tables = self._catalog.get_table_names(schema)
            kinds: dict[str, str | None] = {name: _AMBIGUOUS if tables.count(name) > 1 else None for name in tables}
            with suppress(NotImplementedError):
                kinds |= dict.fromkeys(self._catalog.get_view_names(schema), "a view")
        return {name[:]: Relation(schema or "", name, name, kinds[name]) for name in sorted(kinds)}

    def _ask(self, what: str, relation: Relation) -> Any:
        """Asks the catalog about a table. A dialect need not know its keys."""
        with self._explained(), suppress(NotImplementedError):
            return getattr(self._catalog, f"get_{what}")(relation.name, relation.schema or None)
        return {}

    def columns(self, relation: Relation) -> dict[str, str]:
        return {column["name"][:]: type_name(column["type"]) for column in self._ask("columns", relation)}

    def primary_key(self, relation: Relation) -> list[str]:
        return list(self._ask("pk_constraint", relation).get("constrained_columns", []))

    def unique_keys(self, relation: Relation) -> list[set[str]]:
        """Lists none, so that extraction checks each key itself."""
        return []

    def foreign_keys(self, relation: Relation) -> list[ForeignKey]:
        return [
            ForeignKey(
                key["constrained_columns"],
                self.relations.get(key["referred_table"]) if key["referred_schema"] in (None, self._schema) else None,
                key["referred_columns"],
            )
            for key in self._ask("foreign_keys", relation)
        ]

    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> Condition:
        """Lets through every row from the day of the earliest cell on, since dialects differ in how they compare times."""
        try:
            return self.is_since(
                value, stored, min((datetime.fromisoformat(cell).date() for cell in cells), default=date.max)
            )
        except ValueError:
            return None

    def is_since(self, value: str, stored: str, day: date) -> Condition:
        """Returns the column's name and its least value."""
        if not stored.startswith(("date", "timestamp")) or day.year < 1900:
            return None
        since = day - _ANY_TIME_ZONE
        return value, since if stored == "date" else datetime(since.year, since.month, since.day)

    def read_table(
        self,
        con: sql.Connection,
        relation: Relation,
        cells: Mapping[Column, str | None],
        condition: Condition,
        typed: Collection[Column],
    ) -> Raw:
        # The catalog's own names know whether they need quotes.
        every = [column["name"] for column in self._ask("columns", relation)]
        if alike := next((name for name in cells.values() if every.count(name) > 1), None):
            raise SourceError(f"its column {alike} is {_AMBIGUOUS}. Read it through a view.")
        by_name: dict[str, Any] = {name: sa.column(name) for name in every}
        stored, names = self.columns(relation), list(dict.fromkeys(filter(None, cells.values())))
        query = sa.select(*(by_name[name] for name in names)).select_from(
            sa.table(relation.name, schema=relation.schema or None)
        )
        if condition:
            query = query.where(by_name[condition[0]].is_(None) | (by_name[condition[0]] >= condition[1]))
        fields = [(names.index(name), stored[name], column) if name else None for column, name in cells.items()]
        with self._explained(), self._con.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE}) as found:
            rows = ([field and as_text(row[field[0]], *field[1:]) for field in fields] for row in found)
            return Raw().with_rows(con, list(cells), rows)
