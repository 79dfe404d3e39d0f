"""A session's settings. One that would change an answer, and that the server does not follow, is refused."""

import re
from dataclasses import dataclass, field, replace

from whctl.serving.errors import SqlError, unsupported
from whctl.serving.tables import SCHEMA
from whctl.serving.translation.times import time_zone

VERSION = "15.0"
"""That of the PostgreSQL whose catalog and answers it gives."""
REPORTED = (
    *(
        "server_version",
        "server_encoding",
        "client_encoding",
        "application_name",
        "DateStyle",
        "IntervalStyle",
        "TimeZone",
    ),
    *("integer_datetimes", "standard_conforming_strings", "is_superuser", "session_authorization", "in_hot_standby"),
)
"""A client is told these at the start, and whenever they change."""

_FIXED = {
    "server_version": VERSION,
    "server_version_num": "150000",
    "server_encoding": "UTF8",
    "lc_collate": "C.UTF-8",
    "lc_ctype": "C.UTF-8",
    "integer_datetimes": "on",
    "is_superuser": "off",
    "in_hot_standby": "off",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "block_size": "8192",
    "default_tablespace": "",
    "default_table_access_method": "heap",
}
_SETTABLE = {
    "application_name": ("", ".*"),
    "client_encoding": ("UTF8", "utf-?8|unicode|sql_ascii"),
    "datestyle": ("ISO, MDY", "iso(, ?(mdy|dmy|ymd))?"),
    "intervalstyle": ("postgres", "postgres"),
    "extra_float_digits": ("1", "[123]"),
    "standard_conforming_strings": ("on", "on|true"),
    "bytea_output": ("hex", "hex"),
    "search_path": (SCHEMA, ".*"),
    "statement_timeout": ("0", r"\d{1,9} ?(ms|s|min|h)?"),
    "client_min_messages": ("notice", ".*"),
    "lock_timeout": ("0", ".*"),
    "idle_in_transaction_session_timeout": ("0", ".*"),
    "jit": ("off", ".*"),
    "geqo": ("off", ".*"),
}
"""Each one's default, and the values that it takes."""
_ALWAYS = {
    **dict.fromkeys(("transaction_isolation", "default_transaction_isolation"), "repeatable read"),
    **dict.fromkeys(("transaction_read_only", "default_transaction_read_only"), "on"),
}
"""A client may set these to anything, and gets at least what it asks for."""
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Settings:
    values: dict[str, str] = field(default_factory=dict)
    """By name, in lower case."""

    @classmethod
    def default(cls, user: str) -> "Settings":
        """The zone is UTC, since landed timestamps are in that."""
        own = {"session_authorization": user, "timezone": "UTC"}
        return cls(_FIXED | _ALWAYS | {name: value for name, (value, _) in _SETTABLE.items()} | own)

    def __getitem__(self, name: str) -> str:
        if name.lower() not in self.values:
            raise SqlError("42704", f'unrecognized configuration parameter "{name[:63]}"')
        return self.values[name.lower()]

    def with_value(self, name: str, value: str) -> "Settings":
        name, before = name.lower(), self[name]
        if name in _ALWAYS or value == before:
            return self
        if name == "timezone":
            value = time_zone(value)
        elif name not in _SETTABLE:
            raise SqlError("55P02", f'parameter "{name}" cannot be changed')
        elif not re.fullmatch(_SETTABLE[name][1], value, re.IGNORECASE) or len(value) > 1000:
            raise unsupported(f"{name} = {value[:40]}", f"Leave it at {before}.")
        elif name == "client_encoding":
            value = "SQL_ASCII" if value.lower() == "sql_ascii" else "UTF8"
        elif name == "datestyle":
            value = f"ISO, {value[3:].strip(', ').upper() or before[-3:]}"
        return replace(self, values=self.values | {name: value})

    @property
    def timeout(self) -> float | None:
        """The seconds that the client allows a statement."""
        digits = (text := self["statement_timeout"].lower()).rstrip("minsh ")
        return int(digits) * _SECONDS[text[len(digits) :].strip()] or None
