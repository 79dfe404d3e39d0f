"""Tells that nothing but new batches has been written to the landing since some earlier moment."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from whctl import sql
from whctl.config.project import Project
from whctl.stat import database_signature
from whctl.state import read_state, write_state


@contextmanager
def in_custody(project: Project, con: sql.Connection) -> Iterator[None]:
    """Closes the connection, and notes how it left the file. If it was found otherwise, another program wrote to it."""
    noted = read_state(project, "custody")
    token = noted["token"] if noted.get("left_as") == database_signature(project.landing) else uuid.uuid4().hex
    try:
        with con:
            write_state(project, "custody", {"token": token})
            yield
    finally:
        with suppress(OSError):  # a full disk must not hide the failure that it caused
            write_state(project, "custody", {"token": token, "left_as": database_signature(project.landing)})


def last_batch_id(con: sql.Connection) -> int:
    return int(sql.value(con, "select coalesce(max(batch_id), 0) from _whctl.batches"))


def mark(con: sql.Connection, project: Project, batch_id: int) -> str:
    """Stands for the logs up to that batch. An undo, a new declaration, a rewritten row or a stranger's writing changes it."""
    parts = con.execute(f"""
        select
            (select row(count(*), sum(batch_id)) from _whctl.batches where batch_id <= {batch_id}),
            (select bit_xor(rehashes) from _whctl.seals where batch_id <= {batch_id}),
            (select list([table_id, layout, read_with] order by table_id) from _whctl.tables)""").fetchall()
    return hashlib.sha256(repr((read_state(project, "custody").get("token"), parts)).encode()).hexdigest()
