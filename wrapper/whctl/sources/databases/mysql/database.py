"""A MySQL or MariaDB server. The server casts each value to text itself, so that no driver can alter one."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.config.address import Address
from whctl.config.tables import Column
from whctl.sources.databases.database import (
    Condition,
    ForeignKey,
    NativeDatabase,
    Relation,
)
from whctl.sources.databases.mysql.session import Session
from whctl.sources.raw import Raw
from whctl.sources.values.reading import NOT_TEXT

BINARY = re.compile(r"(var)?binary|\w*blob|vector|geometry|(multi)?(point|linestring|polygon)|geomcollection")
_CASCADES = re.compile(r"(?m)^\s*CONSTRAINT `?(.*?)`? FOREIGN KEY .* ON (?:DELETE|UPDATE) (?:CASCADE|SET)")
_TEXT = re.compile(r"(var)?char|\w*text|json")


class Server(NativeDatabase):
    marks_cells = True

    def __init__(self, address: Address, shown: str) -> None:
        self.session, self.shown = Session(address, shown), shown

    def close(self) -> None:
        self.session.close()

    def name(self, *parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def text(self, value: str) -> str:
        return f"'{pymysql.converters.escape_string(value)}'"

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.session.rows(query)

    def change(self, statements: Sequence[str]) -> None:
        self.session.change(statements)

    def script(self, statements: Sequence[str]) -> str:
        """Changes the client's delimiter around a trigger, whose body has semicolons."""
        return "".join(f"delimiter ;;\n{each};;\ndelimiter ;\n" if ";" in each else f"{each};\n" for each in statements)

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
        """Returns SQL that gives a value as text or bytes. No session setting affects the result, since triggers use it too."""
        if BINARY.match(stored) or _TEXT.match(stored):  # a function gives null for a result past max_allowed_packet
            return value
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
        with self.session.reading():
            cursor = self.session.con.cursor(SSCursor)
            cursor.execute(query)
            return Raw().with_rows(con, columns, cursor, default=in_hex)

    def read_table(
        self,
        con: sql.Connection,
        relation: Relation,
        cells: Mapping[Column, str | None],
        condition: Condition,
        typed: Collection[Column],
    ) -> Raw:
        raw = super().read_table(con, relation, cells, condition, typed)
        self.session.require_same(None if relation.unlike_a_table else relation.name)
        return raw

    def plain(self, cell: str, stored: str, column: Column) -> str:
        if BINARY.match(stored):
            as_text = f"if({cell} is null, null, coalesce(try(decode(unhex({cell}))), {sql.text(NOT_TEXT)}))"
            return cell if column.type.kind in ("blob", "uuid") else as_text
        if stored.startswith(("float", "double")):
            return f"cast(cast({cell} as {'float' if stored.startswith('float') else 'double'}) as varchar)"
        return f"hex(encode({cell}))" if column.type.kind == "blob" else cell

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
        # MariaDB hides information_schema.referential_constraints from a user who may only read.
        if cascading := _CASCADES.search(self.rows(f"show create table {relation.quoted}")[0][1]):
            raise SourceError(
                f"its foreign key {cascading[1]} cascades or sets null, and the server tells neither the log nor a trigger "
                "of such changes. Use `compare`."
            )


def in_hex(data: bytes) -> str:
    return data.hex().upper()
