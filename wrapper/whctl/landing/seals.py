"""Each batch's seal: a checksum of its rows, by which a later edit to a change log shows.

A seal is made of exclusive ors. So when whctl itself rewrites rows, it applies the difference that it made, and what
someone else changed before still shows. `_batch_id` is not hashed, so a seal outlasts the renumbering of a replay.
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
"""DuckDB's `hash` is fast, but a release may change it. This value changes with it."""

_PARTS = {"hashes": "_hash", "rehashes": "hash(_hash)", "seqs": "_seq"}
"""The first tells what a lone edited row's hash was, and the second which row that is. The third names a lone lost row."""
_SEAL = "count(*) as row_count, " + sql.listed(
    f"coalesce(bit_xor({value}), 0) as {part}" for part, value in _PARTS.items()
)


@dataclass(frozen=True)
class Broken:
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
def resealing(con: sql.Connection, log: str) -> Iterator[None]:
    """For a rewriting of rows in place, inside the caller's transaction."""
    before = sql.temp_table(con, "seals", _found(log))
    yield
    con.execute(f"""
        update _whctl.seals set {", ".join(f"{part} = xor(seals.{part}, xor(was.{part}, now.{part}))" for part in _PARTS)}
        from {before} as was join ({_found(log)}) as now using (batch_id)
        where seals.batch_id = was.batch_id""")


def broken_seals(con: sql.Connection, table_id: str, after: int = 0) -> list[Broken]:
    """Among the table's batches after that one. Of a seal made with another `hash`, only the count can be checked."""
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
    for table_id, schema in landed_schemas(con).items():
        if broken := broken_seals(con, table_id, after):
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
    """A batch that was emptied keeps a seal of nothing, as the record that it was edited."""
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
    """After DuckDB's `hash` has changed. Counts are kept, so a row that was added or removed still shows."""
    if not are_outdated(con):
        return
    with sql.transaction(con):
        for log in _logs(con).values():
            con.execute(f"""
                update _whctl.seals set hashes = now.hashes, rehashes = now.rehashes
                from ({_found(log)}) as now where seals.batch_id = now.batch_id and method <> {_METHOD}""")
        con.execute(f"update _whctl.seals set method = {_METHOD}")


def seals_up_to(con: sql.Connection, batch_id: int) -> dict[str, str]:
    """Stands for each log up to that batch. It changes when any of those rows is resealed or taken back."""
    return dict(
        con.execute(f"""
            select table_id, cast(bit_xor(rehashes) as varchar)
            from landing._whctl.seals join landing._whctl.batches using (batch_id)
            where batch_id <= {batch_id} group by table_id""").fetchall()
    )


def _hashed(log: str, which: str) -> str:
    """Nearly every `_op` is `upsert`, and leaving that text unhashed saves a fifth of the time."""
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
