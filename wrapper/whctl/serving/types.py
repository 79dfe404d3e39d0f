"""PostgreSQL's types, and which of them holds each of DuckDB's."""

import re
from dataclasses import dataclass

from psycopg.postgres import types as registry

MOST_DIGITS = 38
INTEGERS = ("int2", "int4", "int8")
FLOATS = ("float4", "float8")
NUMBERS = (*INTEGERS, "numeric", *FLOATS)
MOMENTS = ("date", "timestamp", "timestamptz")
"""These list their types from the narrowest, which converts to any later one."""

_IN_DUCKDB = {
    **{
        "bool": "boolean",
        "int2": "smallint",
        "int4": "integer",
        "int8": "bigint",
        "float4": "float",
        "float8": "double",
    },
    **{"text": "varchar", "varchar": "varchar", "unknown": "varchar", "json": "json", "bytea": "blob", "uuid": "uuid"},
    **{name: name for name in (*MOMENTS, "time", "interval")},
}
_WIDENED = {
    "tinyint": "int2",
    "utinyint": "int2",
    "usmallint": "int4",
    "uinteger": "int8",
    "timestamp with time zone": "timestamptz",
}
_DIGITS = {"int2": 5, "int4": 10, "int8": 19}
_SIZES = {
    "bool": 1,
    "int2": 2,
    "int4": 4,
    "int8": 8,
    "float4": 4,
    "float8": 8,
    "date": 4,
    "time": 8,
    "timestamp": 8,
    "timestamptz": 8,
}
_SIZES |= {"interval": 16, "uuid": 16, "oid": 4, "name": 64, '"char"': 1}
_TAKEN_AS = {"bpchar": "text", "name": "text", '"char"': "text", "oid": "int8", "regclass": "text"}


@dataclass(frozen=True)
class Type:
    name: str
    """As in pg_type. `unknown` is that of a quoted constant or a parameter, until its use gives it one."""
    precision: int = MOST_DIGITS
    scale: int | None = 0
    """A numeric's. None if it varies from row to row, as a quotient's does: see translation/macros.sql."""
    is_scale_exact: bool = True
    """False if PostgreSQL would give some values fewer decimal places, as it does the 0 in `coalesce(amount, 0)`."""

    @property
    def is_quotient(self) -> bool:
        return self.scale is None

    @property
    def whole_digits(self) -> int:
        return _DIGITS.get(self.name) or self.precision - (self.scale or 0)

    @property
    def in_duckdb(self) -> str:
        if self.name != "numeric":
            return _IN_DUCKDB[self.name]
        return (
            "struct(units hugeint, scale integer)"
            if self.is_quotient
            else f"decimal({min(self.precision, MOST_DIGITS)}, {self.scale})"
        )

    @property
    def in_postgres(self) -> str:
        """Its name as PostgreSQL's `format_type` writes it."""
        return f"numeric({self.precision},{self.scale})" if self.name == "numeric" else self.title

    @property
    def title(self) -> str:
        return (
            "unknown"
            if self.name == "unknown"
            else registry[self.name.removesuffix("[]")].regtype + "[]" * self.name.endswith("[]")
        )

    @property
    def oid(self) -> int:
        info = registry["text" if self.name == "unknown" else self.name.removesuffix("[]")]
        return info.array_oid if self.name.endswith("[]") else info.oid

    @property
    def size(self) -> int:
        return _SIZES.get(self.name, -1)

    @property
    def modifier(self) -> int:
        return (self.precision << 16 | (self.scale or 0)) + 4 if self.name == "numeric" else -1


BOOL, INT4, INT8, FLOAT8, TEXT, UNKNOWN = map(Type, ("bool", "int4", "int8", "float8", "text", "unknown"))
DATE, TIMESTAMP, TIMESTAMPTZ, INTERVAL = map(Type, (*MOMENTS, "interval"))
QUOTIENT = Type("numeric", scale=None)


def from_duckdb(name: str) -> tuple[Type, str]:
    """Returns the type that holds one of DuckDB's, and the SQL that converts a value to it, with {} for the value."""
    name = name.lower()
    if digits := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return Type("numeric", int(digits[1]), int(digits[2])), "{}"
    if name in ("hugeint", "uhugeint", "ubigint"):
        return Type("numeric", 20 if name == "ubigint" else 39), f"cast({{}} as decimal({MOST_DIGITS}, 0))"
    if same := next((own for own, theirs in _IN_DUCKDB.items() if theirs == name), None):
        return Type(same), "{}"
    if name.endswith("]") or name.startswith(("struct", "map", "union")):
        return Type("json"), "to_json({})"
    kind = Type(_WIDENED.get(name, "timestamp" if name.startswith("timestamp_") else "text"))
    return kind, "{}" if kind == TIMESTAMPTZ else f"cast({{}} as {kind.in_duckdb})"


def with_oid(oid: int) -> Type | None:
    """Returns the type of a parameter, or None if it is not one that queries can use."""
    if oid in (0, 705):
        return UNKNOWN
    info = registry.get(oid)
    name = _TAKEN_AS.get(info.name, info.name) if info else ""
    return Type(name + "[]" * (oid != info.oid)) if info and name in (*_IN_DUCKDB, "numeric") else None
