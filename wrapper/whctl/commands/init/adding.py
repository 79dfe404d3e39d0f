"""`whctl add`: proposes further tables for a project. It writes only new files, so the user's own stay as they are."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whctl.build.dbt_start import parse, working_on
from whctl.build.manifest import nodes_of
from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Bridge, Calendar, Dimension, Fact, History, Log, Node, Survivors
from whctl.commands.init.modelling.classify import named
from whctl.commands.init.modelling.dbt_files import Layout, dbt_files
from whctl.commands.init.modelling.narrowing import narrowed
from whctl.commands.init.modelling.proposal import Existing, Proposal
from whctl.commands.init.modelling.propose import propose
from whctl.commands.init.profiling.dimensions import Published
from whctl.commands.init.profiling.inventory import Inventory, TableProfile
from whctl.commands.init.respelling import respelled
from whctl.commands.init.scaffold.modelled_project import declared_url, url_from
from whctl.commands.init.scaffold.new_project import starter
from whctl.common.errors import ConfigError
from whctl.config.address import without_passwords
from whctl.config.names import folded, unique_name
from whctl.config.project import Project
from whctl.config.sources import load_tables, yaml_files
from whctl.config.tables import Table, expand
from whctl.config.yaml_files import load_yaml


@dataclass
class Addition:
    proposal: Proposal
    files: dict[str, str]
    """By their paths in the project."""
    reused: list[str]
    """The dimensions that were there."""


def plan_addition(
    project: Project,
    url: str,
    take_inventory: Callable[[Published], Inventory],
    names: Sequence[str],
    facts: Sequence[str],
    dimensions: Sequence[str],
) -> Addition:
    """With no `names`, it takes every table that is not declared. The whole source is proposed, so the order of adding is of no account."""
    declared = load_tables(project)
    with working_on(project, project.draft):
        graph = Graph(nodes_of(parse(project, "--no-partial-parse", "--target-path", str(project.work / "adding"))))
    own = [table for table in declared if _place(table.url, project.root) == _place(url, Path())]
    published = _published(project, graph, [table for table in declared if table not in own])
    inventory = take_inventory(published)
    taken = {node.name.partition(".")[0].lower() for node in graph.nodes if node.type == "source"}
    inventory.name = own[0].source if own else unique_name(inventory.name, taken)
    own = [table for table in own if table.source == inventory.name]
    known = {table: found for table in inventory.tables if (found := _declaration_of(table, own))}
    wanted = named(inventory.tables, names) or [table for table in inventory.tables if table not in known]
    for table in inventory.tables:
        _follow(table, known[table]) if table in known else _rename_apart(table, own)
    existing = _existing(graph, known)
    existing.models |= published.dimensions
    proposal = narrowed(propose(inventory, facts, dimensions, existing), wanted)
    proposal.computed = respelled(proposal, graph, known)
    folders = [
        Path(os.path.relpath(folder, project.root)) for folder in (project.model_folder, project.snapshot_folder)
    ]
    layout = Layout(
        folders[0].as_posix(), folders[1].as_posix(), _free_suffix(project, wanted[0].name if wanted else "")
    )
    lacks_calendar = any(fact.dates for fact in proposal.facts.values()) and not isinstance(
        graph.by_name.get("dim_date"), Calendar
    )
    if lacks_calendar and "dim_date" in graph.by_name:
        raise ConfigError(
            "Facts need the kit's calendar as dim_date, and the project has another model of that name. Rename that one."
        )
    source = _source_config(project, inventory) or url_from(project.root, declared_url(proposal))
    files = dbt_files(proposal, source, layout, starter("dim_date.sql") if lacks_calendar else None)
    return Addition(proposal, files, [each.name for each in proposal.dimensions.values() if each.is_there])


def _published(project: Project, graph: Graph, tables: Sequence[Table]) -> Published:
    """Offers each dimension that is made of one of these tables, and has one column as its key."""
    published, by_label = Published(project.warehouse), {table.label.lower(): table for table in tables}
    for dimension in graph.of_kind(Dimension):
        table, key = (
            by_label.get(_base(graph, dimension).name.lower()),
            graph.by_name[dimension.snapshot].code.unique_key,
        )
        if table and len(key) == 1 and not any(column.mask for column in table.key):
            published.offer(dimension, table.name, key[0].lower())
    return published


def _place(url: str, base: Path) -> str:
    """Returns what is the same for two spellings of one source."""
    try:
        url = expand(without_passwords(url, "").replace(":@", "@"), "")
    except ConfigError:
        return url
    path = url.removeprefix("sqlite:///")
    if "://" in path:
        return f"{path.partition('://')[0]}://{path.rpartition('@')[2].rpartition('://')[2].partition('?')[0]}"
    return str((base / Path(path).expanduser()).resolve())


def _declaration_of(table: TableProfile, declared: Sequence[Table]) -> Table | None:
    def is_it(other: Table) -> bool:
        given, settings = (
            other.settings.from_ or other.name,
            other.settings.model_dump(include={"sheet", "records", "section"}),
        )
        is_same_part = all(
            value == table.settings.get(name, value and None) or not value for name, value in settings.items()
        )
        names = (table.source_name, table.pattern or "", str(table.settings.get("from", "")), table.name)
        return is_same_part and (
            folded(given) in map(folded, names) or any(Path(file.name).match(given) for file in table.files)
        )

    return next((other for other in sorted(declared, key=lambda other: other.name != table.name) if is_it(other)), None)


def _follow(table: TableProfile, declared: Table) -> None:
    """Gives a table the names, the columns and the key that the user has declared for it."""
    table.name = declared.name
    by_source_name = {
        folded(name): column for column in declared.columns for name in (column.name, *column.source_names)
    }
    for column in table.kept:
        if own := by_source_name.get(folded(column.found_by)):
            column.name, column.type = own.name, own.type
        else:
            column.left_out = "it is not declared"
    table.references = [each for each in table.references if set(each.columns) <= set(table.kept)]
    table.unique_references = [each for each in table.unique_references if set(each.columns) <= set(table.kept)]


def _rename_apart(table: TableProfile, declared: Sequence[Table]) -> None:
    table.name = unique_name(table.name, (other.name.lower() for other in declared))


def _existing(graph: Graph, known: dict[TableProfile, Table]) -> Existing:
    by_label = {declared.label.lower(): table for table, declared in known.items()}
    existing = Existing({node.name.lower() for node in graph.nodes}, set(known))
    for node in graph.nodes:
        table = by_label.get(_base(graph, node).name.lower())
        parents = graph.parents(node)
        if table and node.type == "model" and not node.kind and parents[0].type == "source":
            existing.staging.setdefault(table, node.name)
        elif table and isinstance(node, Dimension | Fact | Bridge):
            is_by_its_key = not isinstance(node, Dimension) or len(graph.by_name[node.snapshot].code.unique_key) == len(
                table.key
            )
            if is_by_its_key and (table not in existing.models or node.name.endswith(f"_{table.name}")):
                existing.models[table] = node
    existing.meanings = {key: role.to for fact in graph.of_kind(Fact) for key, role in fact.dimensions.items()} | {
        key: "dim_date" for fact in graph.of_kind(Fact) for key in fact.dates
    }
    existing.additivity = {name: given.adds for fact in graph.of_kind(Fact) for name, given in fact.measures.items()}
    return existing


def _base(graph: Graph, node: Node) -> Node:
    """Returns the source table whose rows a model's are, or else the model at which that is lost."""
    while not isinstance(node, Survivors):
        match node:
            case Dimension() | Bridge():
                name: str | None = node.snapshot
            case Fact():
                name = node.staging
            case Log():
                name = node.inputs[0].model if node.inputs else None
            case _:
                parents = [each for each in graph.parents(node) if each.type != "seed"]
                name = parents[0].name if len(parents) == 1 and (not node.kind or isinstance(node, History)) else None
        if name not in graph.by_name:
            break
        node = graph.by_name[str(name)]
    return node


def _source_config(project: Project, inventory: Inventory) -> dict[str, Any] | None:
    """Returns the settings of the source, if it is declared, so that its new tables get the same."""
    for path, _ in yaml_files(project):
        for source in load_yaml(path, project.root).get("sources") or []:
            if source.get("name") == inventory.name:
                return {name: value for name, value in source.items() if name not in ("name", "tables", "description")}
    return None


def _free_suffix(project: Project, name: str) -> str:
    stems = {path.stem for path in project.code_files()}
    return "_" + unique_name(
        name or "added",
        {
            stem.removeprefix(each)
            for stem in stems
            for each in ("_sources_", "_models_", "histories_")
            if stem.startswith(each)
        },
    )
