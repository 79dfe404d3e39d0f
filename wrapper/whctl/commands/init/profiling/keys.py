"""Proposes keys and relationships from names, and keeps those that the data bears out."""

from collections.abc import Iterator, Sequence

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, Reference, TableProfile, relation
from whctl.commands.init.profiling.overlaps import date_columns
from whctl.common import sql
from whctl.common.progress import counted
from whctl.config.names import stem

_MOST_ORPHANS = 0.2


def propose_key(con: sql.Connection, table: TableProfile, tables: Sequence[TableProfile]) -> None:
    """Sets the table's key to the first candidate that is unique in the data.

    Its files may repeat each other's keys, if those seem to be the same rows.
    """
    everything = sql.listed(table.slot(column) for column in table.kept)
    dates = [table.slot(column) for column in date_columns(table)]
    for columns in _key_candidates(table, tables):
        slots = [table.slot(column) for column in columns]
        # A row that is repeated exactly under its own id is one row. Under a pair of references, it may be two.
        rows = f"(select {'distinct' if len(columns) == 1 else ''} {everything}, _file from {relation(table)})"
        several = f"count(distinct row({everything}))" if len(table.files) > 1 else "0"
        [(count, in_files, overall, with_dates, states, whole)] = con.execute(f"""
            select count(*), count(distinct ({sql.listed(slots)}, _file)), count(distinct row({sql.listed(slots)})),
                count(distinct row({sql.listed([*slots, *dates[:1]])})), {several},
                count(*) filter ({" is not null and ".join(slots)} is not null)
            from {rows}""").fetchall()
        # Numbers that start again in each file come with other dates, and those of two shops with other values.
        repeats = count - overall
        is_later_state = 2 * (count - with_dates) > repeats and table.dates_in_names == len(table.files)
        is_same_row = 2 * (count - states) >= repeats
        is_in_parts = table.dates_in_names > 1 and not dates
        if count == whole and (not repeats or (in_files == count and (is_later_state or is_same_row or is_in_parts))):
            table.key = columns
            return
        if len(columns) == 1 and min(in_files, whole) > 0.95 * count > 0 and in_files + whole < 2 * count:
            columns[0].remarks.append(
                f"would be the key but for {counted(2 * count - in_files - whole, 'repeated or missing value')}"
            )


def keep_last_states(con: sql.Connection, table: TableProfile) -> None:
    """Where several of a table's files have a key, keeps only the last file's row."""
    if len(table.files) > 1:
        rows, key = relation(table), sql.listed(table.slot(column) for column in table.key)
        repeats = sql.value(
            con,
            f"delete from {rows} where rowid in (select rowid from {rows} qualify _file < max(_file) over (partition by {key}))",
        )
        table.repeats_rows = 10 * repeats > repeats + sql.count(con, rows)


def _key_candidates(table: TableProfile, tables: Sequence[TableProfile]) -> Iterator[list[ColumnProfile]]:
    """Yields the columns that are named or positioned like a key.

    One that is unique by chance would reject later rows.
    """
    own, others = stem(table.name), {stem(other.name) for other in tables if other is not table}

    def subject(column: ColumnProfile) -> str:
        return stem(words.without_key_word(table.bare(column)))

    def is_foreign(column: ColumnProfile) -> bool:
        is_declared = column in table.referring
        is_of_prefixed = any(subject(column) == stem(t.name.rpartition("_")[2]) for t in tables if t is not table)
        names_another = is_of_prefixed or any(subject(column).endswith(other) for other in others)
        return is_declared or (names_another and subject(column) != own)

    keyish = [column for column in table.kept if words.is_key_like(column.name) and column.type.kind != "float"]
    yield from ([column] for column in keyish if column.name == "id" or subject(column) == own)
    first = table.kept[0]
    is_quantity = words.is_whole(first.name) or words.is_money(first.name) or first.name == "column_1"
    is_shared = not is_quantity and any(
        column.name in (first.name, f"{own}_{first.name}")
        for other in tables
        if other is not table
        for column in other.kept
    )
    if not is_foreign(first) and (
        first in keyish or (first.type.kind in ("text", "integer") and (is_shared or subject(first) == own))
    ):
        yield [first]
    for count in (2, 3):
        leading = table.kept[:count]
        is_pairing = len(table.kept) <= count + 1 or not any(
            column.type.is_moment and not words.is_audit(column.name) for column in table.kept
        )
        if (
            len(leading) == count
            and all(c in keyish or words.is_position(c.name) for c in leading)
            and (is_pairing or not is_foreign(leading[-1]))
        ):
            yield leading
    if (
        first in keyish
        and is_foreign(first)
        and len(keyish) == 1
        and not any(column.type.is_moment or column.type.is_number for column in table.kept[1:])
    ):
        yield [first]  # more columns for the rows of another table


def propose_references(con: sql.Connection, table: TableProfile, tables: Sequence[TableProfile]) -> None:
    taken = set(table.referring)
    by_name = {column.name: column for column in table.kept}
    for parent in tables:
        columns = [by_name[key.name] for key in parent.key if key.name in by_name]
        if (
            len(parent.key) > 1
            and columns != table.key
            and len(columns) == len(parent.key)
            and not taken >= set(columns)
        ):
            _add_if_true(con, table, Reference(columns, parent, is_declared=False), _MOST_ORPHANS)
    for column in table.kept:
        if column in taken or column.type.kind not in ("text", "integer", "blob"):
            continue
        ranked = [
            (rank, parent) for parent in tables if len(parent.key) == 1 and (rank := _likeness(table, column, parent))
        ]
        for rank, parent in sorted(ranked, key=lambda pair: (-pair[0], len(pair[1].name))):
            # Small numbers match by chance between two systems, and the other side's type is settled.
            if parent.is_elsewhere and (rank < 3 or parent.key[0].type.kind not in ("text", column.type.kind)):
                continue
            if _add_if_true(
                con, table, Reference([column], parent, is_declared=False), _MOST_ORPHANS if rank > 1 else 0
            ):
                break
    table.references.sort(key=lambda reference: table.columns.index(reference.columns[0]))


def _likeness(table: TableProfile, column: ColumnProfile, parent: TableProfile) -> int:
    """Rates from 0 to 4 how strongly the column's name points to the parent.

    At 1, a mere hint, no orphan is tolerated.
    """
    [key], target = parent.key, stem(parent.name)
    subject = words.without_key_word(table.bare(column))
    if table.key == [column] and (parent is table or stem(subject) != target):
        return 0
    if stem(subject) == target:
        return 4
    is_own_name = bool(words.without_key_word(key.name))
    if is_own_name and table.bare(column) == parent.bare(key):
        return 3
    parts = subject.split("_")
    if any(stem("_".join(parts[start:])) == target for start in range(len(parts))) or (
        is_own_name and column.name.endswith(f"_{key.name}")
    ):
        return 2 if words.is_key_like(column.name) or column.name == f"{target}_{key.name}" else 1
    if parent is table:
        return int(words.points_upward(column.name) and not words.is_audit(column.name))
    if words.is_key_like(column.name) and stem(subject) == stem(parent.name.rpartition("_")[2]):
        return 2  # the table has its application's name in front
    is_link = words.is_key_like(column.name) or parts[-1] in ("by", "to", "via", "from", "with")
    return int(
        is_link and any(len(part) >= 4 and (target.startswith(part) or target.endswith(stem(part))) for part in parts)
    )


def _add_if_true(con: sql.Connection, table: TableProfile, reference: Reference, tolerated: float) -> bool:
    filled, orphans = count_orphans(con, table, reference)
    if filled and orphans <= tolerated * filled:
        table.references.append(reference)
    return reference in table.references


def count_orphans(con: sql.Connection, table: TableProfile, reference: Reference) -> tuple[int, int]:
    """Returns how many rows have the reference filled in, and how many of those match no row of the parent."""

    def keys(of: TableProfile, columns: Sequence[ColumnProfile]) -> str:
        slots = [of.slot(column) for column in columns]
        as_text = ", ".join(f"cast({slot} as varchar)" for slot in slots)
        return f"select [{as_text}] as key from {relation(of)} where {' is not null and '.join(slots)} is not null"

    [(filled, orphans)] = con.execute(f"""
        select count(*), count(*) - count(parent.key)
        from ({keys(table, reference.columns)}) as child
        left join (select distinct * from ({keys(reference.parent, reference.parent.key)})) as parent
            on parent.key = child.key""").fetchall()
    return filled, orphans
