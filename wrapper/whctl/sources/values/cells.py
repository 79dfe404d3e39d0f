"""Reads one cell as its column's type: in SQL when it is plainly written, and in Python when it is not."""

from whctl.common import sql
from whctl.config.tables import Column
from whctl.sources.values import moments, numbers
from whctl.sources.values.reading import FAULTY, MISSING, NATIVE, Reading, certain, unreadable

MISSING_MARKS = {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)"}
MISSING_MARKS |= {"none", "nil", "\\n"}
_BOOLEANS = {
    **dict.fromkeys(
        ("true", "t", "yes", "y", "1", "1.0", "on", "wahr", "ja", "vrai", "oui", "verdadero", "sí"), "true"
    ),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "off", "falsch", "nein", "faux", "non", "falso"), "false"),
}
_LONGEST_SPELLED = 400
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"


def plain_value(cell: str, column: Column, zone: str, cast: str | None = None) -> str:
    """Returns SQL for the value of `cell`, null unless it is in plain form and fits exactly.

    DuckDB's casts alone are too forgiving: they round '2.6' to 3, and drop a time or an offset. Printing the value
    again is the quickest proof. `cast` names a column that holds the cell's `try_cast`, to save working it out twice.
    """
    declared = column.type
    cast = cast or f"try_cast({cell} as {declared.sql})"
    as_printed = is_as_printed(cell, cast)

    def matches(pattern: str) -> str:
        return f"regexp_full_match({cell}, {sql.text(pattern)})"

    match declared.kind:
        case "text":
            return cell
        case "integer" | "decimal":
            fits = matches(rf"-?\d+(\.\d{{0,{declared.scale}}}0*)?")
            return f"case when {as_printed} then {cast} when {fits} then {cast} end"
        case "float":
            finite = matches(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
            return f"case when ({finite} and isfinite({cast})) or {matches('-?(inf|Infinity)')} then {cast} end"
        case "boolean":
            return f"case when {cell} in ('true', 'false', '1', '0') then {cast} end"
        case "date":
            midnight = matches(rf"{_DAY}([ T]00:00(:00(\.0+)?)?(Z|\+00(:00)?)?)?")
            return f"""case when strlen({cell}) = 10 and {as_printed} then {cast}
                            when {midnight} then try_cast(left({cell}, 10) as date) end"""
        case "timestamp":
            local, zoned = matches(f"{_DAY}([ T]{_CLOCK})?"), matches(rf"{_DAY}[ T]{_CLOCK}(Z|[+-]\d\d(:[0-5]\d)?)")
            return f"""case when strlen({cell}) = 19 and {as_printed} then {sql.rezone(cast, zone, "UTC")}
                            when {local} then {sql.rezone(cast, zone, "UTC")}
                            when {zoned} then timezone('UTC', try_cast({cell} as timestamptz)) end"""
        case "time":
            return f"case when {matches(_CLOCK)} then {cast} end"
        case "blob":
            return f"case when {matches('([0-9a-fA-F]{2})*')} then unhex({cell}) end"
        case "uuid" | "json":
            return cast


def is_as_printed(cell: str, value: str) -> str:
    return f"cast({value} as varchar) = {cell}"


def read_cell(text: str, column: Column, *, stored: bool) -> Reading:
    """Parses, in Python, a cell that `plain_value` could not read."""
    declared = column.type
    if text.startswith(FAULTY):
        return unreadable(text[1:])
    native = text.startswith(NATIVE)
    text = text.removeprefix(NATIVE).strip()
    if text.lower() in MISSING_MARKS:
        return MISSING
    if len(text) > _LONGEST_SPELLED:
        return unreadable(f"not a valid {declared.sql}")
    if declared.is_number:
        by_machine = native or (stored and column.decimal != ",")
        return (by_machine and numbers.read_stored(text, declared)) or numbers.read_written(text, declared)
    if declared.is_moment:
        return moments.read_moment(text, column.date_format)
    if declared.kind == "time":
        return moments.read_time(text)
    if declared.kind == "boolean" and text.lower() in _BOOLEANS:
        return certain(_BOOLEANS[text.lower()])
    return unreadable(f"not a valid {declared.sql}")
