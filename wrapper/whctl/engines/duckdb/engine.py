"""DuckDB's side of `whctl.engines.base`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.rows import Rows, rows_of
from whctl.engines.base import Engine, Mismatch, Reader, WarehouseState
from whctl.engines.duckdb.building import FilePublication, require_private_builds
from whctl.engines.duckdb.checking import check_seals
from whctl.engines.duckdb.publish import WarehouseFile, was_written_to
from whctl.engines.duckdb.record import read_record, was_built_in
from whctl.landing.archive import Archive
from whctl.landing.landed_schema import LandedSchema

if TYPE_CHECKING:
    from whctl.engines.published import Published
    from whctl.navigator import Navigator


class DuckDB(Engine):
    name = "DuckDB"
    supports = frozenset(
        {
            "undo",
            "trace",
            "reseal",
            "docs",
            "advise",
            "plan",
            "diff",
            "forget",
            "purge",
            "--known-at",
            "--select",
            "routing",
            "live",
            "serve",
            "import-snapshot",
            "mirror",
        }
    )

    @property
    def warehouse_name(self) -> str:
        file, root = self.project.warehouse, self.project.root
        return str(file.relative_to(root)) if file.is_relative_to(root) else file.name

    def archive(self) -> Archive:
        return Archive()

    def publication(self) -> FilePublication:
        return FilePublication(self.project)

    def state(self) -> WarehouseState:
        if not self.project.warehouse.exists():
            return WarehouseState(exists=False)
        with suppress(WhctlError, duckdb.Error), sql.connect(Path(":memory:")) as con:
            sql.attach(con, self.project.warehouse, "warehouse")
            record, is_other = read_record(con, "warehouse"), was_written_to(self.project)
            return WarehouseState(
                True, record, is_other, was_built_in=bool(record and is_other and was_built_in(con, "warehouse"))
            )
        return WarehouseState(True, None, was_written_to(self.project))

    def published(self) -> AbstractContextManager["Published"]:
        from whctl.engines.duckdb.opening import open_published

        return open_published(self.project)

    def journal(self) -> AbstractContextManager[sql.Connection]:
        from whctl.engines.duckdb.opening import open_alone

        return open_alone(self.project)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        from whctl.navigator import Navigator

        with Navigator(self.project.warehouse) as navigator:
            yield _FileReader(navigator)

    def broken_rules(self, con: sql.Connection) -> str | None:
        if not self.project.warehouse.exists():
            return None
        sql.attach(con, self.project.warehouse, "warehouse")
        is_there = "from duckdb_tables() where schema_name = '_whctl' and table_name = 'broken_rules'"
        return "warehouse._whctl.broken_rules" if sql.value(con, is_there) else None

    def check_log(self, landing: sql.Connection, table_id: str, schema: LandedSchema) -> list[Mismatch]:
        return check_seals(landing, table_id, schema)

    @contextmanager
    def private_copy(self) -> Iterator[Path]:
        require_private_builds(self.project)
        with WarehouseFile(self.project) as file:
            yield file.copy()


class _FileReader(Reader):
    def __init__(self, navigator: "Navigator") -> None:
        self._navigator = navigator

    @property
    def navigator(self) -> "Navigator":
        return self._navigator

    def run(self, query: str) -> Rows:
        return rows_of(self._navigator.con.execute(query))
