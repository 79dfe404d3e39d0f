"""Creates and opens the landing."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from whctl.common import sql
from whctl.common.errors import BusyError, WhctlError
from whctl.config.project import Project
from whctl.landing.external_writes import detecting_external_writes
from whctl.landing.formats import FORMAT_VERSION, migrate


@contextmanager
def open_landing(project: Project, *, read_only: bool, wait_seconds: float = 10) -> Iterator[sql.Connection]:
    """Opens the landing.

    A writer creates it if it is missing. One in an older format is migrated first, even for a reader, so no other code
    knows of older formats.
    """
    if not project.landing.exists():
        if read_only:
            raise nothing_landed(project)
        _require_no_warehouse(project)
        _create(project)
    with _connect(project, read_only, wait_seconds) as con:
        if check_format(con) == FORMAT_VERSION:
            yield con
            return
    with _connect(project, False, wait_seconds) as con:
        migrate(con, check_format(con))
    with _connect(project, read_only, wait_seconds) as con:
        yield con


def nothing_landed(project: Project) -> WhctlError:
    _require_no_warehouse(project)
    return WhctlError("Nothing has been landed yet. Run `whctl refresh` or `whctl extract`.")


def require_no_history(warehouse: sql.Connection) -> None:
    """Refuses to start a new landing if the warehouse holds history.

    Building from an empty landing would replace that history with the sources' present state.
    """
    has_table = "select 1 from duckdb_tables() where schema_name = '_whctl' and table_name = 'progress'"
    if sql.value(warehouse, has_table) and sql.value(warehouse, "select count(*) from _whctl.progress"):
        raise WhctlError(
            "landing.duckdb is missing, and warehouse.duckdb holds history that was built from it. Restore it from a backup. "
            "To give that history up and start again from the sources, move warehouse.duckdb away too."
        )


def _require_no_warehouse(project: Project) -> None:
    if not project.target.file or not project.warehouse.exists():
        return
    try:
        con = sql.connect(project.warehouse, read_only=True)
    except WhctlError:  # it is damaged, or plain dbt has it open and has made this check already
        return
    with con:
        require_no_history(con)


@contextmanager
def _connect(project: Project, read_only: bool, wait_seconds: float) -> Iterator[sql.Connection]:
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            con = sql.connect(project.landing, read_only=read_only)
            break
        except BusyError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
    with con if read_only else detecting_external_writes(project, con):
        yield con


def check_format(con: sql.Connection) -> int:
    try:
        found: int = sql.value(con, "select format_version from landing._whctl.landing")
    except (duckdb.CatalogException, duckdb.BinderException):
        raise WhctlError("landing.duckdb was not made by whctl. Move it out of the project.") from None
    if found > FORMAT_VERSION:
        raise WhctlError(
            f"landing.duckdb has format version {found}, and this whctl reads up to {FORMAT_VERSION}. "
            "Install a newer whctl."
        )
    return found


def content_version(con: sql.Connection) -> str:
    """Returns a hash that changes whenever any change log does."""
    parts = con.execute("""
        select
            (select landing_id from _whctl.landing),
            (select max(batch_id) from _whctl.batches where rows_new + rows_changed + rows_deleted > 0),
            (select bit_xor(rehashes) from _whctl.seals),
            (select max(undone_in) from _whctl.undone_batches),
            (select count(*) from _whctl.erasures),
            (select list([table_id, layout, read_with] order by table_id) from _whctl.tables)""").fetchall()
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _create(project: Project) -> None:
    """Creates an empty landing. It is built under another name first, so that a crash cannot leave half of one."""
    project.work.mkdir(parents=True, exist_ok=True)
    draft = project.work / "new_landing.duckdb"
    for leftover in (draft, draft.with_suffix(".duckdb.wal"), project.landing.with_suffix(".duckdb.wal")):
        leftover.unlink(missing_ok=True)
    with sql.connect(draft) as con:
        migrate(con, 0)
    draft.rename(project.landing)
