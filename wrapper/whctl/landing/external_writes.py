"""Tells that nothing but new batches has been written to the landing since some earlier moment."""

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
    """Notes the file's signature when the connection closes. If the next one finds another, some other program wrote to it."""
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
            (select list([table_id, layout, read_with] order by table_id) from _whctl.tables)""").fetchall()
    return hashlib.sha256(repr((read_state(project, "landing").get("token"), parts)).encode()).hexdigest()
