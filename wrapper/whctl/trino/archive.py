"""Keeps the change logs in Iceberg, and on this machine only what the next extraction is sure to need."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from whctl import sql
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.landing.archive import Archive
from whctl.landing.layout import Layout, declared_layout, extracted_with, landed_layouts
from whctl.trino.cluster import Cluster
from whctl.trino.preparing import prepare
from whctl.trino.shipping import is_shipped, shape_of, ship, shipped
from whctl.trino.transfer import download, staged, upload

_MOST_ROWS_WAITING = 5_000_000
_TABLES_AT_ONCE = 4
# What the kit reads of the landing's own records.
_RECORDS = {
    "batches": "batch_id, table_id, load_id, extracted_at, rows_new, rows_changed, rows_deleted",
    "tables": "table_id, checked_at",
    "first_batches": "*",
}


class Recalling(Archive):
    """Brings rows back from Iceberg, and never writes there."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._whole = cluster, set[str]()

    def before_conforming(
        self, con: sql.Connection, table: Table, declared_ids: Collection[str], *, restart: bool
    ) -> None:
        layouts, origin = landed_layouts(con), declared_layout(table).origin
        for table_id, layout in layouts.items():
            is_renamed = table.id not in layouts and table_id not in declared_ids and layout.origin == origin
            if is_renamed or (
                table_id == table.id and (restart or shape_of(declared_layout(table, layout)) != shape_of(layout))
            ):
                self._recall(con, layout)

    def recall_all(self, con: sql.Connection, table: Table) -> None:
        if layout := landed_layouts(con).get(table.id):
            self._recall(con, layout)

    def recall_incoming(self, con: sql.Connection, table: Table) -> None:
        layout = landed_layouts(con)[table.id]
        if (
            table.key
            and not _keeps_live_rows(table)
            and self._lacks_rows(con, layout)
            and sql.value(con, "select 1 from incoming limit 1")
        ):
            keys = sql.listed(f"{column.slot} as {sql.name(column.name)}" for column in table.key)
            with staged(self.cluster, con, f"select distinct {keys} from incoming") as wanted:
                self._recall(con, layout, wanted)

    def recall_delivery(self, con: sql.Connection, table: Table, delivery_id: int) -> None:
        layout = landed_layouts(con)[table.id]
        if batches := sql.value(
            con, "select string_agg(batch_id, ', ') from _whctl.batches where delivery_id = ?", delivery_id
        ):
            gave = f"select distinct {sql.listed(_key(layout))} from {self.cluster.landed(*layout.place)} where _batch_id in ({batches})"
            self._recall(con, layout, gave)

    def _lacks_rows(self, con: sql.Connection, layout: Layout) -> bool:
        return layout.history_id not in self._whole and is_shipped(con, layout)

    def _recall(self, con: sql.Connection, layout: Layout, keys: str | None = None) -> None:
        if not self._lacks_rows(con, layout):
            return
        log, key, note = sql.name("landing", *layout.place), _key(layout), shipped(con, layout)
        assert note
        among = (
            f"join ({keys}) as wanted on {' and '.join(f'wanted.{name} = log.{name}' for name in key)}" if keys else ""
        )
        rows = f"select log.* from {self.cluster.landed(*layout.place)} as log {among} where log._batch_id <= {note.batch_id}"
        download(self.cluster, rows, con, "recalled", {name.lower(): kind for name, kind in layout.types.items()})
        place = sql.listed([*key, "_changed_at", "_batch_id", "_seq"])
        con.execute(f"insert into {log} by name from recalled anti join {log} using ({place}); drop table recalled")
        if not keys:
            self._whole.add(layout.history_id)


class IcebergArchive(Recalling):
    def __init__(self, project: Project) -> None:
        super().__init__(Cluster(project))
        prepare(self.cluster)

    def after_batch(self, con: sql.Connection, table: Table) -> None:
        layout = landed_layouts(con)[table.id]
        note, log = shipped(con, layout), sql.name("landing", *layout.place)
        if (
            sql.value(con, f"select count(*) from {log} where _batch_id > {note.batch_id if note else 0}")
            > _MOST_ROWS_WAITING
        ):
            self._store(con, table, layout)

    def store_all(self, con: sql.Connection, tables: Collection[Table]) -> None:
        layouts = landed_layouts(con)

        def store(table: Table) -> None:
            with con.cursor() as own:
                self._store(own, table, layouts[table.id])

        def mirror(name: str) -> None:
            with con.cursor() as own:
                upload(
                    self.cluster,
                    own,
                    f"select {_RECORDS[name]} from _whctl.{name}",
                    self.cluster.landed("_whctl", name),
                )

        with ThreadPoolExecutor(_TABLES_AT_ONCE) as pool:
            list(pool.map(store, [table for table in tables if table.id in layouts]))
            list(pool.map(mirror, _RECORDS))

    def _store(self, con: sql.Connection, table: Table, layout: Layout) -> None:
        if layout.unfilled:  # its rows are still being rewritten
            return
        ship(self.cluster, con, layout)
        if extracted_with(con).get(table.id) not in (None, table.fingerprint()):
            return  # if its new declaration is taken back, the old technique will count on what is here
        log, key = sql.name("landing", *layout.place), sql.listed(_key(layout))
        # The next `_seq` follows the highest. A withdrawn row can bring any earlier one of its key back into force.
        kept = f"select max(_seq) from {log}"
        if _keeps_live_rows(table):
            withdrawn = f"select seq from _whctl.withdrawn where table_id = {sql.text(table.id)}"
            kept += f"""
                union all select _seq from {log}
                qualify row_number() over (partition by {key} order by _changed_at desc, _seq desc) = 1
                    or bool_or(_seq in ({withdrawn})) over (partition by {key})"""
        con.execute(f"delete from {log} where _seq not in ({kept})")
        self._whole.discard(layout.history_id)


def _keeps_live_rows(table: Table) -> bool:
    """These are compared with each key's last change at every extraction."""
    return table.settings.capture in ("compare", "static", "timestamp", "window")


def _key(layout: Layout) -> list[str]:
    return [sql.name(name) for name in layout.key or ["_row_id"]]
