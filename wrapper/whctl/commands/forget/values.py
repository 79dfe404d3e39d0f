"""The values that are being erased, by which they are found where no key leads: in messages, in bad lines and in other columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from whctl.common import sql
from whctl.privacy.following import Follower
from whctl.privacy.pseudonyms import is_pseudonym

_SHORTEST = 4
"""A shorter value is too likely to turn up by chance."""
_MOST_SOUGHT_IN_TEXT = 2000


@dataclass(frozen=True)
class Values:
    replacements: dict[str, str | None]
    """Each erased value, as text, with its pseudonym if it is a key."""
    distinctive: list[str]
    """The texts among those, in lower case, that nobody else has had in the same column."""

    def define(self, con: sql.Connection) -> None:
        """Creates the temporary table `erased_values`, which the conditions below read."""
        distinctive = set(self.distinctive)
        con.execute(
            """create or replace temp table erased_values as
            select unnest(cast(? as varchar[])) as value, unnest(cast(? as varchar[])) as replacement,
                unnest(cast(? as boolean[])) as is_distinctive""",
            [
                list(self.replacements),
                list(self.replacements.values()),
                [value.lower() in distinctive for value in self.replacements],
            ],
        )

    def is_distinctive(self, text: str) -> str:
        return f"lower({text}) in (select lower(value) from erased_values where is_distinctive)"

    def is_mentioned_in(self, text: str, *, by_any: bool = False) -> str:
        """Returns the condition that a short text has a distinctive value, or any value, as a word or words."""
        which = "value <> ''" if by_any else "is_distinctive"
        spellings = ["value", "cast(to_json(value) as varchar)[2:-2]", """replace(value, '"', '""')"""]
        spelt = " || '|' || ".join(f"regexp_escape({each})" for each in spellings)
        edge = r"[^\pL\pN]"
        return f"exists (from erased_values where {which} and regexp_matches({text}, '(?i)(^|{edge})(' || {spelt} || ')($|{edge})'))"

    def places_in(self, con: sql.Connection, database: str) -> Iterator[tuple[str, str, int]]:
        """Yields each table and column of text that still has a distinctive value, with the number of rows."""
        if not self.distinctive:
            return
        is_text = "data_type in ('VARCHAR', 'JSON', 'VARCHAR[]')"
        found = con.execute(
            f"""select schema_name, table_name, list(column_name order by column_index) from duckdb_columns()
            semi join duckdb_tables() using (database_name, schema_name, table_name)
            where database_name = ? and {is_text} group by all order by all""",
            [database],
        ).fetchall()
        words = "|".join(
            re.sub(r"[^\w ]", lambda sign: f"\\x{{{ord(sign[0]):x}}}", value)
            for value in self.distinctive[:_MOST_SOUGHT_IN_TEXT]
        )
        pattern = sql.text(rf"(?i)(^|[^\pL\pN])({words})($|[^\pL\pN])")
        for schema, table, columns in found:
            texts = [f"cast({sql.name(column)} as varchar)" for column in columns]
            counts = sql.listed(
                f"count_if({self.is_distinctive(text)} or regexp_matches({text}, {pattern}))" for text in texts
            )
            [row] = con.execute(f"select {counts} from {sql.name(database, schema, table)}").fetchall()
            yield from (
                (f"{schema}.{table}", column, int(count)) for column, count in zip(columns, row, strict=True) if count
            )

    def files_in(self, folders: list[Path]) -> list[Path]:
        """Lists the files under the folders that have a distinctive value."""
        sought = [value.encode() for value in self.distinctive]
        files = (
            path for folder in folders for path in folder.rglob("*") if path.is_file() and ".duckdb" not in path.name
        )
        return [
            path
            for path in files
            if (text := path.read_bytes().decode(errors="replace").lower().encode())
            and any(each in text for each in sought)
        ]


def values_to_erase(follower: Follower, given: list[str]) -> Values:
    """Gathers them from the landing, before it is edited. `given` has the personal values that the command line named."""
    con, selects, common = follower.con, ["select '', '', false where false"], ["select '' where false"]
    for table_id, places in follower.kept.items():
        for kept in places:
            edit = follower.forgotten.edit(table_id, kept.cells)
            is_nobodys = follower.forgotten.has_no_owner(table_id, kept.cells) or "false"  # as a guest's order has
            for name, (when, _) in edit.changes.items():
                cell, table = kept.cells[name], follower.rules.tables[table_id]
                new = edit.value(name, cell) if table.treatments[name] != "blank" else "null"
                rows = f"from {kept.relation} as edited"
                selects.append(
                    f"""select cast({cell} as varchar), cast({new} as varchar), {table.types[name] == "varchar"}
                    from ({rows} where {when}) as edited where {cell} is distinct from {edit.value(name, cell)}"""
                )
                common.append(f"select lower(cast({cell} as varchar)) {rows} where not {when} and not {is_nobodys}")
    gathered = sql.temp_table(con, "values", f"from ({' union '.join(selects)}) as found (value, replacement, is_text)")
    found = con.execute(f"""
        select value, max(replacement), bool_or(is_text) and length(trim(value)) >= {_SHORTEST} and lower(value) not in (
            select text from ({" union all ".join(common)}) as others (text) where text in (select lower(value) from {gathered}))
        from {gathered} where not {is_pseudonym("value")} group by value""").fetchall()
    replacements = dict.fromkeys(given) | {value: new for value, new, _ in found}
    return Values(replacements, sorted({value.lower() for value, _, is_distinctive in found if is_distinctive}))
