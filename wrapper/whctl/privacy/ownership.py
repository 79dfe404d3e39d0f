"""Finds the references between tables, and decides whose personal data each row holds.

An order refers to its customer and to the employee who took it, but its address is only the customer's. Structure alone does
not tell those apart, so names help, and `belongs_to:` overrules them.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from whctl.common.errors import ConfigError
from whctl.config import sensitive_names as names
from whctl.config.names import folded, stem
from whctl.config.tables import Table
from whctl.privacy import pseudonyms
from whctl.privacy.rules import VALUE, Link, Rules, TableRules

_ANY_TABLES_KEY = ("id", "key", "code", "no", "number", "name", "uuid", "guid", "pk", "rowid")


def declared_links(rules: Rules, tables: Mapping[str, Table]) -> Iterator[Link]:
    """Yields a link for each `references:`, and for each column that is named as the key of another table of its source."""
    for table_id, own in rules.tables.items():
        given = (
            {c.name: c.references.lower() for c in tables[table_id].columns if c.references}
            if table_id in tables
            else {}
        )
        yield from (_plain(rules, table_id, [column], parent) for column, parent in given.items())
        for parent_id, parent in rules.tables.items():
            is_sibling = parent_id != table_id and parent_id.partition(".")[0] == table_id.partition(".")[0]
            columns = _named_as_key(own, parent) if is_sibling and parent.key else []
            if columns and given.keys().isdisjoint(columns):
                yield _plain(rules, table_id, columns, parent_id)


def _named_as_key(table: TableRules, parent: TableRules) -> list[str]:
    by_name = {folded(name): name for name in table.types}
    [first, *others] = map(folded, parent.key)
    subject = stem(folded(parent.name))
    spellings = [first, *parent.former_names.get(parent.key[0], ())]
    prefixed = [
        name
        for text, name in by_name.items()
        for key in spellings
        if text.endswith(key) and stem(text.removesuffix(key)) == subject
    ]
    if prefixed and not others:
        return prefixed[:1]
    columns = [by_name[name] for name in (first, *others) if name in by_name]
    if len(columns) < len(parent.key) or (not others and first in _ANY_TABLES_KEY):
        return []
    # Two tables with one key are a table and more columns for it. The key is named for the first.
    is_named_for_parent = not others and stem(re.sub("(?:id|key|code|no|number)$", "", first)) == subject
    return columns if set(columns) != set(table.key) or is_named_for_parent else []


def _plain(rules: Rules, table_id: str, columns: list[str], parent_id: str) -> Link:
    parent = rules.tables[parent_id]
    return Link(
        table=table_id,
        columns=columns,
        parent=parent_id,
        parent_columns=parent.key,
        expressions=[f"try_cast({VALUE} as {parent.types[name]})" for name in parent.key],
        parent_expressions=[VALUE] * len(columns),
    )


def decide_owners(rules: Rules, tables: Mapping[str, Table], named: Collection[str]) -> None:
    """Sets each link's direction of ownership. `named` has the ids of the tables in which people have been named."""
    given = {name: table.settings.belongs_to for name, table in tables.items() if table.settings.belongs_to is not None}
    parties = {
        name: {column.name: column.belongs_to for column in table.columns if column.belongs_to is not None}
        for name, table in tables.items()
    }
    of_columns = {name: {column for columns in each.values() for column in columns} for name, each in parties.items()}
    for table_id in tables:
        linked = {column for link in rules.links_from(table_id) for column in link.columns}
        if unknown := sorted({*(given.get(table_id) or ()), *of_columns[table_id]} - linked):
            raise ConfigError(
                f"{tables[table_id].label}: `belongs_to: {unknown[0]}` names a column that refers to no known table. "
                "Give that column `references: SOURCE.TABLE`."
            )
    reached = {name for name, table in rules.tables.items() if table.treatments and not _is_organisation(table)} | set(
        named
    )
    size = 0
    while size < (size := len(reached)):
        for table_id in rules.tables:
            links = rules.links_from(table_id)
            if table_id in given:
                owners = [link for link in links if set(link.columns) & set(given[table_id] or ())]
            else:
                owners = _owners(rules, [link for link in links if link.parent in reached])
            for link in links:
                link.belongs_to_parent = link in owners or not of_columns.get(table_id, set()).isdisjoint(link.columns)
                link.owns_parent = table_id in reached and _owns_parent(rules, link)
                link.only = _columns_about(rules.tables[table_id], link, owners, parties.get(table_id, {}))
                reached |= {table_id} if link.belongs_to_parent else set()
                reached |= {link.parent} if link.owns_parent else set()
    for link in rules.links:
        if link.parent in reached:
            _hide_both_ends(rules, link)
    for table in rules.tables.values():
        table.treatments |= {
            name: "pseudonym" for name in table.key if table.treatments.get(name) in ("blank", "fill", "keep")
        }


def _owners(rules: Rules, links: Sequence[Link]) -> list[Link]:
    """Chooses among one table's links. Its staff and its organisations are owners only if nobody else can be."""
    possible = [link for link in links if _may_belong(rules, link)]
    parties = [
        link for link in possible if not _is_staff(rules, link) and not _is_organisation(rules.tables[link.parent])
    ]
    if parties or not possible:
        table = rules.tables[possible[0].table] if possible else None
        return [link for link in possible if link in parties or (table and _prefixed(table, link))]
    table = rules.tables[possible[0].table]
    is_about_them = table.erased and not any(map(names.is_another_partys, table.erased))
    return [link for link in possible if is_about_them or set(link.columns) <= set(table.key) or _prefixed(table, link)]


def _may_belong(rules: Rules, link: Link) -> bool:
    table, parent = rules.tables[link.table], rules.tables[link.parent]
    if link.table == link.parent:
        return False
    if _extends(rules, link):
        return True
    if names.holds_details(parent.name) or (_is_people(table) and table.erased):
        return False
    return bool(table.erased) or not table.is_dimension or _is_people(parent) or set(link.columns) <= set(table.key)


def _owns_parent(rules: Rules, link: Link) -> bool:
    table, parent = rules.tables[link.table], rules.tables[link.parent]
    if link.table == link.parent or _is_organisation(parent):
        return False
    if _extends(rules, link) or names.holds_details(parent.name) or _is_own_value(rules, link):
        return True
    has_no_name = not any(map(names.is_own_name, table.erased))
    return _is_people(table) and has_no_name and _is_people(parent) and not _is_staff(rules, link) and not table.erased


def _is_own_value(rules: Rules, link: Link) -> bool:
    """Whether the column is the row's own email or the like, by which another table, such as a mailing list, is keyed.

    If not, it stands for another person, as a manager's email does.
    """
    table, parent = rules.tables[link.table], rules.tables[link.parent]
    [column, *others], key = link.columns, link.parent_columns[0]
    if others or link.table == link.parent or _is_staff(rules, link) or _is_organisation(parent):
        return False
    if table.types[column] != parent.types[key] or not (names.is_contact(key) or names.is_contact(column)):
        return False
    return not _is_people(parent) or (_is_people(table) and folded(column) == folded(key))


def _extends(rules: Rules, link: Link) -> bool:
    """Whether the two tables have one key, and so a row each for the same thing."""
    return set(link.columns) == set(rules.tables[link.table].key)


def _is_people(table: TableRules) -> bool:
    has_own_name = table.is_dimension and any(map(names.is_own_name, table.erased))
    return (names.holds_people(table.name) or has_own_name) and not names.holds_details(table.name)


def _is_organisation(table: TableRules) -> bool:
    return names.holds_organisations(table.name)


def _is_staff(rules: Rules, link: Link) -> bool:
    return any(map(names.is_staff, [*link.columns, rules.tables[link.parent].name]))


def _prefixed(table: TableRules, link: Link) -> list[str]:
    """Lists the personal columns that are named as the link is: `payer_name` for `payer_id`, or `sender` for `from_user_id`."""
    prefix = re.sub("(?:id|key|code|no|number|ref)$", "", folded(link.columns[0]))
    side = names.side_of(link.columns[0])
    return [
        name
        for name in table.erased
        if name not in link.columns
        and ((prefix and folded(name).startswith(prefix)) or (side and side == names.side_of(name)))
    ]


def _columns_about(
    table: TableRules, link: Link, owners: Sequence[Link], declared: Mapping[str, Sequence[str]]
) -> list[str] | None:
    """Returns the personal columns that are about the link's parent, or None for all. `declared` has columns' `belongs_to:`."""
    own = _prefixed(table, link)
    others = {name for other in owners if other.columns != link.columns for name in _prefixed(table, other)} - set(own)
    if link not in owners:
        found = []
    elif len(owners) > 1 and names.is_staff(link.columns[0]) and own:
        found = own
    else:
        found = [name for name in table.erased if name not in others]
    found = [name for name in found if name not in declared]
    found += [name for name, columns in declared.items() if set(columns) & set(link.columns)]
    return None if set(found) == set(table.erased) else found


def of_several_parties(rules: Rules, table: Table) -> Iterator[tuple[str, list[Link]]]:
    """Yields each name or address that would be erased for either of two people, although nothing says that it is both's."""
    own = rules.tables[table.id]
    owners = [link for link in rules.links_from(table.id) if link.belongs_to_parent]
    for column in (column for column in table.columns if column.name in own.erased and column.belongs_to is None):
        links = [link for link in owners if link.only is None or column.name in link.only]
        is_one_persons = any(test(column.name) for test in (names.is_persons_name, names.is_contact, names.is_address))
        for parent in dict.fromkeys(link.parent for link in links if is_one_persons or "name" in folded(column.name)):
            if len(same := [link for link in links if link.parent == parent]) > 1:
                yield column.name, same


def _hide_both_ends(rules: Rules, link: Link) -> None:
    """A key that is personal in one table is so in the other, and must get the same pseudonym in both."""
    table, parent = rules.tables[link.table], rules.tables[link.parent]
    for column, key in zip(link.columns, link.parent_columns, strict=True):
        if table.is_hidden(column) or parent.is_hidden(key):
            is_own = _is_own_value(rules, link) and table.treatments.get(column) != "reference"
            table.treatments[column] = "pseudonym" if is_own else "reference"
            parent.treatments[key] = "reference" if parent.treatments.get(key) == "reference" else "pseudonym"


def require_pseudonyms(rules: Rules) -> None:
    for table in rules.tables.values():
        for name in table.treatments:
            if table.has_pseudonyms(name) and table.types[name] not in pseudonyms.TYPES:
                raise ConfigError(
                    f"{table.label}.{name} is a personal key, and a {table.types[name]} has no pseudonym. "
                    f"Declare it as one of {', '.join(pseudonyms.TYPES)}."
                )
