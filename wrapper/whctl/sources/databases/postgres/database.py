"""A PostgreSQL server. Values are read in the server's own text form, which is also the form that its log gives."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from whctl.common import sql
from whctl.common.errors import DroppedError, SourceError
from whctl.config.address import Address
from whctl.config.tables import Column
from whctl.sources.databases.database import (
    ForeignKey,
    NativeDatabase,
    Relation,
)
from whctl.sources.databases.postgres.copying import copy_out
from whctl.sources.databases.postgres.session import Session
from whctl.sources.raw import Raw
from whctl.sources.values.reading import FAULTY, NOT_TEXT

_INTEGERS = ("smallint", "integer", "bigint")
_KINDS = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}
# The tables that this transaction has locked, and that are no longer as its snapshot of the catalog has them.
_REPLACED = """
    select identity
    from pg_locks as held
    cross join pg_identify_object('pg_class'::regclass, relation, 0) as now
    left join pg_class as was on was.oid = relation
    where pid = pg_backend_pid() and locktype = 'relation' and now.type <> 'index' and now.schema !~ '^pg_' and (
        was.oid is null
        or relfilenode <> coalesce(pg_relation_filenode(relation), 0)
        or quote_ident(relname) <> now.name
        or relkind = 'p' and array(select inhrelid from pg_inherits where inhparent = relation order by 1)
            <> array(select relid::oid from pg_partition_tree(relation) where level = 1 order by 1))"""


class Server(NativeDatabase):
    def __init__(self, address: Address, shown: str) -> None:
        self.session, self.shown = Session(address, shown), shown

    def close(self) -> None:
        self.session.close()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.session.reading() as cursor:
            return cursor.execute(query.encode()).fetchall()

    @contextmanager
    def streamed(self, query: str, *, binary: bool = False) -> Iterator[Iterator[tuple[Any, ...]]]:
        with self.session.reading() as cursor, closing(cursor.stream(query.encode(), binary=binary)) as rows:  # type: ignore[type-var]
            yield rows

    def change(self, statements: Sequence[str]) -> None:
        self.session.change(statements)

    def lock(self, relations: Collection[Relation]) -> None:
        if lockable := sorted(
            each.quoted for each in relations if each.unlike_a_table not in (_KINDS["m"], _KINDS["f"])
        ):
            self.session.lock(lockable)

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
        """Returns the table's columns and types, with their labels or fields, and its file number, which a rewrite changes."""
        return repr(
            self.rows(f"""
            select (select nullif(relfilenode, 0) from pg_class where oid = attrelid), attnum, attname, atttypid, atttypmod,
                array(select enumlabel::text from pg_enum where enumtypid in (atttypid, typelem, typbasetype) order by enumsortorder)
                    || array(select concat(field.attname, field.atttypid) from pg_attribute as field
                        join pg_type on typrelid = field.attrelid
                        where oid in (t.oid, t.typelem, t.typbasetype) order by field.attnum)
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

    def is_among(self, value: str, stored: str, column: Column, cells: Collection[str]) -> str:
        listed = sql.listed(map(sql.text, cells))
        return f"{value} is null or {value}::text in (select unnest(array[{listed}]::text[]))"

    def always_fits(self, stored: str, column: Column) -> bool:
        return stored in _INTEGERS and column.type.sql in _INTEGERS[_INTEGERS.index(stored) :] and not column.missing

    def fetch(self, con: sql.Connection, columns: Sequence[Column], query: str, typed: Collection[Column] = ()) -> Raw:
        with tempfile.TemporaryDirectory(prefix="whctl-") as folder:
            path = Path(folder, "rows.csv")
            # A first column that is never null keeps a row of one null from being a blank line.
            with self.session.reading() as cursor, path.open("wb", buffering=1 << 20) as out:
                longest = copy_out(cursor, f"copy (select 1, * from ({query}) as found) to stdout (format csv)", out)
                # TRUNCATE and some ALTERs leave a table empty to every earlier snapshot.
                if replaced := cursor.execute(_REPLACED).fetchone():
                    raise DroppedError(
                        f"{replaced[0]} was truncated, rewritten or replaced while the source was being read."
                    )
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

    def generated_columns(self, relation: Relation) -> dict[str, bool]:
        """Returns the table's generated columns, each with whether it is stored."""
        found = f"from pg_attribute where attrelid = {self.oid(relation)} and attgenerated <> '' and not attisdropped"
        return dict(self.rows(f"select attname, attgenerated = 's' {found}"))

    def is_partitioned(self, relation: Relation) -> bool:
        return bool(self.value(f"select relkind = 'p' from pg_class where oid = {self.oid(relation)}"))

    def require_whole_table(self, relation: Relation) -> None:
        if not self.is_partitioned(relation) and self.value(
            f"select true from pg_inherits where inhparent = {self.oid(relation)}"
        ):
            raise SourceError(
                "other tables inherit from it, so its changes cannot all be followed. Use `timestamp` or `compare`."
            )


def _names(table: str, numbers: str) -> str:
    return f"""array(select attname::text from unnest({numbers}) with ordinality as part (number, place)
        join pg_attribute on attrelid = {table} and attnum = number order by place)"""
