"""Gives `whctl.changes.recording` what it needs to know of a publish."""

from collections.abc import Callable

import duckdb

from whctl.build.dbt_run import Built
from whctl.build.node_code import digest
from whctl.catalog.graph import Graph
from whctl.changes.recording import Draft, record_publish
from whctl.changes.shapes import stars_in
from whctl.common import sql
from whctl.common.storage import is_damage
from whctl.config.project import Project
from whctl.engines.duckdb.record import FileRecord, as_published
from whctl.landing.batches import utc_now


def add_to_journal(
    con: sql.Connection, project: Project, record: FileRecord, built: Built, replaced: str | None, *, is_untouched: bool
) -> dict[str, list[str]]:
    """Records the publish in the draft, which is the connection's own database. Returns `Built.earlier_months`."""
    shapes = stars_in(con, sql.value(con, "select lower(current_database())"), project.timezone, project.standard_facts)
    load_id = sql.value(con, "select coalesce(max(load_id), 0) from landing._whctl.loads")
    draft = Draft(
        shapes,
        _made_from(Graph(built.nodes), record),
        built.has_other_writers,
        utc_now(),
        load_id,
        digest([record.digests.get(node.id) for node in sorted(built.nodes, key=lambda node: node.id)])[:16],
    )
    try:
        is_as_published = replaced and (is_untouched or as_published(con, replaced))
        with sql.transaction(con):
            return record_publish(con, draft, replaced if is_as_published else None, is_untouched=is_untouched)
    except duckdb.Error as error:
        if not (replaced and is_damage(error)):
            raise
        return record_publish(con, draft, None, is_untouched=False)


def _made_from(graph: Graph, record: FileRecord) -> Callable[[str], tuple[str, str]]:
    def made_from(name: str) -> tuple[str, str]:
        nodes = sorted([graph.by_name[name], *graph.ancestors(graph.by_name[name])], key=lambda node: node.id)
        tables = [node.name.lower() for node in nodes if node.type == "source"]
        code = [*(record.digests.get(node.id) for node in nodes), *map(record.declarations.get, tables)]
        return digest(code)[:16], digest(list(map(record.seals.get, tables)))[:16]

    return made_from
