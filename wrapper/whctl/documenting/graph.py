"""The project's sources, seeds, models and snapshots, with their compiled SQL and their columns."""

from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes as syntax

from whctl import sql
from whctl.build.code import variables_read
from whctl.build.dbt_run import compile_models
from whctl.build.kit_tables import create_kit_tables
from whctl.build.self_contained import restore_views
from whctl.config.project import Project
from whctl.config.sources import load_tables
from whctl.config.tables import Table

Address = tuple[str, ...]
"""A relation's database, schema and name, in lower case."""

_JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass(eq=False)
class Node:
    name: str
    dbt: Any
    columns: dict[str, str]
    """Each in lower case, with its type."""
    table: Table | None
    """The declaration of a source that whctl lands."""
    parents: list["Node"] = field(default_factory=list)

    @property
    def type(self) -> str:
        return str(self.dbt.resource_type.value)

    @property
    def star(self) -> dict[str, Any]:
        return dict((self.dbt.config.meta or {}).get("whctl_star", {}))

    @property
    def kind(self) -> str:
        return str(self.star.get("kind", ""))

    @property
    def settings(self) -> dict[str, Any]:
        """A snapshot's `meta.whctl`."""
        return dict((self.dbt.config.meta or {}).get("whctl") or self.dbt.meta.get("whctl") or {})

    @property
    def unique_key(self) -> list[str]:
        return names(self.dbt.config.unique_key)

    @cached_property
    def is_bare(self) -> bool:
        """Its file has calls of macros, and no SQL of its own around them."""
        text = "".join(value for _, token, value in _JINJA.lex(self.dbt.raw_code) if token == "data")
        return all(line.lstrip().startswith("--") for line in text.splitlines() if line.strip())

    def calls(self, macro: str) -> bool:
        return any(called.endswith(f".{macro}") for called in self.dbt.depends_on.macros)

    def argument(self, macro: str, name: str, place: int) -> Any:
        """What its file passes to a macro, or None unless that is written out there."""
        try:
            for call in _JINJA.parse(self.dbt.raw_code).find_all(syntax.Call):
                if isinstance(call.node, syntax.Name) and call.node.name == macro:
                    given = [keyword.value for keyword in call.kwargs if keyword.key == name] or call.args[place:]
                    return given[0].as_const() if given else None
        except (jinja2.TemplateSyntaxError, syntax.Impossible):
            pass
        return None

    def ancestors(self) -> Iterator["Node"]:
        """The nearest first."""
        found = list(self.parents)
        for node in found:
            yield node
            found += [parent for parent in node.parents if parent not in found]


@dataclass
class Graph:
    database: str
    nodes: dict[str, Node]
    """By dbt's unique id."""
    at: dict[Address, Node]
    columns: dict[Address, dict[str, str]]
    standard_facts: dict[str, Any]
    environment: dict[str, str]
    """The variables that the project reads, whose values dbt has written into the SQL."""

    def named(self, name: str) -> Node:
        return next(node for node in self.nodes.values() if node.type != "source" and node.dbt.name == name)


def names(given: Any) -> list[str]:
    """One column's name or several, as the kit takes them."""
    return [name.lower() for name in ([given] if isinstance(given, str) else given or [])]


def compile_graph(project: Project, copy: Path) -> Graph:
    """The kit's macros read the columns of their inputs, so the views that publishing took out go back into the copy."""
    tables = {table.id: table for table in load_tables(project)}
    with chdir(project.root), sql.connect(copy) as con:
        sql.attach(con, project.landing, "landing")
        create_kit_tables(con)
        restore_views(con)
        found = con.execute("""
            select [lower(database_name), lower(schema_name), lower(table_name)],
                list([lower(column_name), lower(data_type)] order by column_index)
            from duckdb_columns() where not internal group by all""").fetchall()
    columns = {tuple(address): dict(typed) for address, typed in found}
    manifest = compile_models(project, copy)
    graph = Graph(
        copy.stem.lower(), {}, {}, columns, project.standard_facts, variables_read(project) | manifest.env_vars
    )
    for dbt in [*manifest.sources.values(), *(node for node in manifest.nodes.values() if node.is_refable)]:
        address = (dbt.database.lower(), dbt.schema.lower(), dbt.identifier.lower())
        name = f"{dbt.source_name}.{dbt.name}" if dbt.unique_id in manifest.sources else dbt.name
        node = Node(name, dbt, columns.get(address, {}), tables.get(name.lower()))
        graph.nodes[dbt.unique_id] = graph.at[address] = node
    for node in graph.nodes.values():
        node.parents = [graph.nodes[parent] for parent in node.dbt.depends_on_nodes if parent in graph.nodes]
    return graph
