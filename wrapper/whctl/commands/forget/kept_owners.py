"""Works out, for a model that cannot be rebuilt, in which rows a column is about a forgotten person."""

import re
from itertools import product

from whctl.catalog.nodes import Node
from whctl.commands.forget.models import Modelled
from whctl.commands.forget.values import Values
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.names import folded
from whctl.lineage.keys import landed_keys
from whctl.privacy.forgotten import Forgotten, filled_in
from whctl.privacy.rules import VALUE, Link


class Owners:
    """The conditions are on the model's table, under the alias `edited`. They read the table `erased_values`."""

    def __init__(self, forgotten: Forgotten, modelled: Modelled, values: Values, node: Node) -> None:
        self.forgotten, self.rules, self.modelled, self.values, self.node = (
            forgotten,
            forgotten.rules,
            modelled,
            values,
            node,
        )
        self.table = sql.name(*node.relation[1:])
        self.cells = {name: f"edited.{sql.name(name)}" for name in node.columns}
        self.held: dict[tuple[str, str], list[tuple[str, str]]] = {}
        """For each landed column, the model's columns that have it, each with the SQL that made it."""
        for name in node.columns:
            for key in filter(modelled.is_repeatable, landed_keys(modelled.lineages, node, name)):
                self.held.setdefault((key.table, key.column), []).append((name, key.expression))

    def is_theirs(self, name: str, table_id: str, column: str) -> str | None:
        """Returns the condition for the model's column `name`, which is made from that landed one.

        It is `false` if nobody is forgotten there, and None if the model has no key to tell by.
        """
        if not (deciding := self._deciding(table_id, column)):
            return "false"
        groups = [ways for link in deciding if (ways := self._ways(link))]
        if not groups:  # it may have the same key from another table, as a customer's id from their orders
            parents = {link.parent for link in deciding}
            others = (link for link in self.rules.links if link.belongs_to_parent and link.parent in parents)
            groups = [ways for ways in [[way for link in others for way in self._as_held(link)]] if ways]
        if not groups:
            return None
        is_theirs = " or ".join(self._by_one_of(ways, name, table_id, column) for ways in groups)
        return f"({is_theirs} or {self._is_theirs_with_no_key(name, groups, is_theirs)})"

    def _deciding(self, table_id: str, column: str) -> list[Link]:
        """Lists the links by which a landed column is erased. The table's own forgotten keys count as links to itself."""
        links, table = self.forgotten.links_in_use(table_id), self.rules.tables[table_id]
        referring = [link for link in links if column in link.columns and table.has_pseudonyms(column)]
        if table.treatments[column] == "reference":
            return referring
        own = [
            Link(
                table=table_id, columns=key, parent=table_id, parent_columns=key, expressions=[], parent_expressions=[]
            )
            for key in self.forgotten.identities.get(table_id, [])
        ]
        return (
            own
            + referring
            + [link for link in links if link.belongs_to_parent and (link.only is None or column in link.only)]
        )

    def _ways(self, link: Link) -> list[Link]:
        """Lists the sets of the model's columns that may hold the link's. A row's own key may also be held as a reference to it."""
        is_own_key = link.table == link.parent and link.columns == link.parent_columns
        same = [
            other
            for other in self.rules.links
            if (other.parent, other.parent_columns) == (link.parent, link.parent_columns)
        ]
        return [way for each in [link, *same * is_own_key] for way in self._as_held(each)]

    def _as_held(self, link: Link) -> list[Link]:
        return [
            link.model_copy(
                update={
                    "columns": [name for name, _ in chosen],
                    "expressions": [VALUE] * len(chosen),
                    "parent_expressions": [expression for _, expression in chosen],
                }
            )
            for chosen in product(*(self.held.get((link.table, name), []) for name in link.columns))
        ]

    def _by_one_of(self, ways: list[Link], name: str, table_id: str, column: str) -> str:
        """A row may have two people, as a self-join's does. The value shows whose a cell is or, if it is computed, its name."""
        ways = [way for way in ways if name in way.columns] or ways
        refers = [self.forgotten.refers_to_them(way, self.cells) for way in ways]
        either = f"({' or '.join(refers)})"
        differ = f"{either} and not ({' and '.join(refers)})"
        if not sql.value(self.forgotten.con, f"select 1 from {self.table} as edited where {differ} limit 1"):
            return either
        kind = self.rules.tables[table_id].types[column]
        if made := [expression for held, expression in self.held.get((table_id, column), []) if held == name]:
            theirs = " union ".join(
                f"select cast({filled_in(each, f'try_cast(value as {kind})')} as varchar) from erased_values"
                for each in made
            )
            return f"({either} and coalesce(cast({self.cells[name]} as varchar) in ({theirs}), false))"
        named = [
            way
            for way in ways
            if folded(name).startswith(re.sub("(?:id|key|code|no)$", "", folded(way.columns[0])) or "-")
        ]
        named = named or [
            way for way in ways if list(map(folded, way.columns)) == list(map(folded, way.parent_columns))
        ]
        if len({tuple(way.columns) for way in named}) != 1:
            keys = " or ".join(dict.fromkeys(way.columns[0] for way in ways))
            raise WhctlError(
                f"{self.node.name} cannot be rebuilt, and its column {name} may be about the person in {keys}. "
                "Erase the column there by hand, and take it out of the model."
            )
        return self.forgotten.refers_to_them(named[0], self.cells)

    def _is_theirs_with_no_key(self, name: str, groups: list[list[Link]], is_theirs: str) -> str:
        """Rows from before the key was added are told by the model's own key, or by a value that only they have."""
        has_no_key = " and ".join(f"{self.cells[way.columns[0]]} is null" for ways in groups for way in ways)
        shown = [self.values.is_mentioned_in(f"cast({self.cells[name]} as varchar)")]
        if (key := [each.lower() for each in self.node.code.unique_key]) and set(key) <= self.cells.keys():
            own = f"[{sql.listed(f'cast({self.cells[each]} as varchar)' for each in key)}]"
            shown.append(f"{own} in (select {own} from {self.table} as edited where {is_theirs})")
        return f"({has_no_key} and ({' or '.join(shown)}))"
