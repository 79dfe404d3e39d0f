"""Opens both files read-only, behind views that show each change log as it was at the last publish.

The views live in memory under the files' own names. So the staging views that publishing took out can be put back, and
every model's SQL runs as it is, with nothing copied and nothing written.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from whctl import sql
from whctl.build.record import Node, models_built
from whctl.build.self_contained import restore_views
from whctl.config.project import Project
from whctl.errors import WhctlError
from whctl.landing.archive import Archive
from whctl.landing.layout import Layout, landed_layouts
from whctl.landing.seals import seals_up_to
from whctl.landing.store import open_landing
from whctl.published.engine import Engine
from whctl.published.graph import Graph, kind

_REFRESH = "Run `whctl refresh --no-extract`."


@dataclass
class Published:
    engine: Engine
    graph: Graph
    layouts: dict[str, Layout]
    last_batch_id: int
    rewritten: set[str]
    """The tables whose published batches have since been taken back, resealed or declared anew."""
    archive: Archive = field(default_factory=Archive)
    can_pretend: bool = True

    def whole_log(self, table_id: str) -> str:
        """With the batches that are not published yet."""
        return sql.name("landing_file", *self.layouts[table_id].place)

    @contextmanager
    def pretending(self, logs: dict[str, str]) -> Iterator[None]:
        """Meanwhile these tables' logs read as these relations, also through staging views."""
        for table_id, rows in logs.items():
            _show(self.engine.con, self.layouts[table_id], rows)
        try:
            yield
        finally:
            for table_id in logs:
                _show(self.engine.con, self.layouts[table_id], self.whole_log(table_id), self.last_batch_id)


@contextmanager
def open_published(project: Project) -> Iterator[Published]:
    with open_landing(project, read_only=True) as landing:
        layouts = landed_layouts(landing)
    if not project.warehouse.exists():
        raise WhctlError(f"Nothing has been published yet. {_REFRESH}")
    project.work.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="reading-", dir=project.work) as scratch,
        chdir(project.root),
        sql.connect(Path(":memory:")) as con,
    ):
        con.execute(f"set temp_directory = {sql.text(scratch)}")
        for path, file in ((project.landing, "landing_file"), (project.warehouse, "warehouse_file")):
            sql.attach(con, path, file)
            con.execute(f"attach ':memory:' as {sql.name(path.stem)}")
            _mirror(con, file, path.stem)
        search_path = f"{sql.name(project.warehouse.stem)}.main,warehouse_file.main"  # for the project's own SQL macros
        con.execute(f"set search_path = {sql.text(search_path)}")
        is_recorded = "select count(*) from duckdb_tables() where (database_name, schema_name, table_name) = (?, ?, ?)"
        if not sql.value(con, is_recorded, "warehouse_file", "_whctl", "build"):
            raise WhctlError(f"{project.warehouse.name} was built by plain dbt, or by an older whctl. {_REFRESH}")
        [(last, seals, models, nodes)] = con.execute("from _whctl.build").fetchall()
        if models != models_built(con):
            raise WhctlError(f"Plain dbt has built in {project.warehouse.name} since it was published. {_REFRESH}")
        for layout in layouts.values():
            _show(con, layout, sql.name("landing_file", *layout.place), last)
        _put_views_back(con)
        was, now = json.loads(seals), seals_up_to(con, last)
        rewritten = {table_id for table_id in was.keys() | now.keys() if was.get(table_id) != now.get(table_id)}
        keys = {table_id: layout.key for table_id, layout in layouts.items()}
        yield Published(Engine(con), _graph(con, nodes, keys), layouts, last, rewritten)


def _graph(con: sql.Connection, recorded: str, keys: dict[str, list[str]]) -> Graph:
    nodes = [Node(**node) for node in json.loads(recorded)]
    stars = dict(con.execute("select node, star from _whctl.stars").fetchall())
    for node in nodes:
        node.star |= json.loads(stars.get(node.id, "{}"))
    progress = con.execute("select node, state from _whctl.progress").fetchall()
    states = {node: json.loads(state) for node, state in progress}
    if any(kind(node) == "history" and "types" not in states.get(node.id, {}) for node in nodes):
        raise WhctlError(
            "The warehouse was built by an older kit. Run `whctl upgrade` if you have not, and then `whctl refresh`."
        )
    return Graph(nodes, keys, states)


def _mirror(con: sql.Connection, file: str, name: str) -> None:
    for (schema,) in con.execute(f"select schema_name from duckdb_schemas() where database_name = '{file}'").fetchall():
        con.execute(f"create schema if not exists {sql.name(name, schema)}")
    tables = con.execute(f"select schema_name, table_name from duckdb_tables() where database_name = '{file}'")
    for place in tables.fetchall():
        con.execute(f"create view {sql.name(name, *place)} as from {sql.name(file, *place)}")


def _show(con: sql.Connection, layout: Layout, rows: str, last_batch_id: int | None = None) -> None:
    which = "true" if last_batch_id is None else f"_batch_id <= {last_batch_id}"
    con.execute(f"create or replace view {sql.name('landing', *layout.place)} as from {rows} where {which}")


def _put_views_back(con: sql.Connection) -> None:
    """A view that was published as a table stays that table, since it is what readers see."""
    con.execute("""
        drop view _whctl.published;
        create table _whctl.published as
        select schema_name, name, shelved_view from warehouse_file._whctl.published
        where (schema_name, name) not in (select (schema_name, table_name) from duckdb_tables() where database_name = 'warehouse_file')
        union all
        select schema_name, view_name, sql from duckdb_views() where database_name = 'warehouse_file' and not internal""")
    restore_views(con)
