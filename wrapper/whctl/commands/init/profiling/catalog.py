"""A database's tables, keys and relationships, as its catalog has them."""

from whctl.commands.init.profiling.inventory import (
    Inventory,
    Reference,
    TableProfile,
    UniqueReference,
    columns_named,
    is_writable,
)
from whctl.config.names import folded, snake_case, unique_name
from whctl.sources.databases.database import Database, Relation
from whctl.sources.databases.triggers import PREFIX


def read_catalog(database: Database, source_name: str, url: str) -> Inventory:
    inventory, relations = Inventory(source_name, url, database=database), database.relations
    tables: dict[Relation | None, TableProfile] = {}
    for name, relation in relations.items():
        if relation.unlike_a_table or relation.name.startswith(PREFIX):
            inventory.left_out[name] = relation.unlike_a_table or "a change table of whctl's"
        elif not is_writable(name) and sum(folded(other) == folded(name) for other in relations) > bool(
            snake_case(name)
        ):
            inventory.left_out[name] = "dbt would take its name for a template, and no other spelling tells it apart"
        else:
            is_shared = sum(folded(other.name) == folded(relation.name) for other in relations.values()) > 1
            own = unique_name(
                snake_case(name if is_shared else relation.name) or "table", (table.name for table in tables.values())
            )
            tables[relation] = _table(database, relation, name, own)
    inventory.tables = list(tables.values())
    for table in inventory.tables:
        table.references = _references(database, relations[table.source_name], tables)
    return inventory


def _table(database: Database, relation: Relation, source_name: str, name: str) -> TableProfile:
    stored = database.columns(relation)
    settings = {"from": source_name if is_writable(source_name) else snake_case(source_name)}
    table = TableProfile(name, source_name, columns_named(list(stored), list(stored.values())), settings)
    table.key = [column for column in map(table.column, database.primary_key(relation)) if column]
    table.key_is_declared, table.schema = bool(table.key), relation.schema or ""
    table.update_triggers = [text.lower() for text in database.update_triggers(relation)]
    return table


def _references(database: Database, relation: Relation, tables: dict[Relation | None, TableProfile]) -> list[Reference]:
    table, references = tables[relation], []
    for foreign in database.foreign_keys(relation):
        parent = tables.get(foreign.parent)
        if not parent:
            continue
        theirs = [column for name in foreign.parent_columns if name and (column := parent.column(name))]
        if len(theirs) == len(foreign.columns) and set(theirs) != set(parent.key):
            mine = [column for column in map(table.column, foreign.columns) if column]
            if parent.key:
                table.unique_references.append(UniqueReference(mine, parent, theirs))
                continue
            parent.key, parent.key_is_declared = theirs, True
        if len(foreign.columns) != len(parent.key):
            continue
        own = {
            parent.column(to) if to else key: table.column(name)
            for name, to, key in zip(foreign.columns, foreign.parent_columns, parent.key, strict=True)
        }
        columns = [column for key in parent.key if (column := own.get(key))]
        if len(columns) == len(parent.key):
            references.append(Reference(columns, parent, is_declared=True))
    return sorted(references, key=lambda reference: table.columns.index(reference.columns[0]))
