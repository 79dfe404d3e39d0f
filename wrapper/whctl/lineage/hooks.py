"""Finds the columns that a hook fills from personal ones, which no model's own SQL shows."""

import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from whctl.catalog.nodes import Node
from whctl.lineage.columns import Lineages, Personal

_WRITES = re.compile(r"\b(?:insert|update|merge|create|alter|copy)\b", re.IGNORECASE)


def written_by(lineages: Lineages, hooks: Sequence[str]) -> dict[tuple[Node, str], Personal]:
    """It errs towards personal. What one hook reads may reach another's table, through a temporary one."""
    writing = [text for text in hooks if _WRITES.search(text)]
    words = {
        word for pattern in (r"\w+", '"([^"]+)"') for text in writing for word in re.findall(pattern, text.lower())
    }
    reads_all = any(
        re.search(r"(?i)(?<!count\()\*\s*(?:from|,|\)|exclude|replace)|columns\s*\(|by name", text) for text in writing
    )
    named = [node for node in lineages.graph.nodes if node.relation[2].lower() in words]
    read = {
        origin
        for node in named
        for name in node.columns
        if reads_all or name in words
        for origin in lineages.may_be_personal(node, name)
    }
    return {target: read for text in writing for target in _targets(lineages, text, named)} if read else {}


def _targets(lineages: Lineages, text: str, named: list[Node]) -> Iterator[tuple[Node, str]]:
    try:
        statements = sqlglot.parse(text, dialect="duckdb")
    except SqlglotError:
        statements = [exp.Command()]
    for statement in statements:
        if isinstance(statement, exp.Command):
            yield from ((node, name) for node in named for name in node.columns)
        elif isinstance(statement, exp.Update | exp.Insert | exp.Merge | exp.Create | exp.Alter | exp.Copy):
            table = statement.this.find(exp.Table) if statement.this else None
            is_export = isinstance(statement, exp.Copy) and not statement.args.get("kind")
            is_index = isinstance(statement, exp.Create) and statement.kind == "INDEX"
            if (
                table
                and not (is_export or is_index)
                and (node := lineages.graph.find(*(part.name for part in table.parts)))
            ):
                assigned = (
                    {name.name.lower() for each in statement.expressions for name in each.this.find_all(exp.Identifier)}
                    if isinstance(statement, exp.Update)
                    else node.columns
                )
                yield from ((node, name) for name in node.columns if name in assigned)
