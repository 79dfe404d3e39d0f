"""Erases a person from the tables of the warehouse that a build does not make again from the landing."""

from collections import Counter

from whctl.catalog.irreplaceable import irreplaceable_models
from whctl.catalog.nodes import History, Node
from whctl.catalog.stars import removed_tables
from whctl.commands.forget.kept_owners import Owners
from whctl.commands.forget.models import Modelled
from whctl.commands.forget.values import Values
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.names import folded
from whctl.lineage.keys import landed_keys
from whctl.privacy import pseudonyms
from whctl.privacy.editing import Edit, apply
from whctl.privacy.forgotten import KEYS, Forgotten, hidden


class KeptRows:
    """The connection's own database is the warehouse, and it has the erased landing attached."""

    def __init__(self, forgotten: Forgotten, modelled: Modelled, values: Values) -> None:
        self.con, self.forgotten, self.rules = forgotten.con, forgotten, forgotten.rules
        self.modelled, self.lineages, self.values = modelled, modelled.lineages, values

    def erase(self) -> dict[str, Counter[str]]:
        """Returns how many cells changed in each column of each table."""
        con, changed = self.con, {}
        irreplaceable = irreplaceable_models(lambda query: con.execute(query).fetchall())
        self.values.define(con)
        for node in (node for node in self.modelled.graph.nodes if node.columns):
            if isinstance(node, History):  # it is rebuilt, and finds its surrogate keys by its natural key
                self._erase_model(node, [name.lower() for name in node.code.unique_key], is_needed=False)
            elif node.type == "snapshot" or node.id in irreplaceable:
                changed[node.name] = self._erase_model(node, list(node.columns), is_needed=True)
        for name in removed_tables(con, "keys|ids|removed"):
            changed[f"{name.partition('#')[0].split('.')[2]} (removed)"] = self._erase_by_value(name)
        return {name: counts for name, counts in changed.items() if counts}

    def _erase_model(self, node: Node, columns: list[str], *, is_needed: bool) -> Counter[str]:
        owners = Owners(self.forgotten, self.modelled, self.values, node)
        cells, changes = owners.cells, dict[str, tuple[str, str]]()
        for name in columns:
            for table_id, column in sorted(self.lineages.may_be_personal(node, name)):
                way = self.rules.tables[table_id].treatments[column]
                is_theirs = "false" if way == "keep" else owners.is_theirs(name, table_id, column)
                if is_theirs is None and is_needed:
                    raise WhctlError(
                        f"{node.name} cannot be rebuilt, and its column {name} may be made from {table_id}.{column}, "
                        "but none of its columns can be traced to that person's key. Add the key to it, or erase the column there by hand "
                        "and take it out of the model."
                    )
                if is_theirs not in (None, "false"):
                    is_copy = any(
                        (key.table, key.column) == (table_id, column) for key in landed_keys(self.lineages, node, name)
                    )
                    new = "null"
                    if is_copy and way != "blank" and node.columns[name] in pseudonyms.TYPES:
                        new = self._stand_in(node, table_id, column, cells[name], cells)
                    changes[name] = " or ".join([str(is_theirs), *changes.get(name, ())[:1]]), new
        if "dbt_scd_id" in columns and (
            keys := [changes[key.lower()][0] for key in node.code.unique_key if key.lower() in changes]
        ):
            changes["dbt_scd_id"] = (
                " or ".join(keys),
                f"md5('{self.forgotten.salt}' || edited.dbt_scd_id)",
            )  # a digest of the key
        edit = Edit({name: (f"({when})", new) for name, (when, new) in changes.items()})
        return apply(self.con, sql.name(*node.relation[1:]), cells, edit)

    def _stand_in(self, node: Node, table_id: str, column: str, cell: str, cells: dict[str, str]) -> str:
        table = self.rules.tables[table_id]
        if table.treatments[column] != "fill":
            return hidden(table, [column], [cell])[0]
        landed = {
            key.column: cells[name]
            for name in cells
            for key in landed_keys(self.lineages, node, name)
            if key.table == table_id
        }
        return self.forgotten.erased(table_id, column, landed | {column: cell})

    def _erase_by_value(self, name: str) -> Counter[str]:
        """Erases from a table whose model is gone, so that only its values and its columns' names tell whose rows are whose.

        In their rows, it keeps only the columns that are named as a declared one which is not personal.
        """
        con, table = self.con, sql.name("_whctl", name)
        cells = {column: f"edited.{sql.name(column)}" for column, *_ in con.execute(f"describe {table}").fetchall()}
        texts = {column: f"cast({cell} as varchar)" for column, cell in cells.items()}
        is_erased = {
            column: f"coalesce(lower({text}) in (select lower(value) from erased_values), false)"
            for column, text in texts.items()
        }
        is_theirs = f"coalesce({' or '.join(map(self.values.is_distinctive, texts.values()))}, false)"
        for column, text in texts.items():
            keys = (
                f"select key[1] from {KEYS} where len(key) = 1 and lower(key_columns[1]) = {sql.text(column.lower())}"
            )
            shown = sql.temp_table(
                con,
                "shown",
                f"select {text} from {table} as edited where {text} in ({keys}) and ({' or '.join(is_erased.values())})",
            )
            if sql.count(con, shown):
                is_theirs += f" or coalesce({text} in (from {shown}), false)"
        impersonal = {
            folded(name) for rules in self.rules.tables.values() for name in rules.types if not rules.is_hidden(name)
        }
        impersonal -= {folded(name) for rules in self.rules.tables.values() for name in rules.treatments}
        changes = {
            column: (f"({is_theirs})", f"(select replacement from erased_values where value = {texts[column]})")
            for column in cells
            if not column.startswith("dbt_") and folded(column) not in impersonal and name.endswith("#removed")
        }
        for column in cells.keys() - changes.keys():  # a key that has its pseudonym now
            replaced = f"(select replacement from erased_values where value = {texts[column]} and is_distinctive)"
            changes[column] = f"({replaced} is not null)", replaced
        return apply(con, table, cells, Edit(changes))
