"""Keeps the change logs in Iceberg, and on this machine only what the next extraction is sure to need."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from whctl.common import sql
from whctl.config.project import Project
from whctl.config.state import read_state, write_state
from whctl.config.tables import Table
from whctl.engines.trino.cluster import Cluster, Place
from whctl.engines.trino.preparing import prepare
from whctl.engines.trino.shipping import is_shipped, require_no_other_batches, shape_of, ship, shipped
from whctl.engines.trino.transfer import download, staged, upload_records
from whctl.landing.archive import Archive
from whctl.landing.landed_schema import LandedSchema, declared_schema, extracted_with, landed_schemas

_MOST_ROWS_WAITING = 5_000_000
_TABLES_AT_ONCE = 4
# What the kit reads of the landing's own records.
_RECORDS = {
    "batches": "batch_id, table_id, load_id, extracted_at, as_of, is_full, rows_new, rows_changed, rows_deleted",
    "tables": "table_id, checked_at",
    "first_batches": "*",
}


class ReadOnlyArchive(Archive):
    """Copies rows back from Iceberg into the landing, and never writes to Iceberg."""

    can_erase = False

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._whole = cluster, set[str]()

    def before_schema_change(
        self, con: sql.Connection, table: Table, declared_ids: Collection[str], *, restart: bool
    ) -> None:
        schemas, origin = landed_schemas(con), declared_schema(table).origin
        for table_id, schema in schemas.items():
            is_renamed = table.id not in schemas and table_id not in declared_ids and schema.origin == origin
            if is_renamed or (
                table_id == table.id and (restart or shape_of(declared_schema(table, schema)) != shape_of(schema))
            ):
                self._recall(con, schema)

    def recall_all(self, con: sql.Connection, table: Table) -> None:
        if schema := landed_schemas(con).get(table.id):
            self._recall(con, schema)

    def recall_incoming(self, con: sql.Connection, table: Table, incoming: str) -> None:
        schema = landed_schemas(con)[table.id]
        if (
            table.key
            and not table.technique.is_full_extract
            and self._lacks_rows(con, schema)
            and sql.value(con, f"select 1 from {incoming} limit 1")
        ):
            keys = sql.listed(f"{column.slot} as {sql.name(column.name)}" for column in table.key)
            with staged(self.cluster, con, f"select distinct {keys} from {incoming}") as wanted:
                self._recall(con, schema, wanted)

    def recall_delivery(self, con: sql.Connection, table: Table, delivery_id: int) -> None:
        schema = landed_schemas(con)[table.id]
        if batches := sql.value(
            con, "select string_agg(batch_id, ', ') from _whctl.batches where delivery_id = ?", delivery_id
        ):
            gave = f"select distinct {sql.listed(_key(schema))} from {self.cluster.landed(*schema.place)} where _batch_id in ({batches})"
            self._recall(con, schema, gave)

    def _lacks_rows(self, con: sql.Connection, schema: LandedSchema) -> bool:
        return schema.history_id not in self._whole and is_shipped(con, schema)

    def _recall(self, con: sql.Connection, schema: LandedSchema, keys: str | None = None) -> None:
        if not self._lacks_rows(con, schema):
            return
        log, key, note = sql.name("landing", *schema.place), _key(schema), shipped(con, schema)
        assert note
        among = (
            f"join ({keys}) as wanted on {' and '.join(f'wanted.{name} = log.{name}' for name in key)}" if keys else ""
        )
        rows = f"select log.* from {self.cluster.landed(*schema.place)} as log {among} where log._batch_id <= {note.batch_id}"
        recalled = sql.temp_name("recalled")
        download(self.cluster, rows, con, recalled, {name.lower(): kind for name, kind in schema.types.items()})
        identity = sql.listed([*key, "_changed_at", "_batch_id", "_seq"])
        con.execute(
            f"insert into {log} by name from {recalled} anti join {log} using ({identity}); drop table {recalled}"
        )
        if not keys:
            self._whole.add(schema.history_id)


class IcebergArchive(ReadOnlyArchive):
    def __init__(self, project: Project) -> None:
        super().__init__(Cluster(project))
        self.project, self._there = project, set[Place]()

    def prepare(self) -> None:
        self._there = prepare(self.cluster)

    def after_batch(self, con: sql.Connection, table: Table) -> None:
        schema = landed_schemas(con)[table.id]
        note, log = shipped(con, schema), sql.name("landing", *schema.place)
        if (
            sql.value(con, f"select count(*) from {log} where _batch_id > {note.batch_id if note else 0}")
            > _MOST_ROWS_WAITING
        ):
            self._store(con, table, schema)

    def store_all(self, con: sql.Connection, tables: Collection[Table]) -> None:
        schemas = landed_schemas(con)

        def store(table: Table) -> None:
            with con.cursor() as own:
                self._store(own, table, schemas[table.id])

        def mirror(name: str) -> str:
            rows = f"select {_RECORDS[name]} from _whctl.{name}"
            with con.cursor() as own:
                contents = str(sql.value(own, f"select concat(count(*), ' ', sum(hash(sent))) from ({rows}) as sent"))
                if contents != sent.get(name) or ("landing__whctl", name) not in self._there:
                    upload_records(self.cluster, own, rows, self.cluster.landed("_whctl", name))
            return contents

        sent = read_state(self.project, "sent")
        write_state(self.project, "sent", {})  # the sending may be cut short
        with ThreadPoolExecutor(_TABLES_AT_ONCE) as pool:
            list(pool.map(store, landed := [table for table in tables if table.id in schemas]))
            require_no_other_batches(self.cluster, con, (schemas[t.id] for t in landed if not schemas[t.id].unfilled))
            write_state(self.project, "sent", dict(zip(_RECORDS, pool.map(mirror, _RECORDS), strict=True)))

    def _store(self, con: sql.Connection, table: Table, schema: LandedSchema) -> None:
        if schema.unfilled:  # its rows are still being rewritten
            return
        ship(self.cluster, con, schema)
        if extracted_with(con).get(table.id) not in (None, table.fingerprint()):
            return  # if its new declaration is reverted, the old technique will need these rows
        log, key = sql.name("landing", *schema.place), sql.listed(_key(schema))
        # Keep the highest `_seq`, since the next one follows it. For full extracts, also keep each key's last row, and
        # all rows of a key with a withdrawn one, since any earlier row may then be back in force.
        kept = f"select max(_seq) from {log}"
        if table.technique.is_full_extract:
            withdrawn = f"select seq from _whctl.withdrawn where table_id = {sql.text(table.id)}"
            kept += f"""
                union all select _seq from {log}
                qualify row_number() over (partition by {key} order by _changed_at desc, _seq desc) = 1
                    or bool_or(_seq in ({withdrawn})) over (partition by {key})"""
        con.execute(f"delete from {log} where _seq not in ({kept})")
        self._whole.discard(schema.history_id)


def _key(schema: LandedSchema) -> list[str]:
    return [sql.name(name) for name in schema.key or ["_row_id"]]
