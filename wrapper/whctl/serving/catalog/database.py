"""The database that holds the catalogs for one kind of user."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from itertools import groupby
from typing import Any

import duckdb
from psycopg.adapt import PyFormat, Transformer
from sqlglot import exp

from whctl.common import sql
from whctl.serving.catalog.contents import Contents
from whctl.serving.catalog.functions import MACROS
from whctl.serving.catalog.translation import VECTORS, Translation
from whctl.serving.results import Field, Planned
from whctl.serving.tables import Table
from whctl.serving.translation.scopes import Context
from whctl.serving.types import Type, from_duckdb

_SCHEMA = (files("whctl.serving.catalog") / "schema.sql").read_text(encoding="utf-8")


class Catalog:
    def __init__(self, tables: Mapping[str, Table], database: str) -> None:
        con = self._con = duckdb.connect(config={"memory_limit": "200MB", "threads": 1, "temp_directory": ""})
        keywords = con.execute("select keyword_name, keyword_category from duckdb_keywords()").fetchall()
        contents = Contents(tables, database, frozenset(word for word, kind in keywords if kind != "unreserved"))
        macros = contents.functions() | MACROS
        con.execute(";".join(f"create macro whctl_{name} {', '.join(forms)}" for name, forms in macros.items()))
        con.execute(_SCHEMA)
        for name, rows in contents.rows.items():
            for columns, alike in groupby(sorted(rows, key=list), key=list):
                shape = json.dumps(
                    [
                        {
                            column: ["int8"] if column.endswith("key") or column in VECTORS else "text"
                            for column in columns
                        }
                    ]
                )
                con.execute(
                    f"insert into main.{name} by name select unnest(from_json(?, '{shape}'), recursive := true)",
                    [json.dumps(list(alike))],
                )
        con.execute(
            """create table pg_get_keywords as
            select keyword_name as word, 'R' as catcode from duckdb_keywords() where keyword_category = 'reserved' """
        )
        sizes = dict(con.execute("select table_name, estimated_size from duckdb_tables()").fetchall())
        self._functions, self._empty = frozenset(macros), frozenset(name for name, size in sizes.items() if not size)
        self._tables = frozenset([*sizes, *re.findall(r"create view (\w+)", _SCHEMA)])
        con.execute("""
            set global integer_division = true; set enable_external_access = false; set disabled_filesystems = 'LocalFileSystem';
            set lock_configuration = true""")

    @contextmanager
    def cursor(self) -> Iterator[sql.Connection]:
        with closing(self._con.cursor()) as cursor:
            yield cursor

    def planned(self, tree: exp.Expr, context: Context) -> Planned:
        query = Translation(context, self._tables, self._empty, self._functions).of(tree)
        with self.cursor() as cursor:
            relation = cursor.sql(query)
            fields = [
                Field(name, Type("int2vector") if name in VECTORS else _type_of(str(kind)))
                for name, kind in zip(relation.columns, relation.types, strict=True)
            ]
        return Planned(query, fields)

    def spellings(self, fields: Sequence[Field]) -> list[Callable[[Any], str] | None]:
        """Returns what writes each column's values as PostgreSQL's text."""
        codecs = Transformer()

        def dumped(value: Any) -> str:
            return bytes(codecs.get_dumper(value, PyFormat.TEXT).dump(value) or b"").decode().strip()

        def vector(items: list[int]) -> str:
            return " ".join(map(str, items))

        return [
            vector if field.type.name == "int2vector" else str if field.type.name == "text" else dumped
            for field in fields
        ]


def _type_of(name: str) -> Type:
    if name.endswith("[]"):
        return Type(f"{_type_of(name[:-2]).name}[]")
    if name in ("UINTEGER", "oid_", "HUGEINT") or name.startswith("STRUCT"):
        return Type("int8" if name == "HUGEINT" else "text" if name.startswith("STRUCT") else "oid")
    kind = from_duckdb(name)[0]
    return Type("text") if kind.name == "varchar" else kind
