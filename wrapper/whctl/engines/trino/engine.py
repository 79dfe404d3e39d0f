"""Trino's side of `whctl.engines.base`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.config.tables import Table
from whctl.engines.base import Engine, Mismatch, Reader, WarehouseState
from whctl.engines.published import Published
from whctl.engines.trino.adapter import extend_trino
from whctl.engines.trino.archive import IcebergArchive
from whctl.engines.trino.auditing import check_shipped, open_published
from whctl.engines.trino.building import TrinoPublication
from whctl.engines.trino.moving import move
from whctl.engines.trino.reading import TrinoReader, reading_cluster
from whctl.engines.trino.record import read_record
from whctl.engines.trino.tables import Tables
from whctl.engines.trino.transfer import download
from whctl.landing.landed_schema import LandedSchema


class Trino(Engine):
    name = "Trino"
    supports = frozenset()

    @property
    def warehouse_name(self) -> str:
        return f"the warehouse on {self.project.target.name}"

    def extend_adapter(self) -> None:
        extend_trino()

    def archive(self) -> IcebergArchive:
        return IcebergArchive(self.project)

    def publication(self) -> TrinoPublication:
        return TrinoPublication(self.project)

    def state(self) -> WarehouseState:
        with suppress(WhctlError):
            record = read_record(cluster := reading_cluster(self.project))
            is_damaged = bool(Tables(cluster, record).gone())
            return WarehouseState(bool(record.load), record if record.at else None, was_written_to=is_damaged)
        return WarehouseState(exists=True)

    def published(self) -> AbstractContextManager[Published]:
        return open_published(self.project)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with ExitStack() as cleanup:
            yield TrinoReader(reading_cluster(self.project), cleanup)

    def broken_rules(self, con: sql.Connection) -> str | None:
        cluster, table = reading_cluster(self.project), sql.temp_name("broken_rules")
        if not (pin := read_record(cluster).views.get("whctl_broken_rules")):
            return None
        download(cluster, f"select * from {pin.rows(cluster)}", con, table)
        return table

    def check_log(self, landing: sql.Connection, table_id: str, schema: LandedSchema) -> list[Mismatch]:
        return check_shipped(landing, self.project, schema)

    def move_in(self, tables: Sequence[Table], progress: Progress) -> int:
        return move(self.project, tables, progress)
