"""Records, for each table and column of the schema `main`, its description and whether it is personal.

`whctl serve` and the mirror read that, so that they need neither dbt nor the code. Plain dbt empties the record.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from whctl.build.dbt_run import Built
from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.stars import Address, read_columns, resolved_by_kit, with_resolved
from whctl.common import sql
from whctl.config.project import Project
from whctl.config.sources import load_tables

if TYPE_CHECKING:
    from whctl.lineage.columns import Lineages


def describe_columns(con: sql.Connection, project: Project, built: Built) -> None:
    """Call it while the staging views are there, with the landing attached. A table's own row has no column."""
    columns, database = read_columns(con), project.warehouse.stem.lower()
    nodes = {tuple(map(str.lower, node.relation)): node for node in built.nodes}
    is_any_personal = any(column.is_personal for table in load_tables(project) for column in table.columns)
    lineages = (
        _lineages(con, project, built, columns) if is_any_personal or sql.count(con, "_whctl.held_personal") else None
    )
    earlier = {
        (table, name): is_personal for table, name, _, is_personal in con.execute("from _whctl.columns").fetchall()
    }
    standard = {name.lower(): str(fact.get("description", "")) for name, fact in project.standard_facts.items()}
    rows: list[tuple[str, str | None, str, bool]] = []
    for address, names in columns.items():
        if address[:2] != (database, "main"):
            continue
        node, table = nodes.get(address), address[2]
        described = standard if node and node.kind == "fact" else {}
        described = described | {
            name.lower(): text for name, text in (node.code.column_descriptions if node else {}).items() if text
        }
        rows.append((table, None, node.code.description if node else "", False))
        for name in names:
            if not lineages or not node:
                is_personal = bool(lineages)  # nothing says what a table that no model made is made from
            elif node.id not in built.queries and node.type != "seed":  # `--select` left it as it was
                is_personal = earlier.get((table, name), True)
            else:
                is_personal = bool(lineages.may_be_personal(lineages.graph.by_id[node.id], name))
            rows.append((table, name, described.get(name, ""), is_personal))
    _store(con, "columns", rows)


def _lineages(
    con: sql.Connection, project: Project, built: Built, columns: dict[Address, dict[str, str]]
) -> "Lineages":
    """A column also holds what a hook has put there and, if its table is not rebuilt, what earlier code did."""
    from whctl.lineage.columns import Lineages
    from whctl.lineage.hooks import written_by
    from whctl.lineage.project import CompiledProject

    def rows(query: str) -> list[tuple[Any, ...]]:
        return con.execute(query).fetchall()

    stored = (node.stored() | {"code": node.code, "query": built.queries.get(node.id)} for node in built.nodes)
    graph = CompiledProject(
        project, with_resolved(stored, resolved_by_kit(rows, "_whctl.stars", "_whctl.progress")), columns
    )
    cleared = {
        (table.id, each.name) for table in graph.tables.values() for each in table.columns if not each.is_personal
    }
    irreplaceable, also = irreplaceable_models(rows), written_by(Lineages(graph), built.hooks)
    kept = {node.id for node in graph.nodes if node.id in irreplaceable or (node.type == "snapshot" and not node.kind)}
    kept |= {node.id for node, _ in also if node.materialized == "incremental"}
    held = {row for row in rows("from _whctl.held_personal") if row[2:] not in cleared}
    for node_id, name, table_id, column in (row for row in held if row[0] in graph.by_id):
        also[graph.by_id[node_id], name] = {*also.get((graph.by_id[node_id], name), ()), (table_id, column)}
    lineages = Lineages(graph, also)
    for node in (graph.by_id[each] for each in kept & built.queries.keys()):
        held |= {(node.id, name, *origin) for name in node.columns for origin in lineages.may_be_personal(node, name)}
    _store(con, "held_personal", sorted(held))
    return lineages


def _store(con: sql.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    con.execute(f"delete from _whctl.{table}")
    if rows:
        con.execute(
            f"insert into _whctl.{table} select {sql.listed(['unnest(?)'] * len(rows[0]))}",
            list(map(list, zip(*rows, strict=True))),
        )


def is_described(con: sql.Connection) -> bool:
    """Whether the record has every column. The same code can give other columns, as a pivot does."""
    return not sql.value(
        con,
        """select count(*) from (
            select lower(table_name), lower(column_name) from duckdb_columns()
            where database_name = current_database() and schema_name = 'main' and not internal
            except select table_name, column_name from _whctl.columns)""",
    )
