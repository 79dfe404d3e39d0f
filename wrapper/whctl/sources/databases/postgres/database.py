"""A PostgreSQL server. Values are read in the server's own text form, which is also the form that its log gives."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from whctl.common import sql
from whctl.common.errors import DroppedError, SourceError
from whctl.config.address import Address, address_of, without_passwords
from whctl.config.tables import Column, Table
from whctl.sources.databases.database import CONNECT_SECONDS, LOCK_WAIT_SECONDS, Database, ForeignKey, Relation
from whctl.sources.databases.postgres.copying import copy_out
from whctl.sources.databases.postgres.log import LogicalLog
from whctl.sources.databases.postgres.triggers import PostgresTriggers
from whctl.sources.databases.streams import Stream
from whctl.sources.databases.table import DatabaseSource
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY, NOT_TEXT

# With row_security off, a policy that would hide rows raises an error, where they would be taken for deletes.
_SETTINGS = f"""
    set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set intervalstyle = 'iso_8601'; set extra_float_digits = 3;
    set bytea_output = 'hex'; set standard_conforming_strings = on; set row_security = off; set statement_timeout = 0;
    set idle_in_transaction_session_timeout = 0; set lock_timeout = '{LOCK_WAIT_SECONDS}s'"""
_INTEGERS = ("smallint", "integer", "bigint")
_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}
_WORTH_RETRYING = ("57P01", "57P02", "57P03", "55006", "40001")
"""The SQLSTATEs of a shutdown, a slot that a dead session still has, and a standby's conflict with recovery."""


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    return DatabaseSource(Server(address_of(url, name), without_passwords(url)))


class Server(Database):
    def __init__(self, address: Address, shown: str) -> None:
        self.address, self.shown = address, shown
        with self.explained("connect to"):
            self._con = self.connect()
            self._con.execute("begin isolation level repeatable read read only")
        self.snapshot: str = self.value("select pg_current_snapshot()::text")

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        at = self.address
        given = {"user": at.user, "password": at.password, "host": at.host, "port": at.port, "dbname": at.database}
        defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "whctl", "keepalives_idle": 60}
        options: dict[str, Any] = defaults | {name: value for name, value in given.items() if value} | at.options
        con = psycopg.connect(**options | {"autocommit": True, "client_encoding": "utf8", "prepare_threshold": None})
        con.execute(_SETTINGS)
        return con

    @contextmanager
    def explained(self, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            is_dropped = isinstance(error, psycopg.OperationalError) and error.sqlstate in (None, *_WORTH_RETRYING)
            cause = error.diag.message_primary or str(error).partition("\n")[0]
            raise (DroppedError if is_dropped else SourceError)(
                f"cannot {verb} {self.shown}: {cause.rstrip('.')}."
            ) from None

    @contextmanager
    def _reading(self) -> Iterator[psycopg.Cursor[tuple[Any, ...]]]:
        """Yields a cursor under a savepoint, so that one table's failure does not end the snapshot."""
        with self.explained(), self._con.transaction(), self._con.cursor() as cursor:
            yield cursor

    def close(self) -> None:
        self._con.close()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._reading() as cursor:
            return cursor.execute(query.encode()).fetchall()

    @contextmanager
    def streamed(self, query: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        with self._reading() as cursor, closing(cursor.stream(query.encode())) as rows:  # type: ignore[type-var]
            yield rows

    def change(self, statements: Sequence[str]) -> None:
        self._con.close()  # its own locks and snapshot would be in the way
        with self.explained("change"), self.connect() as con:
            for statement in statements:
                con.execute(statement.encode())

    def oid(self, relation: Relation) -> str:
        return f"to_regclass({sql.text(relation.quoted)})"

    def _list_relations(self) -> dict[str, Relation]:
        rows = self.rows("""
            select nspname, relname, relkind, relispartition, pg_table_is_visible(c.oid)
            from pg_class as c join pg_namespace as n on n.oid = relnamespace
            where relkind in ('r', 'p', 'v', 'm', 'f') and nspname !~ '^pg_|^information_schema$' order by 1, 2""")
        return {
            name if is_visible else f"{schema}.{name}": Relation(
                schema, name, sql.name(schema, name), "a partition" if is_partition else _KINDS.get(kind)
            )
            for schema, name, kind, is_partition, is_visible in rows
        }

    def columns(self, relation: Relation) -> dict[str, str]:
        """Returns each column's type. A domain is given as its base type, and an enum as `text`."""
        return dict(
            self.rows(f"""
            select attname, case typtype when 'd' then format_type(typbasetype, typtypmod) when 'e' then 'text'
                else format_type(atttypid, atttypmod) end
            from pg_attribute join pg_type as t on t.oid = atttypid
            where attrelid = {self.oid(relation)} and attnum > 0 and not attisdropped order by attnum""")
        )

    def definition(self, relation: Relation) -> str:
        """Returns the table's columns, types and enum labels, and its file number, which a rewrite changes."""
        return repr(
            self.rows(f"""
            select pg_relation_filenode(attrelid), attnum, attname, atttypid, atttypmod,
                array(select enumlabel::text from pg_enum where enumtypid in (atttypid, typelem, typbasetype) order by enumsortorder)
            from pg_attribute join pg_type as t on t.oid = atttypid
            where attrelid = {self.oid(relation)} and attnum > 0 order by attnum""")
        )

    def primary_key(self, relation: Relation) -> list[str]:
        found = f"from pg_constraint where conrelid = {self.oid(relation)} and contype = 'p'"
        return list(self.value(f"select {_names('conrelid', 'conkey')} {found}") or [])

    def unique_keys(self, relation: Relation) -> list[set[str]]:
        rows = self.rows(f"""
            select {_names("indrelid", "indkey[0:indnkeyatts - 1]")} from pg_index
            where indrelid = {self.oid(relation)} and indisunique and indimmediate and indisvalid
                and indpred is null and indexprs is null
                and not exists (select from pg_inherits join pg_class as c on c.oid = inhrelid
                    where inhparent = indrelid and not relispartition)""")
        return [set(names) for (names,) in rows]

    def foreign_keys(self, relation: Relation) -> list[ForeignKey]:
        parents = {(parent.schema, parent.name): parent for parent in self.relations.values()}
        rows = self.rows(f"""
            select {_names("conrelid", "conkey")}, nspname, relname, {_names("confrelid", "confkey")}
            from pg_constraint join pg_class as c on c.oid = confrelid join pg_namespace as n on n.oid = relnamespace
            where conrelid = {self.oid(relation)} and contype = 'f' and conparentid = 0 order by conname""")
        return [ForeignKey(columns, parents.get((schema, name)), to) for columns, schema, name, to in rows]

    def cell(self, value: str, stored: str, column: Column) -> str:
        return value

    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> str:
        listed = sql.listed(map(sql.text, cells))
        return f"{value} is null or {value}::text in (select unnest(array[{listed}]::text[]))"

    def always_fits(self, stored: str, column: Column) -> bool:
        return stored in _INTEGERS and column.type.sql in _INTEGERS[_INTEGERS.index(stored) :] and not column.missing

    def fetch(self, con: sql.Connection, columns: Sequence[Column], query: str, typed: Collection[Column] = ()) -> Raw:
        with tempfile.TemporaryDirectory(prefix="whctl-") as folder:
            path = Path(folder, "rows.csv")
            # A first column that is never null keeps a row of one null from being a blank line.
            with self._reading() as cursor, path.open("wb", buffering=1 << 20) as out:
                longest = copy_out(cursor, f"copy (select 1, * from ({query}) as found) to stdout (format csv)", out)
            types = {"_one": "varchar"} | {c.slot: c.type.sql if c in typed else "varchar" for c in columns}
            return Raw().with_query(
                con,
                f"""select * exclude (_one) from read_csv({sql.file(path)}, columns = {types}, auto_detect = false, header = false,
                    delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
                    max_line_size = {max(2 * longest, 1 << 21)})""",
            )

    def plain(self, cell: str, stored: str, column: Column) -> str:
        kind = column.type.kind
        if stored == "boolean":
            true, false = ("1", "0") if column.type.is_number else ("true", "false")
            return f"case {cell} when 't' then '{true}' when 'f' then '{false}' end"
        if stored == "bytea":
            return f"{cell}[3:]" if kind == "blob" else f"if({cell} is not null, {sql.text(NOT_TEXT)}, null)"
        if stored == "money":  # written for the server's locale, always with all of its decimal places
            places = self.value("select scale(0::money::numeric)")
            units = f"cast(regexp_replace({cell}, '[^0-9]', '', 'g') as decimal(20)) * if(regexp_matches({cell}, '[-(]'), -1, 1)"
            return f"cast({units} * {10**-places:.{places}f} as varchar)"
        if stored.endswith("[]") and kind != "text":
            return f"if({cell} is not null, '{FAULTY}an array: declare the column varchar', null)"
        if stored.startswith(("numeric", "real", "double")) and kind != "text":
            return f"if({cell} = 'NaN', '{FAULTY}NaN is not a number', {cell})"
        return f"hex(encode({cell}))" if kind == "blob" else cell

    def _open_stream(self, table: Table) -> Stream:
        return LogicalLog(self, table.slot_name) if table.technique.reads_log else PostgresTriggers(self)

    def require_whole_table(self, relation: Relation) -> None:
        """Refuses a table that is partitioned or inherited from.

        Dropping or truncating a partition removes rows with no sign in its parent's log or triggers.
        """
        if self.value(
            f"select relkind = 'p' or exists (select from pg_inherits where inhparent = oid) from pg_class where oid = {self.oid(relation)}"
        ):
            raise SourceError(
                "it is partitioned or inherited from, so its changes cannot all be followed. Use `timestamp` or `compare`."
            )


def _names(table: str, numbers: str) -> str:
    return f"""array(select attname::text from unnest({numbers}) with ordinality as part (number, place)
        join pg_attribute on attrelid = {table} and attnum = number order by place)"""
