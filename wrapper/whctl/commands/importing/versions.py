"""Reads a stock snapshot's versions as changes: an upsert where each begins, and a delete where one ends with no successor."""

from dataclasses import dataclass
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.common.progress import counted
from whctl.config.names import suggestion
from whctl.config.tables import Column, Table
from whctl.sources.header import Header

AT, OP = "whctl_changed_at", "whctl_operation"


@dataclass(frozen=True)
class Snapshot:
    file: Path
    name: str
    """Its table's, with the schema if several have one of that name."""
    valid_from: str
    valid_to: str
    timezone: str | None
    """That of its two dates, if the user has named it."""


@dataclass(frozen=True)
class Changes:
    columns: list[Column]
    """The table's declared columns that the snapshot has."""
    timezone: str


def write_changes(snapshot: Snapshot, table: Table, without: list[Column], path: Path) -> Changes:
    """Writes them to a Parquet file, in order of time. Each has the snapshot's columns, and `AT` and `OP`."""
    with sql.connect(Path(":memory:")) as con:
        sql.attach(con, snapshot.file, "theirs")
        relation = _relation(con, snapshot)
        types = {name: kind for name, kind, *_ in con.execute(f"describe {relation}").fetchall()}
        for name in (
            name for name in (snapshot.valid_from, snapshot.valid_to) if name.lower() not in map(str.lower, types)
        ):
            raise ConfigError(f"{snapshot.name} has no column {name}. Name its dates with --valid-from and --valid-to.")
        header, names = Header(list(types)), list(types)
        found = dict[Column, str]()
        for column in (column for column in table.columns if column not in without):
            own = [name for name in names if name.lower() == column.name.lower()] or [
                names[n] for n in header.matches(column)
            ]
            found |= {column: sql.name(own[0])} if own else {}
        if lacking := [column.name for column in table.key if column not in found]:
            raise ConfigError(f"{snapshot.name} has no column {lacking[0]}, which is the key of {table.label}.")
        starts, ends = sql.name(snapshot.valid_from), sql.name(snapshot.valid_to)
        zone = snapshot.timezone or _zone(con, relation, types, starts, table)
        is_deleted = (
            "lower(cast(dbt_is_deleted as varchar)) = 'true'" if "dbt_is_deleted" in map(str.lower, types) else "false"
        )
        slots, key = sql.listed(column.slot for column in found), sql.listed(column.slot for column in table.key)
        con.execute(f"""
            set TimeZone = {sql.text(zone)};
            create table versions as
            select {slots}, _starts, _is_deleted, if(bool_or(_ends is null or _ends > now()), null, max(_ends)) as _ends
            from (
                select {sql.listed(f"{name} as {column.slot}" for column, name in found.items())},
                    cast({starts} as timestamptz) as _starts, cast({ends} as timestamptz) as _ends,
                    coalesce({is_deleted}, false) as _is_deleted
                from {relation})
            where not coalesce(_is_deleted and _ends <= _starts, false) -- the row came back, dated before its delete was seen
            group by all""")
        _require_in_order(con, snapshot, key)
        named = sql.listed(f"{column.slot} as {sql.name(column.source_names[0])}" for column in found)
        con.execute(f"""
            set TimeZone = 'UTC';
            copy (
                with ordered as (select *, lead(_starts) over (partition by {key} order by _starts) as _next from versions)
                select {named}, _starts as {AT}, if(_is_deleted, 'd', 'u') as {OP} from ordered
                union all
                select {named}, _ends, 'd' from ordered where not _is_deleted and _ends > _starts and _ends < coalesce(_next, 'infinity')
                order by {AT}
            ) to {sql.text(str(path))} (format parquet)""")
    return Changes(list(found), zone)


def _relation(con: sql.Connection, snapshot: Snapshot) -> str:
    tables = con.execute(
        "select schema_name, table_name from duckdb_tables() where database_name = 'theirs'"
    ).fetchall()
    found = [place for place in tables if snapshot.name.lower() in (place[1].lower(), ".".join(place).lower())]
    if len(found) != 1:
        names = [".".join(place) for place in found or tables if place[0] != "_whctl"]
        hint = f"Name one: {' or '.join(names)}." if found else suggestion(snapshot.name, names)
        raise ConfigError(
            f"{snapshot.file.name} has {'several tables' if found else 'no table'} named {snapshot.name}. {hint}"
        )
    return sql.name("theirs", *found[0])


def _zone(con: sql.Connection, relation: str, types: dict[str, str], starts: str, table: Table) -> str:
    """Under `strategy: timestamp`, the dates are the source's own. Under `check`, they are those of dbt's clock."""
    stamps = [
        name
        for name, kind in types.items()
        if kind.startswith(("TIMESTAMP", "DATE")) and not name.lower().startswith("dbt_")
    ]
    is_copy = " or ".join(
        f"avg(({sql.name(name)} is not distinct from {starts})::int) > 0.5"
        for name in stamps
        if sql.name(name) != starts
    )
    return table.timezone if is_copy and sql.value(con, f"select {is_copy} from {relation}") else "UTC"


def _require_in_order(con: sql.Connection, snapshot: Snapshot, key: str) -> None:
    if not sql.count(con, "versions"):
        raise WhctlError(f"{snapshot.name} has no rows.")
    if undated := sql.count(con, "versions where _starts is null or _starts > now()"):
        raise WhctlError(
            f"{snapshot.name} has {counted(undated, 'version')} with no start, or one in the future. Is --timezone right?"
        )
    if clashes := sql.count(con, f"(select {key}, _starts from versions group by all having count(*) > 1)"):
        raise WhctlError(
            f"In {snapshot.name}, {counted(clashes, 'time')} two versions of one key start together and differ, so their order is "
            "unknown. Is its key the table's? If so, import a copy that has only one of each."
        )
