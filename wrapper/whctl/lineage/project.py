"""The project as dbt compiles it now, with the columns that each node has in the warehouse."""

from collections.abc import Iterable
from contextlib import chdir
from functools import cache
from pathlib import Path

import jinja2

from whctl.build.dbt_run import compile_models
from whctl.catalog.graph import Graph
from whctl.catalog.kit_tables import create_kit_tables
from whctl.catalog.nodes import Node, listed
from whctl.catalog.stars import Address, read_columns, resolved_by_kit, with_resolved
from whctl.catalog.views import restore_views
from whctl.common import sql
from whctl.config.project import Project
from whctl.config.sources import load_tables

_JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


class CompiledProject(Graph):
    def __init__(
        self,
        project: Project,
        nodes: Iterable[Node],
        columns: dict[Address, dict[str, str]],
    ) -> None:
        super().__init__(nodes, project.warehouse.stem.lower())
        self.columns, self.standard_facts = columns, project.standard_facts
        self.tables = {table.id: table for table in load_tables(project)}
        """The declarations of the sources that whctl lands."""
        for node in self.nodes:
            node.columns = columns.get(tuple(part.lower() for part in node.relation), {})


def compile_project(project: Project, copy: Path) -> CompiledProject:
    """Compiles against a copy of the warehouse. The kit reads its inputs' columns, so the staging views are put back first."""
    with chdir(project.root), sql.connect(copy) as con:
        sql.attach(con, project.landing, "landing")
        create_kit_tables(con)
        restore_views(con)
        columns = read_columns(con)
        resolved = resolved_by_kit(lambda query: con.execute(query).fetchall(), "_whctl.stars", "_whctl.progress")
    compiled = compile_models(project, copy)
    # The declarations are the present ones. Only what the kit works out as it builds is taken from the warehouse.
    resolved = {node: {key: star[key] for key in ("types", "parts") if key in star} for node, star in resolved.items()}
    nodes = with_resolved((node.stored() | {"code": node.code} for node in compiled), resolved)
    return CompiledProject(project, nodes, columns)


def names(given: str | Iterable[str] | None) -> list[str]:
    """Returns one column's name or several, as the kit takes them, in lower case."""
    return [name.lower() for name in listed(given)]


@cache
def is_bare(node: Node) -> bool:
    """Whether the node's file has calls of macros, and no SQL of its own around them."""
    text = "".join(value for _, token, value in _JINJA.lex(node.code.text) if token == "data")
    return all(line.lstrip().startswith("--") for line in text.splitlines() if line.strip())
