"""Hive partitions: folders named `column=value`, which give that value to every row of the files in them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

from whctl.common import sql
from whctl.config.tables import Column
from whctl.sources.header import Header
from whctl.sources.raw import Raw

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(path: str, name_pattern: str | None = None) -> dict[str, str | None]:
    """Returns the values in a file's path: those of its folders, and of the named groups of the table's `name_pattern`."""
    found = re.findall(r"(?<![^/])([^/=]+)=([^/]*)(?=/)", path)
    named = match.groupdict() if name_pattern and (match := re.search(name_pattern, path)) else {}
    return {unquote(name): None if value in ("", _NULL) else unquote(value) for name, value in found} | named


def partition_values(partitions: Mapping[str, str | None], columns: Sequence[Column]) -> dict[Column, str | None]:
    header, values = Header(list(partitions)), list(partitions.values())
    return {column: values[found[0]] for column in columns if (found := header.matches(column))}


def with_values(con: sql.Connection, raw: Raw, values: Mapping[Column, str | None]) -> Raw:
    """Fills in the partitions' values, except in a column for which the file has values of its own."""
    if raw.as_written:
        typed, cells = raw.relation, raw.as_written
        raw = replace(raw, relation=sql.temp_name("raw"), as_written=None).with_query(con, cells)
        con.execute(f"drop table {typed}")
    for column, value in values.items():
        if not sql.value(con, f"select count({column.slot}) from {raw.relation}"):
            con.execute(f"update {raw.relation} set {column.slot} = ?", [value])
    return raw
