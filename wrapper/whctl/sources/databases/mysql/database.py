"""A MySQL or MariaDB server. The server casts each value to text itself, so that no driver can alter one."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from whctl.common import sql
from whctl.common.errors import ConfigError, DroppedError, SourceError
from whctl.config.address import Address, address_of, without_passwords
from whctl.config.tables import Column, Table
from whctl.sources.databases.database import CONNECT_SECONDS, LOCK_WAIT_SECONDS, Database, ForeignKey, Relation
from whctl.sources.databases.mysql.triggers import MysqlTriggers
from whctl.sources.databases.streams import Stream
from whctl.sources.databases.table import DatabaseSource
from whctl.sources.raw import Raw
from whctl.sources.values.reading import NOT_TEXT

BINARY = re.compile(r"(var)?binary|\w*blob|geometry|(multi)?(point|linestring|polygon)|geomcollection")

_SETTINGS = f"""set time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', net_write_timeout = 3600,
    sql_select_limit = 18446744073709551615, lock_wait_timeout = {LOCK_WAIT_SECONDS}"""
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_DROPPED = (0, 1053, 1927, 2003, 2006, 2013, 4031)
"""Error numbers for a connection that is closed, killed, refused or lost."""


def connect(url: str, root: Path, name: str) -> DatabaseSource:
    return DatabaseSource(Server(address_of(url, name), without_passwords(url)))


class Server(Database):
    marks_cells = True

    def __init__(self, address: Address, shown: str) -> None:
        if unknown := address.options.keys() - set(_OPTIONS):
            raise ConfigError(f"{shown}: unknown option `{min(unknown)}`. The options are {', '.join(_OPTIONS)}.")
        self.address, self.shown = address, shown
        is_verified = "ssl_ca" in address.options or None
        self.settings: dict[str, Any] = address.options | {
            "host": address.host or None,
            "port": address.port or 3306,
            "user": address.user or None,
            "password": address.password.encode(),
            "connect_timeout": CONNECT_SECONDS,
            "ssl_verify_cert": is_verified,
            "ssl_verify_identity": is_verified,
        }
        with self.explained("connect to"):
            self._con = self.connect()
        self.rows("set transaction isolation level repeatable read")
        self.rows("start transaction with consistent snapshot, read only")

    def connect(self) -> pymysql.Connection:
        return pymysql.connect(
            **self.settings, database=self.address.database, charset="utf8mb4", autocommit=True, init_command=_SETTINGS
        )

    @contextmanager
    def explained(self, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            cause = str(error.args[-1]).rstrip(".") or "the connection is closed"
            raise (DroppedError if error.args[0] in _DROPPED else SourceError)(
                f"cannot {verb} {self.shown}: {cause}."
            ) from None

    def close(self) -> None:
        with suppress(pymysql.Error):
            self._con.close()

    def name(self, *parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def text(self, value: str) -> str:
        return f"'{pymysql.converters.escape_string(value)}'"

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.explained(), self._con.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())

    def uncommitted_rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.explained(), closing(self.connect()) as con, con.cursor() as cursor:
            cursor.execute("set transaction isolation level read uncommitted")
            cursor.execute(query)
            return list(cursor.fetchall())

    def change(self, statements: Sequence[str]) -> None:
        self.rows("commit")  # its own locks on the tables would be in the way
        with self.explained("change"), closing(self.connect()) as con, con.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def is_table(self, relation: Relation, schema: str = "table_schema", name: str = "table_name") -> str:
        """Returns the condition that picks this table in information_schema, whose own comparisons ignore case."""
        wanted = self.text(relation.name)
        return f"{schema} = database() and {name} = {wanted} and cast({name} as binary) = cast({wanted} as binary)"

    def _list_relations(self) -> dict[str, Relation]:
        schema = self.value("select database()")
        return {
            name: Relation(
                schema,
                name,
                self.name(schema, name),
                None if kind in ("BASE TABLE", "SYSTEM VERSIONED") else f"a {kind.lower()}",
            )
            for name, kind in self.rows("show full tables")
        }

    def columns(self, relation: Relation) -> dict[str, str]:
        """Returns each column's type. An enum or a set is given as `text`."""
        return dict(
            self.rows(f"""
            select column_name, cast(if(data_type in ('enum', 'set'), 'text', lower(column_type)) as char)
            from information_schema.columns where {self.is_table(relation)} order by ordinal_position""")
        )

    def definition(self, relation: Relation) -> str:
        """Returns the table's DDL and its time of creation, which is that of its last ALTER, to the second."""
        created = self.value(f"select create_time from information_schema.tables where {self.is_table(relation)}")
        return (
            f"{created} {re.sub(' AUTO_INCREMENT=[0-9]+', '', self.rows(f'show create table {relation.quoted}')[0][1])}"
        )

    def _unique_indexes(self, relation: Relation) -> dict[str, list[str]]:
        rows = self.rows(f"""
            select index_name, column_name from information_schema.statistics
            where {self.is_table(relation)} and non_unique = 0 order by index_name, seq_in_index""")
        return {index: [row[1] for row in parts] for index, parts in groupby(rows, key=lambda row: row[0])}

    def primary_key(self, relation: Relation) -> list[str]:
        return self._unique_indexes(relation).get("PRIMARY", [])

    def unique_keys(self, relation: Relation) -> list[set[str]]:
        return [set(names) for names in self._unique_indexes(relation).values()]

    def foreign_keys(self, relation: Relation) -> list[ForeignKey]:
        rows = self.rows(f"""
            select constraint_name, referenced_table_name, column_name, referenced_column_name
            from information_schema.key_column_usage where {self.is_table(relation)} and referenced_table_schema = database()
            order by constraint_name, ordinal_position""")
        groups = [list(group) for _, group in groupby(rows, key=lambda row: row[0])]
        return [
            ForeignKey([p[2] for p in parts], self.relations.get(parts[0][1]), [p[3] for p in parts])
            for parts in groups
        ]

    def cell(self, value: str, stored: str, column: Column) -> str:
        return self.as_text(value, stored)

    def as_text(self, value: str, stored: str) -> str:
        """Returns SQL that casts a value to text. No session setting affects the result, since triggers use it too."""
        if BINARY.match(stored):
            return f"hex({value})"
        if stored.startswith("timestamp"):
            in_utc = f"timestampadd(microsecond, unix_timestamp({value}) * 1000000, timestamp '1970-01-01 00:00:00')"
            return f"if({value} is null, null, if(unix_timestamp({value}) > 0, concat({in_utc}, '+00'), '0000-00-00'))"
        # A float's own text has only six digits.
        number = (
            " + 0e0"
            if stored.startswith(("float", "double"))
            else " + 0"
            if stored.startswith(("bit", "year")) or "zerofill" in stored
            else ""
        )
        return f"cast({value}{number} as char character set utf8mb4)"

    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> str:
        return f"{value} is null or {self.as_text(value, stored)} in ({sql.listed(map(self.text, cells)) or 'null'})"

    def fetch(self, con: sql.Connection, columns: Sequence[Column], query: str, typed: Collection[Column] = ()) -> Raw:
        with self.explained():
            cursor = self._con.cursor(SSCursor)
            cursor.execute(query)
            return Raw().with_rows(con, columns, cursor)

    def plain(self, cell: str, stored: str, column: Column) -> str:
        if BINARY.match(stored):
            as_text = f"if({cell} is null, null, coalesce(try(decode(unhex({cell}))), {sql.text(NOT_TEXT)}))"
            return cell if column.type.kind in ("blob", "uuid") else as_text
        if stored.startswith(("float", "double")):
            return f"cast(cast({cell} as {'float' if stored.startswith('float') else 'double'}) as varchar)"
        return f"hex(encode({cell}))" if column.type.kind == "blob" else cell

    def _open_stream(self, table: Table) -> Stream:
        if not table.technique.reads_log:
            return MysqlTriggers(self)
        from whctl.sources.databases.mysql.log import Binlog

        return Binlog(self)

    def require_whole_table(self, relation: Relation) -> None:
        """Refuses a table that is not plain InnoDB, or that has a cascading foreign key.

        InnoDB carries out a foreign key's action without firing a trigger or writing to the binlog.
        """
        engine, kind = self.rows(
            f"select engine, table_type from information_schema.tables where {self.is_table(relation)}"
        )[0]
        if (engine, kind) != ("InnoDB", "BASE TABLE"):
            raise SourceError(
                f"it is a {kind.lower()} in {engine}. Only a plain InnoDB table's changes can be followed."
            )
        cascading = self.value(f"""
            select constraint_name from information_schema.referential_constraints
            where {self.is_table(relation, "constraint_schema")} and concat(update_rule, delete_rule) regexp 'CASCADE|SET'""")
        if cascading:
            raise SourceError(
                f"its foreign key {cascading} cascades or sets null, and the server tells neither the log nor a trigger "
                "of such changes. Use `compare`."
            )
