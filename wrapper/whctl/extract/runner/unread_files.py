"""Mentions, once, each new file or table that nothing reads. A file may be a delivery under an unforeseen name."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress, some_of
from whctl.config.tables import Table
from whctl.sources.base import Source

_MOST_NAMED = 10


def mention_unread(
    con: sql.Connection, source: Source, own: Table, tables: Sequence[Table], progress: Progress
) -> None:
    """Looks at the source of the table `own`. The files that are there at the first look are not new."""
    sharing = [table for table in tables if table.url == own.url]
    if own.source != sharing[0].source:
        return
    known: list[str] | None = sql.value(con, "select names from _whctl.unread_files where source = ?", own.source)
    before = set(known or ())
    try:
        unread = source.unread(sharing, before)
    except WhctlError:  # the tables that it concerns report it
        return
    if unread is None or unread == known:
        return
    if known is not None and (new := [name for name in unread if name not in before]):
        progress.warn(
            f"{own.source}: no table reads {some_of(new, _MOST_NAMED)}. "
            f"{source.if_unread} It will not be mentioned again."
        )
    with sql.transaction(con):
        con.execute("delete from _whctl.unread_files where source = ?", [own.source])
        con.execute("insert into _whctl.unread_files values (?, ?)", [own.source, unread])
