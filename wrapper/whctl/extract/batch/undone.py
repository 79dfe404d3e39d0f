"""Keeps a file that was undone from loading again just because it is still in place."""

from whctl.common import sql
from whctl.extract.extraction import Extraction
from whctl.landing.batches import Batch


def is_left_out(job: Extraction, batch: Batch) -> bool:
    """Returns whether to skip a batch because the same content was undone, and warns if so.

    Under a new declaration it is not skipped, since the mistake may have been in the old one.
    """
    table = job.table
    # A file that is replaced each time may rightly return to the undone content, once other content has landed.
    is_replaced = (batch.is_full and not batch.is_dated) or table.settings.overwritten
    undone = sql.value(
        job.con,
        f"""select max(batch_id) from _whctl.undone_batches as undone
        where table_id = $1 and digest = $2 and left_out_under in ($3, '') and (not is_dated or as_of = $4)
            and not ({is_replaced} and exists (
                from _whctl.batches as later
                where later.table_id = $1 and later.load_id > undone_in and (later.is_full or later.files = undone.files)))""",
        *(table.id, batch.digest, table.fingerprint(), batch.as_of),
    )
    if undone:
        job.warn(
            f"left out, since it holds what was undone as batch {undone}. Correct it or move it away, "
            f"or load it as it is with --accept-undone {table.label}.",
            batch.files,
        )
    return bool(undone)


def accept_undone(con: sql.Connection, table_id: str) -> None:
    """Lets the table's undone files load again.

    Of the skipped files that are gone, only those of the table's last undo are redelivered, since the earlier ones
    could have been accepted before it.
    """
    con.execute(
        """update _whctl.undone_batches
        set left_out_under = null, can_redeliver = can_redeliver and (
            left_out_under is null or undone_in = (select max(undone_in) from _whctl.undone_batches where table_id = $1))
        where table_id = $1""",
        [table_id],
    )
