"""Creates and opens the landing."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from whctl import sql
from whctl.config.project import Project
from whctl.errors import BusyError, WhctlError

FORMAT_VERSION = 1

_SCHEMA = f"""
create schema _whctl;

create table _whctl.landing as select {FORMAT_VERSION} as format_version, uuid() as landing_id;

create table _whctl.tables (
    table_id varchar not null,
    layout varchar not null,    -- JSON: see whctl.landing.layout
    read_with varchar,          -- fingerprint of the declaration under which it was last extracted whole
    checked_at timestamp
);

create table _whctl.batches (
    batch_id bigint not null,
    table_id varchar not null,
    delivery_id bigint not null, -- the batch that first landed this file; a correction has the same one
    files varchar,
    digest varchar,
    as_of timestamp not null,
    extracted_at timestamp not null,
    is_full boolean not null,   -- it shows the whole table, as of its date
    is_dated boolean not null,  -- that date is in the file's name
    read_in bigint not null,    -- this batch, or the earlier one that read the same content
    rows_read bigint not null,
    rows_new bigint not null,
    rows_changed bigint not null,
    rows_deleted bigint not null,
    rows_rejected bigint not null,
    cursor varchar              -- JSON: how far a log, a change table or a function has been read
);

create sequence _whctl.batch_ids;

create table _whctl.files (
    table_id varchar not null,
    name varchar not null,
    signature varchar not null,
    digest varchar not null,
    delivery_id bigint          -- null for a mere copy of another file
);

create table _whctl.rejects (
    table_id varchar not null,
    batch_id bigint not null,
    scope varchar not null,     -- what must be read again for it to be fixed: a file, a dated extract, or the table
    file varchar,
    line bigint,
    column_name varchar,
    text varchar,
    reason varchar not null,
    record varchar not null,
    occurrence bigint not null,
    is_open boolean not null
);

-- The keys that a batch's bad rows kept from being taken for deletes. `record` is set when the key had to be inferred.
create table _whctl.holds (batch_id bigint not null, key varchar, record varchar);

-- Rows that a correction took back, and the rows that were landed to make up for them.
create table _whctl.withdrawn (table_id varchar not null, seq bigint not null, batch_id bigint not null);
"""


@contextmanager
def open_landing(project: Project, *, read_only: bool, wait_seconds: float = 10) -> Iterator[sql.Connection]:
    if not project.landing.exists():
        if read_only:
            raise WhctlError("Nothing has been landed yet. Run `whctl refresh` or `whctl extract`.")
        _create(project)
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            con = sql.connect(project.landing, read_only=read_only)
            break
        except BusyError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
    with con:
        check_format(con)
        yield con


def check_format(con: sql.Connection) -> None:
    try:
        found = sql.value(con, "select format_version from landing._whctl.landing")
    except (duckdb.CatalogException, duckdb.BinderException):
        raise WhctlError("landing.duckdb was not made by whctl. Move it out of the project.") from None
    if found > FORMAT_VERSION:
        raise WhctlError(
            f"landing.duckdb has format version {found}, and this whctl reads up to {FORMAT_VERSION}. "
            "Install a newer whctl."
        )


def content_version(con: sql.Connection) -> str:
    """Changes whenever any change log does."""
    parts = con.execute("""
        select
            (select landing_id from _whctl.landing),
            (select max(batch_id) from _whctl.batches where rows_new + rows_changed + rows_deleted > 0),
            (select list([table_id, layout, read_with] order by table_id) from _whctl.tables)""").fetchall()
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _create(project: Project) -> None:
    """Under another name first, so that a crash cannot leave half a landing."""
    project.work.mkdir(exist_ok=True)
    draft = project.work / "new_landing.duckdb"
    for leftover in (draft, draft.with_suffix(".duckdb.wal"), project.landing.with_suffix(".duckdb.wal")):
        leftover.unlink(missing_ok=True)
    with sql.connect(draft) as con:
        con.execute(_SCHEMA)
    draft.rename(project.landing)
