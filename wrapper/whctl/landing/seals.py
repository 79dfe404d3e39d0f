"""Each batch's seal: a checksum of its rows, which reveals a later edit to a change log.

A seal is an XOR of row hashes. So when whctl itself rewrites rows, it XORs in only the difference that it made, and an
earlier edit by someone else still shows. `_batch_id` is not hashed, so a seal stays valid when a replay renumbers its
batch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.progress import counted
from whctl.landing.landed_schema import landed_schemas

_METHOD = """hash(
    true, cast(-2 as smallint), -3, cast(-4 as bigint), cast(5 as hugeint), 6.5, cast(7.5 as decimal(38, 1)), cast(8.5 as float),
    cast(9.5 as double), 'short', 'longer than twelve bytes', cast('a' as blob), date '2000-01-02', time '03:04:05',
    timestamp '2000-01-02 03:04:05', cast(md5('') as uuid), cast(null as varchar))"""
"""A hash of one value of each type. DuckDB's `hash` is fast, but a release may change it, and then this changes too."""

_PARTS = {"hashes": "_hash", "rehashes": "hash(_hash)", "seqs": "_seq"}
"""What a seal XORs together.

If just one row was edited, `hashes` gives its old hash and `rehashes` tells which row it is. If just one row was lost,
`seqs` gives its `_seq`.
"""
_SEAL = "count(*) as row_count, " + sql.listed(
    f"coalesce(bit_xor({value}), 0) as {part}" for part, value in _PARTS.items()
)


@dataclass(frozen=True)
class Broken:
    """A batch that does not match its seal. The last three fields are the XOR of what was sealed and what was found."""

    log: str
    batch_id: int | None
    rows_sealed: int
    rows_found: int
    hashes: int
    rehashes: int
    seqs: int

    @property
    def culprit(self) -> str:
        """A query for the row that was edited or added, if there is just one."""
        was = f"xor(_hash, cast({self.hashes} as ubigint))"
        return f"""
            select * from ({_hashed(self.log, f"_batch_id = {self.batch_id or 'null'}")})
            where {was} = 0 or xor(hash(_hash), hash({was})) = {self.rehashes}"""

    @property
    def lost_seq(self) -> int | None:
        return self.seqs if self.rows_found == self.rows_sealed - 1 else None

    def __str__(self) -> str:
        if self.rows_sealed == self.rows_found:
            return f"batch {self.batch_id} was edited"
        return f"batch {self.batch_id} landed {counted(self.rows_sealed, 'row')}, and now has {self.rows_found:,}"


def seal(con: sql.Connection, log: str, batch_id: int) -> None:
    con.execute(
        f"insert into _whctl.seals select *, {_METHOD}, null from ({_found_in(log, batch_id)}) where row_count > 0"
    )


def seal_all(con: sql.Connection) -> None:
    for log in _logs(con).values():
        con.execute(f"insert into _whctl.seals select *, {_METHOD}, null from ({_found(log)})")


@contextmanager
def resealing(con: sql.Connection, log: str, seals: str = "seals") -> Iterator[None]:
    """Updates the seals by what the block changes in the log's rows. Use it inside a transaction."""
    before = sql.temp_table(con, "seals", _found(log))
    yield
    con.execute(f"""
        update _whctl.{seals} as seals set {", ".join(f"{part} = xor(seals.{part}, xor(was.{part}, now.{part}))" for part in _PARTS)},
            row_count = seals.row_count + now.row_count - was.row_count
        from {before} as was join ({_found(log)}) as now using (batch_id)
        where seals.batch_id = was.batch_id""")


def broken_seals(con: sql.Connection, table_id: str, after: int = 0) -> list[Broken]:
    """Returns the table's batches, after batch `after`, that do not match their seals.

    For a seal made with another version of `hash`, only the row count can be checked.
    """
    log, gaps = _logs(con)[table_id], [f"xor(coalesce(sealed.{part}, 0), coalesce(found.{part}, 0))" for part in _PARTS]
    rows = con.execute(f"""
        with sealed as (
            from _whctl.seals semi join (from _whctl.batches where table_id = {sql.text(table_id)}) using (batch_id)
            where batch_id > {after})
        select batch_id, coalesce(sealed.row_count, 0) as was, coalesce(found.row_count, 0) as now, {sql.listed(gaps)}
        from sealed full join ({_found(log, f"_batch_id > {after}" if after else "true")}) as found using (batch_id)
        where was <> now or (method = {_METHOD} and ({" <> 0 or ".join(gaps)} <> 0))
        order by batch_id""").fetchall()
    return [Broken(log, *row) for row in rows]


def require_sealed(con: sql.Connection, after: int) -> None:
    """Checks the batches after that one. Give 0 if anything but whctl may have written to the landing since."""
    grown = sql.value(con, "select list(distinct table_id) from _whctl.batches where batch_id > ?", after) or []
    for table_id, schema in landed_schemas(con).items():
        if (table_id in grown or not after) and (broken := broken_seals(con, table_id, after)):
            label = ".".join(schema.place)
            raise WhctlError(
                f"The change log of {label} is not as it landed: {broken[0]}. `whctl audit --no-source` says more.\n{way_out(label)}"
            )


def way_out(label: str) -> str:
    return (
        "Restore landing.duckdb from a backup, or put the rows back as they were. "
        f"If the edit is meant, accept it with `whctl reseal {label}`, and then run `whctl refresh`."
    )


def accept_edits(con: sql.Connection, table_id: str) -> list[Broken]:
    """Reseals the table's edited batches as they stand, and returns them.

    A batch that was emptied keeps a seal of no rows, as the record that it was edited.
    """
    broken = broken_seals(con, table_id)
    for batch in broken:
        if not sql.value(con, "select table_id = ? from _whctl.batches where batch_id = ?", table_id, batch.batch_id):
            raise WhctlError(
                f"{table_id} has rows whose _batch_id is {batch.batch_id or 'null'}, which is none of its batches. "
                "Delete them, or give them the batch that they belong to."
            )
        con.execute(f"""
            delete from _whctl.seals where batch_id = {batch.batch_id};
            insert into _whctl.seals select *, {_METHOD}, now() from ({_found_in(batch.log, batch.batch_id or 0)})""")
    return broken


def accepted_edits(con: sql.Connection, table_id: str) -> list[tuple[int, datetime]]:
    accepted = "select batch_id, accepted_at from _whctl.seals join _whctl.batches using (batch_id)"
    return con.execute(f"{accepted} where table_id = ? and accepted_at is not null order by all", [table_id]).fetchall()


def are_outdated(con: sql.Connection) -> bool:
    return bool(sql.value(con, f"select count(*) from _whctl.seals where method <> {_METHOD}"))


def renew_seals(con: sql.Connection) -> None:
    """Recomputes the seals if DuckDB's `hash` has changed. Counts are kept, so an added or removed row still shows."""
    if not are_outdated(con):
        return
    with sql.transaction(con):
        for log in _logs(con).values():
            con.execute(f"""
                update _whctl.seals set hashes = now.hashes, rehashes = now.rehashes
                from ({_found(log)}) as now where seals.batch_id = now.batch_id and method <> {_METHOD}""")
        con.execute(f"update _whctl.seals set method = {_METHOD}")


def seals_up_to(con: sql.Connection, batch_id: int) -> dict[str, str]:
    """Returns a checksum of each log up to that batch. It changes when any of those rows is resealed or undone."""
    return dict(
        con.execute(f"""
            select table_id, cast(bit_xor(rehashes) as varchar)
            from landing._whctl.seals join landing._whctl.batches using (batch_id)
            where batch_id <= {batch_id} group by table_id""").fetchall()
    )


def _hashed(log: str, which: str) -> str:
    """Returns a query of the log's rows that meet `which`, each with its `_hash`.

    Nearly every `_op` is `upsert`, and leaving that text unhashed saves a fifth of the time.
    """
    return f"""
        select *, hash(*columns(* exclude (_batch_id, _op))) as _hash from {log} where {which} and _op = 'upsert'
        union all
        select *, hash(*columns(* exclude (_batch_id))) from {log} where {which} and (_op <> 'upsert' or _op is null)"""


def _found(log: str, which: str = "true") -> str:
    return f"select _batch_id as batch_id, {_SEAL} from ({_hashed(log, which)}) group by _batch_id"


def _found_in(log: str, batch_id: int) -> str:
    return f"select {batch_id}, {_SEAL} from ({_hashed(log, f'_batch_id = {batch_id}')})"


def _logs(con: sql.Connection) -> dict[str, str]:
    return {table_id: sql.name("landing", *schema.place) for table_id, schema in landed_schemas(con).items()}
