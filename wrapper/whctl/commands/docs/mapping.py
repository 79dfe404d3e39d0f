"""The source-to-target mapping: each column of each mart, with its lineage and its type of history."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from whctl.catalog.nodes import (
    Bridge,
    Dimension,
    Fact,
    History,
    Mini,
    Node,
    PeriodicSnapshot,
)
from whctl.commands.docs.history import history_of
from whctl.commands.docs.lineage import Lineage, Lineages
from whctl.commands.docs.marts import Contents, Relation
from whctl.commands.docs.project import CompiledProject
from whctl.commands.docs.steps import Rule

_SHORTEST_SECRET = 4
_KINDS = {
    "fact": "fact",
    "dimension": "dimension",
    "junk": "junk dimension",
    "mini": "mini-dimension",
    "calendar": "calendar",
    "bridge": "bridge",
    "match": "cross-reference",
    "derived": "derived dimension",
    "aggregate": "aggregate",
}


@dataclass(frozen=True)
class MappedColumn:
    name: str
    type: str
    lineage: Lineage
    history: str = ""
    description: str = ""


@dataclass(frozen=True)
class Mart:
    name: str
    kind: str
    columns: list[MappedColumn]
    model: str = ""
    description: str = ""
    filter: str = ""
    """The condition that the kit was given for its rows."""


def map_marts(contents: Contents, graph: CompiledProject | None) -> list[Mart]:
    """Returns the mapping of every mart, facts first. Without a `graph`, the columns are listed with no lineage."""
    lineages = Lineages(graph) if graph else None
    marts = [_mart(relation, lineages) for relation in contents.marts]
    order = [*_KINDS.values(), "table"]
    return sorted(marts, key=lambda mart: order.index(mart.kind))


def _mart(relation: Relation, lineages: Lineages | None) -> Mart:
    node = _node(relation, lineages.graph) if lineages else None
    if not (lineages and node):
        unknown = Lineage(gaps=["no model of the project builds it" if lineages else "the project does not compile"])
        columns = [MappedColumn(name, kind, unknown) for name, kind in relation.columns.items()]
        return Mart(relation.name, "table", columns, relation.name)
    hide = _hiding(lineages.graph.environment)
    described = {name.lower(): fact.get("description", "") for name, fact in lineages.graph.standard_facts.items()}
    described = described if node.kind == "fact" else {}
    described |= {name.lower(): text for name, text in node.code.column_descriptions.items() if text}
    columns = []
    for name, kind in relation.columns.items():
        lineage = lineages.of(node, name.lower())
        lineage = replace(
            lineage, rules=[Rule(rule.model, hide(rule.words), hide(rule.code)) for rule in lineage.rules]
        )
        history = history_of(lineages.graph, node, name.lower())
        columns.append(MappedColumn(name, kind, lineage, history, hide(str(described.get(name.lower(), "")))))
    where = hide(_filter(lineages.graph, node) or "")
    return Mart(relation.name, _KINDS.get(node.kind, "table"), columns, node.name, hide(node.code.description), where)


def _node(relation: Relation, graph: CompiledProject) -> Node | None:
    """Finds the model that made a relation. Plain dbt leaves no record of that, so its tables are found by name."""
    node = graph.by_id.get(relation.node) if relation.node else graph.find(relation.name)
    return node if node and node.type == "model" else None


def _filter(graph: CompiledProject, node: Node) -> str | None:
    if isinstance(node, Dimension | Mini | Bridge):
        history = graph.get(node.snapshot, History)
        return history.types.where if history and history.types else None
    if isinstance(node, PeriodicSnapshot) and node.summarised:
        return node.summarised.where
    return node.where if isinstance(node, Fact) else None


def _hiding(environment: dict[str, str]) -> Callable[[str], str]:
    """Returns a function that replaces the values of environment variables with their names.

    A model may read a salt or a token with env_var(), which the page must not show.
    """
    variables = {
        spelt: f"${{{name}}}"
        for name, value in environment.items()
        if len(value) >= _SHORTEST_SECRET
        for spelt in (value, value.replace("'", "''"))
    }
    pattern = "|".join(map(re.escape, sorted(variables, key=len, reverse=True)))
    return lambda text: re.sub(pattern, lambda found: variables[found[0]], text) if variables else text
