"""The SQL that recognises a forgotten person's rows, and erases their values. It serves for landed rows and new ones alike."""

import re
from collections.abc import Iterable, Sequence

from whctl.common import sql
from whctl.privacy.editing import Cells, Edit
from whctl.privacy.pseudonyms import define_pseudonyms, is_pseudonym, pseudonym
from whctl.privacy.rules import VALUE, Link, Rules, TableRules

KEYS = "landing._whctl.forgotten"


class Forgotten:
    def __init__(self, con: sql.Connection, rules: Rules) -> None:
        self.con, self.rules, self.salt = con, rules, define_pseudonyms(con)
        self.look_again()

    def look_again(self) -> None:
        """Notes which tables have forgotten keys. Call it when some have been added."""
        self.identities: dict[str, list[list[str]]] = {}
        for table_id, columns in self.con.execute(
            f"select distinct table_id, key_columns from {KEYS} order by all"
        ).fetchall():
            self.identities.setdefault(table_id, []).append(columns)

    def links_in_use(self, table_id: str) -> list[Link]:
        """Lists the table's links by which a row may be forgotten, or hold a forgotten key."""
        table = self.rules.tables[table_id]
        return [
            link
            for link in self.rules.links_from(table_id)
            if link.parent_columns in self.identities.get(link.parent, [])
            and (link.belongs_to_parent or any(map(table.has_pseudonyms, link.columns)))
        ]

    def identifying(self, table_id: str) -> list[str]:
        """Lists the columns by which the table's forgotten rows are recognised."""
        sets = [*self.identities.get(table_id, []), *(link.columns for link in self.links_in_use(table_id))]
        return list(dict.fromkeys(name for columns in sets for name in columns))

    def edit(self, table_id: str, cells: Cells) -> Edit:
        """Returns what to change in rows that have these cells. An identity whose columns are not all there is passed over."""
        table = self.rules.tables[table_id]
        links = [link for link in self.links_in_use(table_id) if set(link.columns) <= cells.keys()]
        refers = [(link, self.refers_to_them(link, cells)) for link in links]
        own = self._is_own(table_id, cells)
        changes = {}
        for name in (name for name in table.erased if name in cells):
            owners = (
                when for link, when in refers if link.belongs_to_parent and (link.only is None or name in link.only)
            )
            if (when := _any([*own, *owners])) != "false":
                changes[name] = when, self.erased(table_id, name, cells)
        for link, when in refers:
            for name, key in zip(link.columns, link.parent_columns, strict=True):
                if table.has_pseudonyms(name):
                    new = pseudonym(cells[name], self.rules.tables[link.parent].types[key])
                    changes[name] = _any([when, *changes.get(name, ())[:1]]), new
        return Edit(changes, _any([*own, *(when for link, when in refers if link.belongs_to_parent)]))

    def erased(self, table_id: str, name: str, cells: Cells) -> str:
        """Returns the SQL of a forgotten person's cell."""
        table = self.rules.tables[table_id]
        cell, way = cells[name], table.treatments[name]
        if way == "pseudonym":
            return pseudonym(cell, table.types[name])
        if way == "blank" or table.types[name] != "varchar":
            return "null"
        # A stand-in is made from the row's key and not from the value, so it is unique and says nothing.
        key = as_text(["''", *hidden(table, table.key, [cells.get(part, "''") for part in table.key])])
        text = f"cast({cell} as varchar)"
        stand_in = pseudonym(f"concat('x', md5({key}), if(contains({text}, '@'), '@', ''))", "varchar")
        return f"if({text} is null or {is_pseudonym(text)}, {text}, {stand_in})"

    def is_named(self, table_id: str, cells: Cells) -> str:
        """Returns the condition that a row is a forgotten person's own record, and does not merely refer to one."""
        return _any(self._is_listed(table_id, cells, "not is_by_reference"))

    def refers_to_them(self, link: Link, cells: Cells) -> str:
        parent = self.rules.tables[link.parent]
        given = [cells[name] for name in link.columns]
        mine = map(filled_in, link.expressions, hidden(parent, link.parent_columns, given))
        keys = [f"try_cast(key[{n}] as {parent.types[name]})" for n, name in enumerate(link.parent_columns, 1)]
        theirs = map(filled_in, link.parent_expressions, keys)
        return _is_among(mine, theirs, keys_of(link.parent, link.parent_columns))

    def has_no_owner(self, table_id: str, cells: Cells) -> str:
        """Returns the condition that a row refers to nobody whom it could belong to, or nothing if no row can."""
        owners = [link for link in self.rules.links_from(table_id) if link.belongs_to_parent]
        are_null = " and ".join(f"{cells.get(link.columns[0], 'null')} is null" for link in owners)
        return are_null and f"({are_null})"

    def _is_listed(self, table_id: str, cells: Cells, which: str) -> list[str]:
        """Returns, for each identity, the condition that a row's is among the forgotten keys that meet `which`."""
        return [
            _is_among(
                hidden(self.rules.tables[table_id], columns, [cells[name] for name in columns]),
                [f"key[{n + 1}]" for n in range(len(columns))],
                f"{keys_of(table_id, columns)} and {which}",
            )
            for columns in self.identities.get(table_id, [])
            if set(columns) <= cells.keys()
        ]

    def _is_own(self, table_id: str, cells: Cells) -> list[str]:
        """Returns the conditions that a row's own key is forgotten.

        An order that once referred to them is theirs in a state that refers to nobody, but not in one that refers to another.
        """
        is_unowned = self.has_no_owner(table_id, cells)
        by_reference = self._is_listed(table_id, cells, "is_by_reference") if is_unowned else []
        return [
            *self._is_listed(table_id, cells, "not is_by_reference"),
            *(f"({is_unowned} and {each})" for each in by_reference),
        ]


def keys_of(table_id: str, columns: Sequence[str]) -> str:
    return f"table_id = {sql.text(table_id)} and key_columns = [{sql.listed(map(sql.text, columns))}]"


def hidden(table: TableRules, columns: Sequence[str], values: Sequence[str]) -> list[str]:
    """Returns the SQL of the values of a key as the list of forgotten keys has them."""
    return [
        pseudonym(value, table.types[name]) if table.is_hidden(name) else value
        for name, value in zip(columns, values, strict=True)
    ]


def filled_in(expression: str, value: str) -> str:
    return (
        value
        if expression == VALUE
        else f"try({re.sub(f'(?<![a-z0-9_]){VALUE}(?![a-z0-9_])', lambda _: value, expression)})"
    )


def as_text(values: Iterable[str]) -> str:
    """Returns the SQL of one text for all the values, which is null if any of them is."""
    return " || chr(31) || ".join(f"cast({value} as varchar)" for value in values)


def _is_among(mine: Iterable[str], theirs: Iterable[str], which: str) -> str:
    return f"coalesce({as_text(mine)} in (select {as_text(theirs)} from {KEYS} where {which}), false)"


def _any(conditions: Iterable[str]) -> str:
    return f"({joined})" if (joined := " or ".join(dict.fromkeys(conditions))) else "false"
