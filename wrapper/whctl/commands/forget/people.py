"""Finds the people that the command line names."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import counted
from whctl.config.names import folded
from whctl.config.tables import Column, Table
from whctl.privacy.archives import Archives
from whctl.privacy.following import Follower
from whctl.privacy.forgotten import KEYS, as_text, filled_in, hidden, keys_of
from whctl.privacy.masking import define_hash, masked


@dataclass(frozen=True)
class Named:
    table: Table
    columns: list[Column]
    values: dict[int, list[str]]
    """Each person's, by their line in the file of keys, or by 0."""


def named_by(table: Table, pairs: Sequence[str]) -> Named:
    if not pairs or not all("=" in pair for pair in pairs):
        example = " ".join(f"{column.name}=VALUE" for column in table.key) or "COLUMN=VALUE"
        raise ConfigError(f"Name the person, as in `whctl forget {table.label} {example}`, or give a file with --keys.")
    names, values = zip(*(pair.split("=", 1) for pair in pairs), strict=True)
    return _in_key_order(table, _columns(table, names, "before each ="), {0: [value.strip() for value in values]})


def named_in(table: Table, path: Path) -> Named:
    """Reads a file whose first line names the columns, and whose other lines each name a person."""
    from bs4.dammit import UnicodeDammit

    lines = (
        UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    ).splitlines()
    header = next(filter(str.strip, lines), "")
    reader = csv.reader(lines, delimiter=next((each for each in ",;\t" if each in header), ","), skipinitialspace=True)
    rows = {line: [cell.strip() for cell in row] for line, row in enumerate(reader, 1) if "".join(row).strip()}
    names = [name for name in rows.pop(min(rows, default=0), []) if name]
    columns = _columns(table, names, f"on the first line of {path.name}")
    if wrong := [
        line
        for line, row in rows.items()
        if not all(row[: len(names)]) or len(row) < len(names) or any(row[len(names) :])
    ]:
        raise ConfigError(
            f"{path.name}: line {wrong[0]} must have a value for each column of the first line, and no more."
        )
    if not rows:
        raise ConfigError(f"{path.name} names nobody.")
    return _in_key_order(table, columns, {line: row[: len(names)] for line, row in rows.items()})


def _columns(table: Table, names: Sequence[str], where: str) -> list[Column]:
    """No message quotes what was given, since it may be a personal value in the wrong place."""
    known = {folded(name): column for column in table.columns for name in (*column.source_names, column.name)}
    columns = [known[name] for name in map(folded, names) if name in known]
    if not columns or len(columns) < len(names):
        raise ConfigError(
            f"Name a column of {table.label} {where}: {', '.join(column.name for column in table.columns)}."
        )
    if len(set(columns)) < len(columns):
        raise ConfigError(
            "A column is named twice. To forget several people, list them in a file, and give it with --keys."
        )
    return columns


def _in_key_order(table: Table, columns: list[Column], values: dict[int, list[str]]) -> Named:
    ordered = [column for column in dict.fromkeys([*table.key, *columns]) if column in columns]
    return Named(
        table, ordered, {line: [row[columns.index(column)] for column in ordered] for line, row in values.items()}
    )


class Finder:
    """Puts the named people on the list of forgotten keys."""

    def __init__(self, follower: Follower, named: Named, archives: Archives) -> None:
        self.con, self.follower, self.named, self.archives = follower.con, follower, named, archives
        self.table, self.rules = named.table, follower.rules.tables[named.table.id]
        self.names = [column.name for column in named.columns]
        self.is_by_key = self.names == self.rules.key
        self.given = self._read_values()

    def forget(self) -> list[int]:
        """Returns the lines that name nobody. Those are not listed, since a mistyped key may one day be someone's."""
        con, given, slots = self.con, self.given, [column.slot for column in self.named.columns]
        found = " union all ".join(f"select _line, {key} as _key from {rows}" for key, rows in self._matches())
        lines = sql.temp_table(
            con, "lines", f"select _line, count(distinct _key) as _keys from ({found}) group by _line"
        )
        if (
            self.rules.key
            and not self.is_by_key
            and (most := sql.value(con, f"select max(_keys) from {lines}") or 0) > 1
        ):
            raise ConfigError(
                f"{counted(most, 'record')} of {self.table.label} have had that {' and '.join(self.names)}. "
                f"Name each by its {' and '.join(self.rules.key)}."
            )
        missing = [
            line
            for (line,) in con.execute(
                f"select _line from {given} anti join {lines} using (_line) order by all"
            ).fetchall()
        ]
        if len(missing) == len(self.named.values):
            raise WhctlError(
                f"No row of {self.table.label} has had that {' and '.join(self.names)}, and none refers to it."
            )
        con.execute(f"delete from {given} where _line not in (select _line from {lines})")
        for kept in self.follower.kept[self.table.id]:
            if set(self.names) <= kept.cells.keys():
                mine, theirs = self._compared([kept.cells[name] for name in self.names]), self._compared(slots)
                self.follower.add(self.table.id, kept, f"{mine} in (select {theirs} from {given})")
                if not self.rules.key:
                    self.follower.add_keys(
                        self.table.id,
                        self.names,
                        [kept.cells[name] for name in self.names],
                        f"{kept.relation} as edited where {mine} in (select {theirs} from {given})",
                    )
        if self.is_by_key:
            self.follower.add_keys(self.table.id, self.names, slots, given)
        return missing

    def _read_values(self) -> str:
        """Returns a table of each person's `_line` and values, as they would be landed."""
        if any(column.mask for column in self.named.columns):
            check = define_hash(self.con, self.table.label)
            if self.archives.schema.hash_check not in ("", check):
                raise ConfigError(f"{self.table.label} was landed with another WHCTL_HASH_KEY.")
        values = []
        for n, column in enumerate(self.named.columns, 1):
            value = f"try_cast(cells[{n}] as {column.type.sql})"
            if column.type.kind == "integer":  # a cast would round 1.5 to someone's key
                value = f"if(regexp_full_match(cells[{n}], '[-+]?[0-9]+'), {value}, null)"
            is_hash = f"regexp_full_match({value}, '[0-9a-f]{{64}}')"
            values.append(f"{f'if({is_hash}, {value}, {masked(value)})' if column.mask else value} as {column.slot}")
        table = sql.temp_name("given")
        self.con.execute(
            f"create temp table {table} as select _line, {sql.listed(values)} from (select unnest(?) as _line, unnest(?) as cells)",
            [list(self.named.values), list(self.named.values.values())],
        )
        return table

    def _compared(self, values: Sequence[str]) -> str:
        """An email is found in any case. A row that is already forgotten is found by its pseudonym."""
        tidied = [
            f"if(contains({value}, '@'), lower(trim({value})), {value})" if column.type.kind == "text" else value
            for column, value in zip(self.named.columns, values, strict=True)
        ]
        return as_text(hidden(self.rules, self.names, tidied))

    def _matches(self) -> list[tuple[str, str]]:
        """Lists the ways in which a line names someone: the SQL of the key that it leads to, and the rows that show it."""
        given, slots = self.given, [f"given.{column.slot}" for column in self.named.columns]
        theirs, found = self._compared(slots), [("''", f"{given} where false")]
        for kept in self.follower.kept[self.table.id]:
            if {*self.names, *self.rules.key} <= kept.cells.keys():
                on = f"{self._compared([kept.cells[name] for name in self.names])} = {theirs}"
                found.append(
                    (
                        as_text(["''", *(kept.cells[name] for name in self.rules.key)]),
                        f"{kept.relation} as edited join {given} as given on {on}",
                    )
                )
        keys = hidden(self.rules, self.names, slots)
        listed = as_text(f"key[{n + 1}]" for n in range(len(slots)))
        found.append(
            (
                "null",
                f"{given} as given where {as_text(keys)} in (select {listed} from {KEYS} where {keys_of(self.table.id, self.names)})",
            )
        )
        if not self.is_by_key:
            return found
        words = " and ".join(
            rf"regexp_matches(record, '(^|\W)' || regexp_escape(cast({slot} as varchar)) || '($|\W)')" for slot in slots
        )
        cells = " and ".join(
            f"try(json_extract_string(record, {self.table.columns.index(column)})) = cast({slot} as varchar)"
            for column, slot in zip(self.named.columns, slots, strict=True)
        )
        is_its = f"if(json_valid(record) and starts_with(record, '['), {cells}, {words})"
        found.append(("null", f"_whctl.rejects join {given} as given on {is_its} where {self.archives.is_mine}"))
        for link in self.follower.rules.links:
            for kept in self.follower.kept.get(link.table, []):
                if (link.parent, link.parent_columns) == (self.table.id, self.names) and set(
                    link.columns
                ) <= kept.cells.keys():
                    refers = map(
                        filled_in,
                        link.expressions,
                        hidden(self.rules, self.names, [kept.cells[name] for name in link.columns]),
                    )
                    referred = as_text(map(filled_in, link.parent_expressions, keys))
                    found.append(
                        (
                            "null",
                            f"{given} as given where {referred} in (select {as_text(refers)} from {kept.relation} as edited)",
                        )
                    )
        return found
