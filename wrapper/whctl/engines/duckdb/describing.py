"""Records, for each table and column of the schema `main`, its description and whether it is personal.

`whctl serve` and the mirror read that, so that they need neither dbt nor the code. Plain dbt empties the record.
"""

from whctl.build.dbt_run import Built
from whctl.catalog.stars import read_columns, resolved_by_kit, with_resolved
from whctl.common import sql
from whctl.config.project import Project
from whctl.config.sources import load_tables


def describe_columns(con: sql.Connection, project: Project, built: Built) -> None:
    """Call it while the staging views are there, with the landing attached. A table's own row has no column."""
    columns, database = read_columns(con), project.warehouse.stem.lower()
    nodes = {tuple(map(str.lower, node.relation)): node for node in built.nodes}
    lineages = None
    if any(column.is_personal for table in load_tables(project) for column in table.columns):
        from whctl.lineage.columns import Lineages
        from whctl.lineage.project import CompiledProject

        resolved = resolved_by_kit(lambda query: con.execute(query).fetchall(), "_whctl.stars", "_whctl.progress")
        stored = (node.stored() | {"code": node.code, "query": built.queries.get(node.id)} for node in built.nodes)
        lineages = Lineages(CompiledProject(project, with_resolved(stored, resolved), columns))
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
    con.execute("delete from _whctl.columns")
    if rows:
        con.execute(
            "insert into _whctl.columns select unnest(?), unnest(?), unnest(?), unnest(?)",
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
