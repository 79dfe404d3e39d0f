"""Tells a kit macro's query from the SQL that the user wrote around it."""

import re
from collections.abc import Sequence

_COMMENT = re.compile(r"(?s)--[^\n]*|/\*.*?\*/")
_INDENT = re.compile(r"(?m)^[ \t]+")


def is_bare(sql: str, queries: Sequence[str]) -> bool:
    """Whether the model is one macro's query, and comments."""
    return len(queries) == 1 and not _COMMENT.sub("", sql.replace(queries[0], "")).strip()


def users_sql(sql: str, queries: Sequence[str]) -> str:
    """Returns the model with a trivial query in place of each macro's, however the user indented that."""
    for query in queries:
        # dbt puts an ephemeral model's CTE straight after the first `with`, so that word is left where it is.
        body = query.removeprefix("with ")
        stand_in = "select 1" if body == query else "whctl_macro as (select 1) select 1"
        sql = _INDENT.sub("", sql).replace(_INDENT.sub("", body), stand_in)
    return sql
