"""The record of each extract, refresh and undo."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, Self

import duckdb

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.config.project import Project
from whctl.config.state import read_state, write_state
from whctl.landing.batches import THIS_LOAD, utc_now
from whctl.landing.erasures import compact_landing, needs_compacting
from whctl.landing.seals import renew_seals
from whctl.landing.store import open_landing
from whctl.landing.summary import save_summary

_FIELDS = ("command", "started_at", "ended_at", "outcome", "cause")
_WAIT_SECONDS = 1


class Load:
    """One command's row in `_whctl.loads`.

    The row is written while the command has the landing open. The landing is opened again only if the load ends later.
    """

    def __init__(self, project: Project, command: str) -> None:
        self.project, self._is_recorded = project, False
        self._row: dict[str, Any] = dict.fromkeys(_FIELDS) | {"command": command, "started_at": _now()}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self.end("failed", error)
        if self._is_recorded or not self._row["outcome"]:
            return
        # A reader may hold the landing, or the disk be full. That must not change how the load ends.
        if self.project.landing.exists():
            with suppress(WhctlError, duckdb.Error), self.landing(_WAIT_SECONDS):
                pass
        if not self._is_recorded:
            write_state(self.project, "unrecorded", {"loads": [*unrecorded_loads(self.project), self._row]})

    @contextmanager
    def landing(self, wait_seconds: float = 10) -> Iterator[sql.Connection]:
        """Opens the landing for writing, and records this load and any unrecorded ones in it."""
        with open_landing(self.project, read_only=False, wait_seconds=wait_seconds) as con:
            unrecorded, begun = unrecorded_loads(self.project), self._row
            for row in [*unrecorded, begun]:
                _write(con, row)
            if unrecorded:
                write_state(self.project, "unrecorded", {})
            renew_seals(con)
            yield con
            if self._row is not begun:
                _write(con, self._row)
            self._is_recorded = bool(self._row["outcome"])
            save_summary(con, self.project)
            is_erased = needs_compacting(con)
        if is_erased:
            compact_landing(self.project)

    def end(self, outcome: str, error: Exception | None = None) -> None:
        """Sets the load's outcome.

        An unexpected error is recorded by its type alone, since its message may hold a secret.
        """
        cause = str(error).partition("\n")[0] if isinstance(error, WhctlError | OSError) else type(error).__name__
        cause = error.to_record or cause if isinstance(error, WhctlError) else cause
        self._row = self._row | {"ended_at": _now(), "outcome": outcome, "cause": cause if error else None}
        self._is_recorded = False


def unrecorded_loads(project: Project) -> list[dict[str, Any]]:
    """Returns the loads that ended while the landing could not be written. The next load records them."""
    return list(read_state(project, "unrecorded").get("loads", []))


def _write(con: sql.Connection, row: dict[str, Any]) -> None:
    ended = "update _whctl.loads set ended_at = $3, outcome = $4, cause = $5 where command = $1 and started_at = $2"
    values = [row[name] for name in _FIELDS]
    if not sql.value(con, ended, *values):
        con.execute(f"insert into _whctl.loads select coalesce({THIS_LOAD}, 0) + 1, ?, ?, ?, ?, ?", values)


def _now() -> str:
    return utc_now().isoformat(" ", "microseconds")
