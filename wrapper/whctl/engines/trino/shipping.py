"""Puts each batch into its Iceberg table exactly once.

A batch commits in the landing first. Then one statement, and so one Iceberg commit, appends all that the table lacks.
The table itself is asked what it lacks, so a crash at any point repeats nothing and loses nothing.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.engines.trino.cluster import Cluster
from whctl.engines.trino.transfer import iceberg_columns, staged
from whctl.landing.landed_schema import LandedSchema


@dataclass
class Shipped:
    """The landing's record of what an Iceberg table holds. Only those rows may be missing from the local log."""

    shape: str = ""
    batch_id: int = 0
    row_count: int = 0
    checksum: int = 0


def shape_of(schema: LandedSchema) -> str:
    """Returns a fingerprint of the schema, which changes whenever the rows that are already landed are rewritten."""
    parts = (
        schema.history_id,
        schema.revision,
        schema.place,
        schema.key,
        sorted(schema.types.items()),
        schema.timezone,
        schema.project_timezone,
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def shipped(con: sql.Connection, schema: LandedSchema) -> Shipped | None:
    found = con.execute("select * exclude (table_id) from _whctl.shipped where table_id = ?", [_id(schema)]).fetchall()
    return Shipped(*found[0]) if found else None


def all_shipped(con: sql.Connection) -> dict[str, str]:
    """Returns for each table a text that changes whenever its Iceberg log does."""
    return dict(
        con.execute("select table_id, concat_ws(' ', shape, batch_id, checksum) from _whctl.shipped").fetchall()
    )


def is_shipped(con: sql.Connection, schema: LandedSchema) -> bool:
    """Whether Iceberg has rows of this log, as it is laid out now."""
    note = shipped(con, schema)
    return bool(note and note.row_count and note.shape == shape_of(schema))


def ship(cluster: Cluster, con: sql.Connection, schema: LandedSchema) -> None:
    log, table = sql.name("landing", *schema.place), cluster.landed(*schema.place)
    note = shipped(con, schema) or _claim(cluster, con, schema)
    if is_rewritten := note.shape != shape_of(schema):
        note = Shipped(shape_of(schema))
    counting = "select _batch_id, count(*) from {} where _batch_id > " + f"{note.batch_id} group by 1 order by 1"
    waiting = con.execute(counting.format(log)).fetchall()
    if not (waiting or is_rewritten):
        return
    there = [] if is_rewritten else cluster.rows(counting.format(table))
    if there and (there != waiting[: len(there)] or not _are_ours(cluster, con, schema, note.batch_id, there[-1][0])):
        raise _unknown_batches(table, note)
    if is_rewritten or there != waiting:
        with staged(cluster, con, f"from {log} where _batch_id > {there[-1][0] if there else note.batch_id}") as rows:
            cluster.rows(
                f"create or replace table {table} as {rows}" if is_rewritten else f"insert into {table} {rows}"
            )
    count, checksum = totals(cluster, con, schema, f"_batch_id > {note.batch_id}")
    if count != (expected := sum(rows for _, rows in waiting)):
        raise WhctlError(
            f"{table} took {count:,} of {expected:,} rows. Can the staging catalog read `staging_location`?"
        )
    last = waiting[-1][0] if waiting else note.batch_id
    _note(con, schema, Shipped(note.shape, last, note.row_count + count, note.checksum + checksum))


def require_no_other_batches(cluster: Cluster, con: sql.Connection, schemas: Iterable[LandedSchema]) -> None:
    """Checks logs that are shipped. A landing that was restored from a backup may have had nothing to add to one."""
    notes = {cluster.landed(*schema.place): note for schema in schemas if (note := shipped(con, schema))}
    later = {table: f"select 1 from {table} where _batch_id > {note.batch_id} limit 1" for table, note in notes.items()}
    for table in cluster.row_of_each(later):
        raise _unknown_batches(table, notes[table])


def _unknown_batches(table: str, note: Shipped) -> WhctlError:
    return WhctlError(
        f"{table} has batches that this project's landing does not know of. If the landing was restored from a backup, "
        f"delete from that table where _batch_id > {note.batch_id}, and they are extracted again."
    )


def _are_ours(cluster: Cluster, con: sql.Connection, schema: LandedSchema, after: int, last: int) -> bool:
    """Returns whether these batches have the same rows in Iceberg as in the landing.

    A landing that was restored from a backup uses the same batch ids again, for other rows.
    """
    which = f"_batch_id > {after} and _batch_id <= {last}"
    with staged(cluster, con, f"from {sql.name('landing', *schema.place)} where {which}") as rows:
        return totals(cluster, con, schema, which, f"({rows})") == totals(cluster, con, schema, which)


def totals(
    cluster: Cluster, con: sql.Connection, schema: LandedSchema, which: str, rows: str | None = None
) -> tuple[int, int]:
    """Returns the count and a checksum of these rows in Iceberg. Both add up over batches."""
    columns = iceberg_columns(con, f"from {sql.name('landing', *schema.place)}")
    texts = sql.listed(
        f"to_hex({sql.name(n)})" if kind == "varbinary" else f"cast({sql.name(n)} as varchar)"
        for n, kind in columns.items()
    )
    hashed = f"cast(from_big_endian_64(xxhash64(to_utf8(json_format(cast(array[{texts}] as json))))) as decimal(38, 0))"
    [(count, checksum)] = cluster.rows(
        f"select count(*), sum({hashed}) from {rows or cluster.landed(*schema.place)} where {which}"
    )
    return count, int(checksum or 0)


def _claim(cluster: Cluster, con: sql.Connection, schema: LandedSchema) -> Shipped:
    """Records a new Iceberg table as this landing's.

    It refuses a table that exists already, which may be all that is left of another landing's history.
    """
    landed_in, name = f"landing_{schema.place[0]}".lower(), schema.place[1].lower()
    cluster.rows(f"create schema if not exists {sql.name(cluster.catalog, landed_in)}")
    if (landed_in, name) in cluster.relations(landed_in):
        raise WhctlError(
            f"{cluster.name(landed_in, name)} was not written by this project's landing. Restore the landing that goes with it, "
            "use another catalog, or drop that table."
        )
    _note(con, schema, Shipped())
    return Shipped()


def _note(con: sql.Connection, schema: LandedSchema, note: Shipped) -> None:
    with sql.transaction(con):
        con.execute("delete from _whctl.shipped where table_id = ?", [_id(schema)])
        con.execute("insert into _whctl.shipped values (?, ?, ?, ?, ?)", [_id(schema), *astuple(note)])


def _id(schema: LandedSchema) -> str:
    return ".".join(schema.place).lower()
