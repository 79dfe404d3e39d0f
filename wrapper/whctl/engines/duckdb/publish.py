"""Copies the published warehouse, and later swaps the copy in with one rename."""

import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import duckdb

from whctl.catalog.record import Record
from whctl.common import sql
from whctl.common.errors import BusyError, WhctlError
from whctl.common.files import flush, move_beside
from whctl.common.progress import Progress
from whctl.common.stat import database_signature, with_log
from whctl.common.storage import is_damage
from whctl.config.project import WAREHOUSE_NOTE, Project
from whctl.config.state import read_state, write_state
from whctl.engines.duckdb.damage import drop_what_is_damaged
from whctl.engines.duckdb.record import read_record


class WarehouseFile:
    """The published file and its private copy.

    While this is open, a read-only connection keeps writers out of the published warehouse. Readers are welcome.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.draft = project.draft
        self._guard: sql.Connection | None = None
        self._copied = ""
        self._damaged: list[Path] = []
        self._copier, self._starting = ThreadPoolExecutor(1), threading.Lock()
        self._copying: Future[None] | None = None

    def __enter__(self) -> Self:
        self._keep_writers_out()
        return self

    def __exit__(self, *_: object) -> None:
        self._copier.shutdown()
        self._let_go()
        shutil.rmtree(self.draft.parent, ignore_errors=True)

    def signature(self) -> str:
        return database_signature(self.project.warehouse)

    def record(self) -> Record | None:
        """Returns the record of the last publish, if the file is still as that left it. Ask before copying."""
        with suppress(duckdb.Error):  # the build will find the damage
            if self._guard and not was_written_to(self.project):
                return read_record(self._guard, sql.value(self._guard, "select current_database()"))
        return None

    @property
    def published(self) -> sql.Connection:
        """The read-only connection to the published file, which must exist."""
        assert self._guard
        return self._guard

    @contextmanager
    def attached(self, con: sql.Connection) -> Iterator[str | None]:
        """Attaches the published file to the connection, if it is there and sound, and gives its name there."""
        if not self._guard or self._damaged:
            yield None
            return
        sql.attach(con, self.project.warehouse, "replaced_file")
        try:
            yield "replaced_file"
        finally:
            con.execute("detach replaced_file")
            self._let_go()  # see `_copy`
            self._keep_writers_out()

    def copy_meanwhile(self) -> Future[None]:
        with self._starting:
            self._copying = self._copying or self._copier.submit(self._copy)
            return self._copying

    def copy(self) -> Path:
        copying, self._copying = self.copy_meanwhile(), None
        copying.result()
        return self.draft

    def _copy(self) -> None:
        shutil.rmtree(self.draft.parent, ignore_errors=True)
        self.draft.parent.mkdir()
        self._copied = self.signature()
        self._let_go()  # closing any descriptor of the file drops this process's lock on it, and copying closes one
        for published, draft in zip(with_log(self.project.warehouse), with_log(self.draft), strict=True):
            if published.exists() and self.project.warehouse.exists():
                shutil.copy(published, draft)
                flush(draft)  # now, so that publishing waits only for the build's own writes
        self._require_untouched()

    def leave_damage_out(self, progress: Progress) -> bool:
        """Checks a fresh copy. Returns whether anything in it was damaged."""
        name, copies = self.project.warehouse.name, with_log(self.draft)
        dropped, originals = drop_what_is_damaged(*copies), with_log(self.project.warehouse)
        self._damaged = [original for original, copy in zip(originals, copies, strict=True) if copy in dropped]
        if copies[0] in dropped:
            progress.warn(
                f"{name} is damaged, so it is rebuilt from the landing, and kept as {name}.damaged. "
                "Surrogate keys are numbered anew, and snapshots with a stock strategy start again. "
                "If either matters, restore its backup and refresh."
            )
        elif dropped:
            progress.warn(f"{name}.wal does not belong to {name}, so it is set aside.")
        return bool(dropped)

    def publish(self) -> None:
        """Replaces the file that the warehouse's path leads to, and keeps who may read it."""
        published, log = with_log(self.project.warehouse)
        published.parent.mkdir(parents=True, exist_ok=True)
        ready = published.with_name(f".{published.name}.new")
        try:
            move_beside(self.draft, ready, published)
            self._require_untouched()
            for path in self._damaged:
                path.replace(path.with_name(path.name + ".damaged"))
            # A leftover write-ahead log would make the new file unopenable. Its changes are in the private copy already.
            log.unlink(missing_ok=True)
            if self.project.mirror:
                with suppress(OSError):  # an earlier one is still there. With none, the mirror gets whole tables
                    self.project.mirrored.hardlink_to(published)
            ready.replace(published)
        finally:
            ready.unlink(missing_ok=True)
        flush(published.parent)
        write_state(self.project, WAREHOUSE_NOTE, {"target": self.project.target.name, "signature": self.signature()})

    def _require_untouched(self) -> None:
        self._keep_writers_out()
        if self.signature() != self._copied:
            raise BusyError(
                f"Another process wrote to {self.project.warehouse.name} during this refresh. Run it again."
            )

    def _keep_writers_out(self) -> None:
        if self._guard or not self.project.warehouse.exists():
            return
        try:
            self._guard = sql.connect(self.project.warehouse, read_only=True)
        except BusyError as error:
            raise BusyError(f"{error} Read-only connections (`duckdb -readonly`) never get in the way.") from None
        except WhctlError as error:
            if not is_damage(error):
                raise WhctlError(
                    f"{error}\nIf it is damaged, move it away: the next refresh rebuilds it from the landing."
                ) from None

    def _let_go(self) -> None:
        if self._guard:
            self._guard.close()
            self._guard = None


def was_written_to(project: Project) -> bool:
    """Whether the warehouse file is other than the last publish left it. The file cannot hold its own signature."""
    return read_state(project, WAREHOUSE_NOTE).get("signature") != database_signature(project.warehouse)
