"""The publication through which PostgreSQL's log is read, and the replica identity of its tables.

A published table whose identity the server cannot use refuses every UPDATE and DELETE. FULL stays usable whatever happens to the
table's keys, and gives whole rows. But from PostgreSQL 18 on, one virtual generated column makes it unusable. So there, and in
any table that has generated columns and could be upgraded, the declared key's index is the identity.
"""

import json
from collections.abc import Sequence
from functools import cached_property

from whctl.common import sql
from whctl.common.errors import SourceError
from whctl.sources.databases.postgres.database import Server
from whctl.sources.databases.postgres.session import in_transaction
from whctl.sources.databases.table import DatabaseTable

_COMMENT = "Read by whctl. The replica identities to put back: "


class Publication:
    def __init__(self, database: Server, name: str, slot: str) -> None:
        self.database, self.name, self._slot, self._quoted = database, name, slot, sql.name(name)

    def membership(self, table: DatabaseTable) -> int | None:
        """Returns the oid of the table's membership, which is new each time that it is added. None unless all its changes are published."""
        found: int | None = self.database.value(f"""
            select member.oid from pg_publication_rel as member join pg_publication as p on p.oid = prpubid
            where pubname = {sql.text(self.name)} and prrelid = {self.database.oid(table.relation)}
                and pubinsert and pubupdate and pubdelete and pubtruncate and not pubviaroot
                and to_json(member) ->> 'prqual' is null""")
        return found

    @cached_property
    def exists(self) -> bool:
        return bool(self.database.value(f"select true from pg_publication where pubname = {sql.text(self.name)}"))

    @cached_property
    def has_generated_columns(self) -> bool:
        """Whether it publishes stored generated columns, as it can from PostgreSQL 18 on."""
        setting = "select to_json(p) ->> 'pubgencols' from pg_publication as p where pubname = "
        return bool(self.database.value(setting + sql.text(self.name)) == "s")

    def add(self, tables: Sequence[DatabaseTable]) -> list[str]:
        """Returns the SQL that publishes these tables, each with an identity that is safe."""
        statements = [] if self.exists else [f"create publication {self._quoted}"]
        if self.database.session.version >= 18 and not self.has_generated_columns:
            statements.append(f"alter publication {self._quoted} set (publish_generated_columns = stored)")
        originals, shared, locked, mode = self._originals(own=True), self._originals(own=False), [], "share"
        for name, table in {table.relation.quoted: table for table in tables}.items():
            has, wants = self._identity(table), self.safe_identity(table)
            if name in shared:
                originals.setdefault(name, shared[name])
            if has != wants:
                originals.setdefault(name, has)
                statements.append(f"alter table {name} replica identity {wants}")
                mode = "access exclusive"
            if not self.membership(table):
                statements.append(f"alter publication {self._quoted} add table {name}")
            if has != wants or not self.membership(
                table
            ):  # the lock waits for open writers, whose changes would be missed
                locked.append(name)
        if originals != self._originals(own=True):
            statements.append(self._recording(originals))
        return in_transaction(locked, mode, statements) if statements else []

    def drop(self, tables: Sequence[DatabaseTable], *, is_last: bool) -> list[str]:
        """Returns the SQL that takes these tables out, and puts back the identity of each that no other publication has."""
        members = sorted({table.relation.quoted for table in tables if self.membership(table)})
        if not self.exists or not (is_last or members):
            return []
        originals, restored = self._originals(own=True), {}
        for name in list(originals) if is_last else members:
            if (original := originals.pop(name, None)) and self._can_restore(name, original):
                restored[name] = original
        if is_last:
            statements = [f"drop publication {self._quoted}"]
        else:
            statements = [
                f"alter publication {self._quoted} drop table {', '.join(members)}",
                self._recording(originals),
            ]
        statements += [f"alter table {name} replica identity {original}" for name, original in restored.items()]
        return in_transaction(restored, "access exclusive", statements)

    def safe_identity(self, table: DatabaseTable) -> str:
        """Returns the identity that gives each change's key, and cannot make a write fail. It refuses a table that can have none."""
        database, relation, has = self.database, table.relation, self._identity(table)
        generated, has_key = database.generated_columns(relation), self._key_index(table, "indisprimary")
        if database.is_partitioned(relation):  # a new partition gets the default identity, whatever the others have
            if not has_key:
                raise SourceError(
                    "a partitioned table's log needs a primary key, declared as its `key`. Or use `timestamp`."
                )
            self._require_identity_in_partitions(table)
            return has
        if database.session.version < 18 and not generated:
            return "full"
        if has.startswith("using") and self._key_index(table, "indisreplident"):
            return has
        index = self._key_index(table, "true")
        wants = "default" if has_key else index and f"using index {index}"
        if wants and (has in (wants, "nothing") or not self._has_other_readers):
            return wants
        if database.session.version < 18 or (has == "full" and self._has_other_readers and all(generated.values())):
            return "full"
        raise SourceError(
            f"its replica identity would have to be {wants.upper()}, but another slot may rely on the present one. "
            "Set that, or use `trigger`."
            if wants
            else "from PostgreSQL 18 on, its log needs a primary key, or a unique index of NOT NULL columns, declared as its `key`. "
            "Under any other replica identity, a virtual generated column would make the application's updates fail. Or use `trigger`."
        )

    def is_safe(self, table: DatabaseTable) -> bool:
        """Whether the table's identity gives each change's key, and lets the application write."""
        has, stored = self._identity(table), self.database.generated_columns(table.relation).values()
        if stored and self.database.session.version >= 18 and not self.has_generated_columns:
            return False
        if self.database.is_partitioned(table.relation):
            return True  # `safe_identity` checks its partitions
        if has == "full":
            return all(stored)
        return has != "nothing" and bool(
            self._key_index(table, "indisprimary" if has == "default" else "indisreplident")
        )

    def _identity(self, table: DatabaseTable) -> str:
        return str(
            self.database.value(f"""
            select case relreplident when 'd' then 'default' when 'f' then 'full' else coalesce((
                select 'using index ' || quote_ident(relname) from pg_index join pg_class on oid = indexrelid
                where indrelid = own.oid and indisreplident), 'nothing') end
            from pg_class as own where oid = {self.database.oid(table.relation)}""")
        )

    def _key_index(self, table: DatabaseTable, which: str) -> str | None:
        """Names an index that meets `which`, can be an identity, and has all of the declared key."""
        found: str | None = self.database.value(f"""
            select quote_ident(relname)
            from pg_index join pg_class on oid = indexrelid, lateral (
                select array_agg(attname::text) as names, bool_and(attnotnull) as is_never_null
                from pg_attribute where attrelid = indrelid and attnum = any(indkey[0:indnkeyatts - 1])
            ) as indexed
            where indrelid = {self.database.oid(table.relation)} and {which}
                and names @> array[{sql.listed(map(sql.text, table.key_names))}]
                and is_never_null and indisunique and indimmediate and indisvalid and indpred is null and indexprs is null
            order by indnkeyatts, relname""")
        return found

    def _require_identity_in_partitions(self, table: DatabaseTable) -> None:
        has_virtual = not all(self.database.generated_columns(table.relation).values())
        unfit = self.database.value(f"""
            select relid::text from pg_partition_tree({self.database.oid(table.relation)}) join pg_class on oid = relid
            where isleaf and not (relkind = 'r' and relpersistence = 'p'
                and (relreplident = 'd' or relreplident = 'f' and {not has_virtual}))""")
        if unfit:
            raise SourceError(
                f"its partition {unfit} must be an ordinary, logged table, with the default replica identity."
            )

    @cached_property
    def _has_other_readers(self) -> bool:
        """Whether another slot reads this database's log, and so may rely on the identity that a table has."""
        others = f"database = current_database() and slot_name <> {sql.text(self._slot)}"
        return bool(self.database.value(f"select true from pg_replication_slots where {others}"))

    def _can_restore(self, name: str, original: str) -> bool:
        table, index = f"to_regclass({sql.text(name)})", sql.text(original.removeprefix("using index "))
        return bool(
            self.database.value(f"""
            select {table} is not null
                and not exists (select from pg_publication_tables where pubname <> {sql.text(self.name)}
                    and format('%I.%I', schemaname, tablename) = (pg_identify_object('pg_class'::regclass, {table}, 0)).identity)
                and ({not original.startswith("using")} or exists (
                    select from pg_index join pg_class on oid = indexrelid where indrelid = {table} and quote_ident(relname) = {index}))""")
        )

    def _originals(self, *, own: bool) -> dict[str, str]:
        """Returns the identities that tables had before whctl changed them, from the comment on this or the other publications."""
        comments = self.database.rows(
            f"select obj_description(oid, 'pg_publication') from pg_publication where (pubname = {sql.text(self.name)}) = {own}"
        )
        records = (json.loads(text.removeprefix(_COMMENT)) for (text,) in comments if (text or "").startswith(_COMMENT))
        return {name: identity for record in records for name, identity in record.items()}

    def _recording(self, originals: dict[str, str]) -> str:
        return (
            f"comment on publication {self._quoted} is {sql.text(_COMMENT + json.dumps(originals, ensure_ascii=False))}"
        )
