"""Brings a mirrored table's columns, keys and comments up to date. It alters a table, so its grants, views and indexes stay."""

import hashlib
from typing import Any

import psycopg
from psycopg.sql import Literal

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.serving.tables import SCHEMA, Table

_LONGEST_NAME = 63
_MARK = "whctl_"


class Structure:
    def __init__(self, server: psycopg.Connection[Any], table: Table) -> None:
        self.server, self.table, self.name = server, table, sql.name(SCHEMA, table.name)
        for name in (table.name, *(column.name for column in table.columns)):
            if len(name.encode()) > _LONGEST_NAME:
                raise WhctlError(f"{table.name}: PostgreSQL would cut the name {name} to {_LONGEST_NAME} bytes.")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Runs a query in which `$table` stands for the table's OID."""
        return self.server.execute(query.replace("$table", f"to_regclass({self._text(self.name)})").encode()).fetchall()

    def run(self, statement: str) -> int:
        return self.server.execute(statement.encode()).rowcount

    def columns(self) -> dict[str, str]:
        """Returns the type of each column that it has on the server. It has none if it is not there."""
        found = """select attname, format_type(atttypid, atttypmod) from pg_attribute
            where attrelid = $table and attnum > 0 and not attisdropped"""
        return dict(self.rows(found))

    def wanted_columns(self) -> dict[str, str]:
        return {column.name: column.type.in_postgres for column in self.table.columns}

    def alter_columns(self) -> None:
        """A column is dropped and added to change its type, since older snapshots would see a rewritten table as empty."""
        there, wanted = self.columns(), self.wanted_columns()
        if not there:
            self.run(
                f"create table {self.name} ({sql.listed(f'{sql.name(name)} {kind}' for name, kind in wanted.items())})"
            )
            self.run(f"""
                create trigger whctl_note_edit after insert or update or delete or truncate on {self.name}
                for each statement execute function _whctl.note_edit()""")
            return
        grants = self.rows("""
            select attname, privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end, is_grantable
            from pg_attribute, aclexplode(attacl) where attrelid = $table and not attisdropped""")
        dropped = [f"drop column {sql.name(name)}" for name, kind in there.items() if wanted.get(name) != kind]
        added = [name for name, kind in wanted.items() if there.get(name) != kind]
        if changes := [*dropped, *(f"add column {sql.name(name)} {wanted[name]}" for name in added)]:
            self.run(f"alter table {self.name} {sql.listed(changes)}")
        for column, privilege, role, is_grantable in (grant for grant in grants if grant[0] in added):
            self.run(
                f"grant {privilege} ({sql.name(column)}) on {self.name} to {role}{' with grant option' * is_grantable}"
            )

    def constraints(self) -> dict[str, str]:
        """Returns the definition of each key that it should have, under a name that follows from that definition.

        The warehouse's tests have checked the foreign keys, so the server need not check the rows that are there.
        """
        table = self.table
        found = [f"primary key ({sql.listed(map(sql.name, table.key))})"] if table.key else []
        found += [
            f"foreign key ({sql.name(column)}) references {sql.name(SCHEMA, parent)} ({sql.name(key)}) "
            "deferrable initially deferred not valid"
            for column, (parent, key) in table.references.items()
        ]
        return {
            f"{_MARK}{each[0]}k_{hashlib.sha256(f'{table.name} {each}'.encode()).hexdigest()[:16]}": each
            for each in found
        }

    def drop_constraints(self, kind: str, *, all_of_them: bool) -> None:
        """Drops those of one kind, `p` or `f`, that whctl made and that are no longer wanted."""
        for name, columns in self._made(kind).items():
            if all_of_them or name not in self.constraints():
                self.run(f"alter table {self.name} drop constraint {name}")
                for column in columns if kind == "p" else ():
                    self.run(f"alter table {self.name} alter {sql.name(column)} drop not null")

    def add_constraints(self, kind: str) -> None:
        for name, definition in self.constraints().items():
            if definition.startswith(kind) and name not in self._made(kind):
                self.run(f"alter table {self.name} add constraint {name} {definition}")

    def comment(self) -> None:
        there = dict(
            self.rows("""
            select attname, col_description(attrelid, attnum) from pg_attribute where attrelid = $table
            union all select null, obj_description($table, 'pg_class')""")
        )
        for name, text in [
            (None, self.table.description),
            *((each.name, each.description) for each in self.table.columns),
        ]:
            if (there.get(name) or "") != text:
                self.run(
                    f"comment on {f'column {self.name}.{sql.name(name)}' if name else f'table {self.name}'} is {self._text(text)}"
                )

    def _made(self, kind: str) -> dict[str, list[str]]:
        return dict(
            self.rows(f"""
            select conname, array(select attname::text from pg_attribute where attrelid = conrelid and attnum = any(conkey))
            from pg_constraint where conrelid = $table and conname ~ '^{_MARK}{kind}k_[0-9a-f]{{16}}$'""")
        )

    def _text(self, text: str) -> str:
        return Literal(text).as_string(self.server)
