"""Opens both files read-only, behind views that show each change log as it was at the last publish.

The views live in memory under the files' own names. So the staging views that publishing took out can be put back, and
every model's SQL runs as it is, with nothing copied and nothing written.
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from whctl.catalog.graph import Graph
from whctl.catalog.stars import resolved_by_kit, with_resolved
from whctl.catalog.views import restore_views
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.project import Project
from whctl.engines.duckdb.record import as_published, read_record
from whctl.engines.published import Published
from whctl.engines.sql_runner import SqlRunner
from whctl.landing.archive import Archive
from whctl.landing.landed_schema import LandedSchema, landed_schemas
from whctl.landing.seals import seals_up_to
from whctl.landing.store import open_landing

_REFRESH = "Run `whctl refresh --no-extract`."


class PublishedFile(Published):
    can_substitute = True

    def whole_log(self, table_id: str) -> str:
        return sql.name("landing_file", *self.schemas[table_id].place)

    @contextmanager
    def substituting(self, table_id: str, rows: str) -> Iterator[None]:
        _show(self.runner.con, self.schemas[table_id], rows)
        try:
            yield
        finally:
            _show(self.runner.con, self.schemas[table_id], self.whole_log(table_id), self.last_batch_id)


@contextmanager
def open_alone(project: Project) -> Iterator[sql.Connection]:
    """Attaches the warehouse as `warehouse_file`. It must be as it was published."""
    if not project.warehouse.exists():
        raise WhctlError(f"Nothing has been published yet. {_REFRESH}")
    project.work.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="reading-", dir=project.work) as scratch,
        sql.connect(Path(":memory:")) as con,
    ):
        con.execute(f"set temp_directory = {sql.text(scratch)}")
        sql.attach(con, project.warehouse, "warehouse_file")
        if not read_record(con, "warehouse_file"):
            raise WhctlError(f"{project.warehouse.name} was built by plain dbt, or by an older whctl. {_REFRESH}")
        if not as_published(con, "warehouse_file"):
            raise WhctlError(f"Plain dbt has built in {project.warehouse.name} since it was published. {_REFRESH}")
        yield con


@contextmanager
def open_published(project: Project) -> Iterator[Published]:
    with open_landing(project, read_only=True) as landing:
        schemas = landed_schemas(landing)
    with chdir(project.root), open_alone(project) as con:
        sql.attach(con, project.landing, "landing_file")
        for path, file in ((project.landing, "landing_file"), (project.warehouse, "warehouse_file")):
            con.execute(f"attach ':memory:' as {sql.name(path.stem)}")
            _mirror(con, file, path.stem)
        search_path = f"{sql.name(project.warehouse.stem)}.main,warehouse_file.main"  # for the project's own SQL macros
        con.execute(f"set search_path = {sql.text(search_path)}")
        record = read_record(con, "warehouse_file")
        assert record
        for schema in schemas.values():
            _show(con, schema, sql.name("landing_file", *schema.place), record.last_batch_id)
        _put_views_back(con)
        was, now = record.seals, seals_up_to(con, record.last_batch_id)
        rewritten = {table_id for table_id in was.keys() | now.keys() if was.get(table_id) != now.get(table_id)}
        runner, keys = SqlRunner(con), {table_id: schema.key for table_id, schema in schemas.items()}
        nodes = with_resolved(record.nodes, resolved_by_kit(runner.rows, "_whctl.stars", "_whctl.progress"))
        yield PublishedFile(runner, Graph(nodes, landed_keys=keys), schemas, record.last_batch_id, rewritten, Archive())


def _mirror(con: sql.Connection, file: str, name: str) -> None:
    for (schema,) in con.execute(f"select schema_name from duckdb_schemas() where database_name = '{file}'").fetchall():
        con.execute(f"create schema if not exists {sql.name(name, schema)}")
    tables = con.execute(f"select schema_name, table_name from duckdb_tables() where database_name = '{file}'")
    for place in tables.fetchall():
        con.execute(f"create view {sql.name(name, *place)} as from {sql.name(file, *place)}")


def _show(con: sql.Connection, schema: LandedSchema, rows: str, last_batch_id: int | None = None) -> None:
    which = "true" if last_batch_id is None else f"_batch_id <= {last_batch_id}"
    con.execute(f"create or replace view {sql.name('landing', *schema.place)} as from {rows} where {which}")


def _put_views_back(con: sql.Connection) -> None:
    """Recreates the views that publishing took out. One that was published as a table stays so, since readers see that."""
    con.execute("""
        drop view _whctl.published;
        create table _whctl.published as
        select schema_name, name, shelved_view from warehouse_file._whctl.published
        where (schema_name, name) not in (select (schema_name, table_name) from duckdb_tables() where database_name = 'warehouse_file')
        union all
        select schema_name, view_name, sql from duckdb_views() where database_name = 'warehouse_file' and not internal""")
    restore_views(con)
