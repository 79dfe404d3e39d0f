"""The data types that a column can be declared with."""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "time", "uuid", "json", "blob"]

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger", "ubigint")
_KINDS: dict[str, Kind] = {
    "varchar": "text",
    **dict.fromkeys(_INTEGERS, "integer"),
    "double": "float",
    "float": "float",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "time": "time",
    "uuid": "uuid",
    "json": "json",
    "blob": "blob",
}
_SYNONYMS = {
    **dict.fromkeys(("text", "string", "char", "nvarchar", "character varying"), "varchar"),
    **dict.fromkeys(
        ("datetime", "timestamptz", "timestamp with time zone", "timestamp without time zone"), "timestamp"
    ),
    **{"int": "integer", "int2": "smallint", "int4": "integer", "int8": "bigint", "bool": "boolean", "bytea": "blob"},
    **{"double precision": "double", "float8": "double", "float4": "float", "real": "float", "numeric": "decimal"},
}


@dataclass(frozen=True)
class DataType:
    sql: str
    kind: Kind
    scale: int = 0

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "decimal", "float")

    @property
    def is_moment(self) -> bool:
        return self.kind in ("date", "timestamp")


def data_type(declared: str) -> DataType:
    """Parses a declared type, such as `decimal(10,2)`. Raises ValueError for one that whctl does not land."""
    match = re.fullmatch(r"([a-z0-9 ]+?) ?(?:\( ?(\d+) ?(?:, ?(\d+) ?)?\))?", " ".join(declared.lower().split()))
    base = _SYNONYMS.get(match[1], match[1]) if match else ""
    if match and base == "decimal":
        precision, scale = (int(match[2]), int(match[3] or 0)) if match[2] else (18, 3)
        if not (1 <= precision <= 38 and scale <= precision):
            raise ValueError(f"{declared!r} needs a precision from 1 to 38, and a scale no larger")
        return DataType(f"decimal({precision},{scale})", "decimal", scale)
    if base not in _KINDS:
        raise ValueError(f"{declared!r} is not a type that whctl lands. Use decimal(p,s) or one of {', '.join(_KINDS)}")
    return DataType(base, _KINDS[base])
