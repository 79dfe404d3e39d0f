"""Lists the tables of the landing that hold one source table's rows, or parts of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whctl.common import sql
from whctl.config.tables import Table
from whctl.landing.landed_schema import LandedSchema, landed_schemas
from whctl.landing.log import CHANGE_COLUMNS
from whctl.landing.schema_evolution import former_id
from whctl.privacy.rules import TableRules


@dataclass(frozen=True)
class Kept:
    """A change log, or an archive table of rows that were taken out of one."""

    relation: str
    what: str
    """Its description, for messages."""
    history_id: str
    cells: dict[str, str]
    """The SQL of each known column, under the alias `edited`."""
    others: list[str]
    """The names of the columns that are no longer declared."""


@dataclass(frozen=True)
class Archives:
    con: sql.Connection
    table_id: str
    """The id under which it is landed, which is a former one until a renamed table is next extracted."""
    schema: LandedSchema

    @property
    def log(self) -> str:
        return sql.name("landing", *self.schema.place)

    @property
    def is_mine(self) -> str:
        """The condition on a `table_id` that it is this table's, or that of a history which it gave up."""
        given_up = f"regexp_replace(table_id, '[.][0-9a-f]{{32}}$', '') = {sql.text(f'restarted.{self.table_id}')}"
        return f"(table_id = {sql.text(self.table_id)} or {given_up})"

    @property
    def batches(self) -> str:
        both = "select batch_id, table_id from _whctl.batches union all select batch_id, table_id from _whctl.undone_batches"
        return f"select batch_id from ({both}) where {self.is_mine}"

    def count_keys(self) -> int:
        key = sql.listed(map(sql.name, self.schema.key or ["_row_id"]))
        return sql.count(self.con, f"(select distinct {key} from {self.log})")

    def restarted(self) -> list[str]:
        found = self.con.execute(f"select table_id from ({_TABLES}) where {self.is_mine} order by all")
        return [name for (name,) in found.fetchall()]

    def undone(self) -> list[tuple[str, str]]:
        """Lists each archive table of undone batches, with the id of the history that they were taken from."""
        return self.con.execute(f"""
            select distinct shelf, if(table_id = {sql.text(self.table_id)}, '{self.schema.history_id}', right(table_id, 32))
            from _whctl.undone_batches where {self.is_mine} and shelf in ({_TABLES}) order by all""").fetchall()

    def dropped_columns(self, history_id: str | None = None) -> dict[str, str]:
        """Returns each archive table of a dropped column, with that column's name in lower case."""
        histories = [history_id] if history_id else [self.schema.history_id, *(name[-32:] for name in self.restarted())]
        found = [name for (name,) in self.con.execute(f"{_TABLES} and starts_with(table_id, 'retired.')").fetchall()]
        return {in_whctl(name): name.split(".", 2)[2] for name in found if name.split(".")[1] in histories}

    def rows(self, table: TableRules) -> Iterator[Kept]:
        places = [(self.log, "its change log", self.schema.history_id)]
        places += [(in_whctl(name), "its undone batches", history) for name, history in self.undone()]
        places += [(in_whctl(name), "a history that --restart gave up", name[-32:]) for name in self.restarted()]
        for relation, what, history_id in places:
            there = [
                name for name, *_ in self.con.execute(f"describe {relation}").fetchall() if name not in CHANGE_COLUMNS
            ]
            found = table.find_columns(there) | ({"_row_id": "_row_id"} if "_row_id" in there else {})
            cells = {column: f"edited.{sql.name(name)}" for column, name in found.items()}
            yield Kept(relation, what, history_id, cells, [name for name in there if name not in found.values()])


_TABLES = """select table_name as table_id from duckdb_tables()
    where database_name = current_database() and schema_name = '_whctl'"""


def in_whctl(name: str) -> str:
    return sql.name("landing", "_whctl", name)


def archives_of(con: sql.Connection, tables: Sequence[Table]) -> dict[str, Archives]:
    """Returns those of every landed table, by its declared id if it has one."""
    schemas, ids = landed_schemas(con), {table.id for table in tables}
    renamed = {former_id(table, schemas, ids): table.id for table in tables if table.id not in schemas}
    return {renamed.get(name, name): Archives(con, name, schema) for name, schema in schemas.items()}
