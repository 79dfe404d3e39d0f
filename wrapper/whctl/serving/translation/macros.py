"""Defines the macros of macros.sql."""

import re
from importlib.resources import files

from whctl.common import sql

_TEXT = (files("whctl.serving.translation") / "macros.sql").read_text(encoding="utf-8")
MACROS = frozenset(re.findall(r"create temp macro (\w+)", _TEXT))


def define_macros(con: sql.Connection) -> None:
    con.execute(_TEXT)
