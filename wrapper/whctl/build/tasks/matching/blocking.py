"""Chooses the pairs worth comparing. Their number grows with the records, and never with its square."""

from itertools import combinations

from whctl.build.tasks.matching.kinds import NAMES, PERSONAL, Field
from whctl.common import sql

LARGEST_BLOCK = 50
BROAD = ("state", "generation")


def find_candidates(db: sql.Connection, fields: list[Field], count: int) -> None:
    """Makes the table `candidates`: the pairs that agree in one or two columns, on values that few records share."""
    usable = [field for field in fields if field.kind not in (*PERSONAL, *BROAD)]
    keys = [(field,) for field in fields if field.kind not in BROAD] + list(combinations(usable, 2))
    db.execute("create table blocked (one bigint, other bigint)")
    for key in keys:
        db.execute(f"""
            create or replace table blocks as
            select *, count(*) over (partition by block) as size
            from (select unique_id, {_block(key, fields)} as block from cleaned) where block is not null qualify size > 1""")
        is_selective = key[0].kind in PERSONAL or (len(key) == 2 and all(f.kind in (*NAMES, "birth_date") for f in key))
        largest = LARGEST_BLOCK if is_selective else _affordable(db, max(count, 10_000))
        db.execute(f"""
            insert into blocked
            select l.unique_id, r.unique_id from blocks as l join blocks as r using (block)
            where l.unique_id < r.unique_id and l.size <= {largest} and r.size <= {largest}""")
        if is_selective:
            # A block this large may still be one person, such as a guest who orders every week. Each record is paired
            # with the next, so that a chain of pairs joins the block.
            db.execute(f"""
                insert into blocked
                select unique_id, lead(unique_id) over (partition by block order by unique_id) as following
                from blocks where size > {largest} qualify following is not null""")
    db.execute("create table candidates as select distinct * from blocked; drop table blocked")


def _block(key: tuple[Field, ...], fields: list[Field]) -> str:
    if key[0].kind in PERSONAL:  # one source's mobile phone is another's home phone
        return f"unnest(list_distinct([{sql.listed(field.column for field in fields if field.kind == key[0].kind)}]))"
    columns = [field.column for field in key]
    if len(key) == 2 and all(field.kind in NAMES for field in key):  # in either order
        a, b = columns
        return f"case when {a} < {b} then {a} || '|' || {b} else {b} || '|' || {a} end"
    return " || '|' || ".join(columns)


def _affordable(db: sql.Connection, pairs: int) -> int:
    """Returns the largest block size at which all blocks up to that size hold at most this many pairs."""
    sizes = "select size, sum(sum(size - 1)) over (order by size) // 2 as pairs from blocks group by size"
    return int(
        sql.value(
            db, f"select coalesce(max(size), 0) from ({sizes}) where pairs <= {pairs} and size <= {LARGEST_BLOCK}"
        )
    )
