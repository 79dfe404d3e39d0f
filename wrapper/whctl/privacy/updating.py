"""Brings the stored rules up to date with the declarations, which may have new, renamed or newly personal columns."""

from collections.abc import Collection, Sequence

from whctl.common import sql
from whctl.config.tables import Table
from whctl.landing.landed_schema import landed_schemas
from whctl.landing.schema_evolution import former_id
from whctl.privacy.ownership import decide_owners, declared_links, require_pseudonyms
from whctl.privacy.pseudonyms import pseudonym
from whctl.privacy.rules import Link, Rules, TableRules, save_rules


def as_declared(con: sql.Connection, stored: Rules, tables: Sequence[Table]) -> Rules:
    """Returns the rules for all tables that are declared or landed, under their present names, and renames the stored keys.

    `complete` must follow.
    """
    schemas, ids = landed_schemas(con), {table.id for table in tables}
    formers = {table.id: former_id(table, schemas, ids) for table in tables if table.id not in schemas}
    moved = {old: new for new, old in formers.items() if old in stored.tables and new not in stored.tables and old}
    now = {name: TableRules.landed(schema) for name, schema in schemas.items() if name not in formers.values()}
    now |= {table.id: TableRules.declared(table) for table in tables}
    columns = {name: _renamed(old, now.get(moved.get(name, name), old)) for name, old in stored.tables.items()}
    _rename_keys(con, moved, columns)
    rules = stored.renamed(moved, columns)
    for name, table in now.items():
        rules.tables[name] = _merged(rules.tables[name], table) if name in rules.tables else table
    return rules


def complete(
    con: sql.Connection, rules: Rules, tables: Sequence[Table], more: Sequence[Link] = (), named: Collection[str] = ()
) -> None:
    """Adds these links and the declared ones, and decides their owners. A link that is known already stays as it is written."""
    declared = {table.id: table for table in tables}
    links = [*more, *rules.links]
    linked = {(link.table, *link.columns) for link in links}
    by_name = {(table.id, column.name) for table in tables for column in table.columns if column.references}
    for link in declared_links(rules, declared):
        if (link.table, *link.columns) not in linked - by_name:
            links.append(link)
    rules.links = list({link.ends: link for link in reversed(links)}.values())
    rules.links.sort(key=lambda link: str(link.ends))
    earlier = con.execute("select distinct table_id from landing._whctl.forgotten where not is_by_reference").fetchall()
    decide_owners(rules, declared, {*named, *(name for (name,) in earlier)})
    require_pseudonyms(rules)


def store(con: sql.Connection, rules: Rules) -> None:
    """Saves the rules. A stored key that has since become personal gets its pseudonym."""
    save_rules(con, rules)
    for table_id, columns in con.execute("select distinct table_id, key_columns from _whctl.forgotten").fetchall():
        table = rules.tables[table_id]
        parts = (
            f"cast({pseudonym(f'key[{n}]', table.types[name])} as varchar)" if table.is_hidden(name) else f"key[{n}]"
            for n, name in enumerate(columns, 1)
        )
        con.execute(
            f"update _whctl.forgotten set key = [{sql.listed(parts)}] where table_id = ? and key_columns = ?",
            [table_id, columns],
        )


def _renamed(old: TableRules, now: TableRules) -> dict[str, str]:
    found = {}
    for name in (name for name in now.types if name not in old.types):
        for former, known_as in old.former_names.items():
            if former not in now.types and former not in found and set(known_as) & set(now.former_names[name]):
                found[former] = name
                break
    return found


def _rename_keys(con: sql.Connection, tables: dict[str, str], columns: dict[str, dict[str, str]]) -> None:
    if not (tables or any(columns.values())):
        return
    for table_id, key in con.execute("select distinct table_id, key_columns from _whctl.forgotten").fetchall():
        con.execute(
            "update _whctl.forgotten set table_id = ?, key_columns = ? where table_id = ? and key_columns = ?",
            [tables.get(table_id, table_id), [columns[table_id].get(name, name) for name in key], table_id, key],
        )


def _merged(old: TableRules, now: TableRules) -> TableRules:
    pseudonymised = {name: old.types[name] for name in old.treatments if old.has_pseudonyms(name)}
    known_as = {name: sorted({*old.former_names.get(name, ()), *names}) for name, names in now.former_names.items()}
    return TableRules(
        label=now.label,
        types=old.types | now.types | pseudonymised,
        key=now.key,
        former_names=old.former_names | known_as,
        treatments=now.treatments | old.treatments,
        is_dimension=old.is_dimension,
    )
