"""Each connector's log position, as one integer that rises with a key's changes."""

from datetime import datetime, timedelta
from typing import Any

from whctl.common.errors import SourceError
from whctl.config.debezium import NO_POSITION

_BINLOGS = 1 << 19
"""How many binlog files a position can count. Each further round of them is taken for another server's."""
_TIES = 12
"""The low bits of an Oracle position, which are left for the rank of an event among those with the same SCN."""


def time_of(event: dict[str, Any]) -> str:
    """Returns the event's time.

    MySQL logs whole seconds, so a snapshot's time is cut to match. Old connectors give a snapshot the time 0, and then
    the event's own `ts_ms` is used.
    """
    source = event["source"]
    milliseconds = int(source.get("ts_ms") or 0) or int(event["ts_ms"])
    milliseconds -= milliseconds % 1000 if "file" in source else 0
    return f"{datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)}+00:00"


def is_snapshot(event: dict[str, Any]) -> bool:
    return event["op"] == "r" or str(event["source"].get("snapshot")).lower() not in ("false", "none")


def origin_of(event: dict[str, Any]) -> str | None:
    """Returns `snapshot` for a row of one, or else a name for the binlog that the event's position is in, if any."""
    source = event["source"]
    if is_snapshot(event):
        return "snapshot"
    return f"{source.get('server_id')} {_binlog_number(source) // _BINLOGS}" if source.get("file") else None


def _binlog_number(source: dict[str, Any]) -> int:
    return int(source["file"].rpartition(".")[2])


def position_of(event: dict[str, Any], line: int) -> tuple[int, str | None]:
    """Returns the event's position and, if several changes can share that, a text that orders them, led by its commit's position."""
    source = event["source"]
    if source.get("snapshot") == "incremental":
        return NO_POSITION, None
    if source.get("file"):  # MySQL and MariaDB
        number, row = _binlog_number(source), min(int(source.get("row") or 0), 4095)
        return _packed(line, (number % _BINLOGS, 19), (int(source["pos"]), 32), (row, 12)), None
    if source.get("lsn"):  # PostgreSQL
        return _packed(line, (int(source["lsn"]), 63)), None
    if lsn := source.get("change_lsn") or source.get("commit_lsn"):
        if source.get("connector") == "db2":
            return _packed(line, (int(lsn.replace(":", "")[-16:], 16), 63)), None
        file, block, slot = (int(part, 16) for part in lsn.split(":"))  # SQL Server
        return _packed(
            line, (file, 22), (block, 27), (slot, 12), (min(int(source.get("event_serial_no") or 0), 3), 2)
        ), None
    if source.get("scn"):  # Oracle
        position, committed = (
            _packed(line, (int(scn), 63 - _TIES), (0, _TIES))
            for scn in (source["scn"], source.get("commit_scn") or source["scn"])
        )
        redo = f"{source['rs_id'].strip()} {int(source.get('ssn') or 0):010}" if source.get("rs_id") else f"{line:012}"
        return position, f"{committed:019} {position:019} {redo}"
    if is_snapshot(event):
        return NO_POSITION, None
    raise SourceError(
        f"line {line} has no log position that whctl knows, so its order cannot be told. "
        "It reads the connectors for MySQL, MariaDB, PostgreSQL, SQL Server, Oracle and Db2."
    )


def _packed(line: int, *parts: tuple[int, int]) -> int:
    """Joins numbers, each of so many bits."""
    packed = 0
    for number, bits in parts:
        if number >> bits:
            raise SourceError(f"the log position on line {line} is too large for a bigint.")
        packed = packed << bits | number
    return packed
