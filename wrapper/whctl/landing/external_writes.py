"""Detects whether anything but new batches has been written to the landing since an earlier moment."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from whctl.common import sql
from whctl.common.stat import database_signature
from whctl.config.project import Project
from whctl.config.state import read_state, write_state


@contextmanager
def detecting_external_writes(project: Project, con: sql.Connection) -> Iterator[None]:
    """Keeps a token that changes whenever another program has written to the landing, and closes `con` at the end.

    It saves the file's signature on closing. If the next connection finds another signature, it makes a new token.
    """
    noted = read_state(project, "landing")
    token = noted["token"] if noted.get("left_as") == database_signature(project.landing) else uuid.uuid4().hex
    try:
        with con:
            write_state(project, "landing", {"token": token})
            yield
    finally:
        with suppress(OSError):  # a full disk must not hide the failure that it caused
            write_state(project, "landing", {"token": token, "left_as": database_signature(project.landing)})


def batches_fingerprint(con: sql.Connection, project: Project, batch_id: int) -> str:
    """Returns a fingerprint of the logs up to that batch. An undo, a new declaration or any rewritten row changes it."""
    parts = con.execute(f"""
        select
            (select row(count(*), sum(batch_id)) from _whctl.batches where batch_id <= {batch_id}),
            (select bit_xor(rehashes) from _whctl.seals where batch_id <= {batch_id}),
            (select count(*) from _whctl.erasures),
            (select list([table_id, layout, read_with] order by table_id) from _whctl.tables)""").fetchall()
    return hashlib.sha256(repr((read_state(project, "landing").get("token"), parts)).encode()).hexdigest()
