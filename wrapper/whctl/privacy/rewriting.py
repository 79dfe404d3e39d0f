"""Applies an edit to a table's rows everywhere in the landing, but for its rejects."""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext

from whctl.common import sql
from whctl.landing.seals import resealing
from whctl.privacy.archives import Archives, Kept
from whctl.privacy.editing import Edit, Editor, apply
from whctl.privacy.rules import TableRules

_UNDECLARED = "columns that are no longer declared"


def rewrite(archives: Archives, table: TableRules, editor: Editor) -> Counter[str]:
    """Returns how many cells of each column changed. Call it in a transaction.

    Nothing says whether a column that is no longer declared was personal, so a forgotten person's cells in it are blanked.
    """
    con, changed = archives.con, Counter[str]()
    for kept in archives.rows(table):
        edit = editor(kept.cells)
        if edit.where == "false" or not sql.value(
            con, f"select 1 from {kept.relation} as edited where {edit.where} limit 1"
        ):
            continue
        changed[_UNDECLARED] += _edit_beside(archives, kept, edit)
        others = {f" {name}": f"edited.{sql.name(name)}" for name in kept.others}
        edit = Edit(edit.changes | dict.fromkeys(others, (edit.is_theirs, "null")), edit.is_theirs)
        with _resealing(archives, kept):
            for name, count in apply(con, kept.relation, kept.cells | others, edit).items():
                changed[_UNDECLARED if name in others else name] += count
    _edit_keys(archives, table, editor)
    changed.pop("_row_id", None)
    return +changed


def _resealing(archives: Archives, kept: Kept) -> AbstractContextManager[None]:
    """An undone batch's seal comes back with it at a replay, and a restarted history's are never checked."""
    if kept.relation == archives.log:
        return resealing(archives.con, kept.relation)
    return (
        resealing(archives.con, kept.relation, "undone_seals")
        if kept.history_id == archives.schema.history_id
        else nullcontext()
    )


def _edit_beside(archives: Archives, kept: Kept, edit: Edit) -> int:
    """Edits the cells that are kept apart from their rows: those of dropped columns, and those that a fill replaced."""
    con, names = archives.con, list(edit.changes)
    old, new = (
        f"cast([{sql.listed(f'cast({value} as varchar)' for value in values)}] as varchar[])"
        for values in ([kept.cells[name] for name in names], [edit.value(name, kept.cells[name]) for name in names])
    )
    rows = sql.temp_table(
        con,
        "edited",
        f"""select _batch_id, _seq, [cast(_changed_at as varchar), cast(_batch_id as varchar), cast(_seq as varchar)] as _place,
            [{sql.listed(f"cast({cell} as varchar)" for cell in kept.cells.values())}] as _cells,
            {edit.is_theirs} as _is_theirs, {old} as _old, {new} as _new
        from {kept.relation} as edited where {edit.where}""",
    )
    landed_as = sql.listed(
        sql.text(kept.cells[name].removeprefix("edited.")[1:-1].replace('""', '"')) for name in names
    )
    for fills in ("fills", "undone_fills"):
        con.execute(
            f"""
            update _whctl.{fills} set was = null from {rows}
            where row_batch_id = _batch_id and seq = _seq and was is not null
                and (list_contains(cast([{landed_as}] as varchar[]), column_name) or (_is_theirs and not list_contains(?, column_name)))""",
            [list(archives.schema.types)],
        )
    # Events of several keys may share a time and a sequence number.
    is_its_row = "position[-3:] = _place" + (
        " and list_has_all(_cells, position[:-4])" if "sequence" in archives.schema.technique else ""
    )
    count = 0
    for dropped in archives.dropped_columns(kept.history_id):
        count += sql.value(
            con,
            f"update {dropped} set value = null from {rows} where {is_its_row} and _is_theirs and value is not null",
        )
        key = "list_transform(position[:-4], lambda part: coalesce(_new[list_position(_old, part)], part))"
        con.execute(
            f"update {dropped} set position = {key} || _place from {rows} where {is_its_row} and {key} <> position[:-4]"
        )
    return count


def _edit_keys(archives: Archives, table: TableRules, editor: Editor) -> None:
    """Edits the keys that are stored as text: those of rejected rows, and those that a restarted history had."""
    key = archives.schema.key or ["_row_id"]
    declared = {name: column for column, name in table.find_columns(key).items()}
    places = [
        ("holds", "key", f"batch_id in ({archives.batches})"),
        ("undone_holds", "key", f"batch_id in ({archives.batches})"),
        ("first_batches", "key_text", archives.is_mine),
    ]
    for records, column, mine in places:
        cells = {
            declared.get(
                name, name
            ): f"try_cast(json_extract_string(edited.{column}, {n}) as {archives.schema.types.get(name, 'uuid')})"
            for n, name in enumerate(key)
        }
        edit = editor(cells)
        if edit.changes:
            parts = sql.listed(f"cast({edit.value(name, cell)} as varchar)" for name, cell in cells.items())
            archives.con.execute(f"""
                update _whctl.{records} as edited set {column} = cast(to_json([{parts}]) as varchar)
                where {mine} and json_array_length({column}) = {len(key)} and ({edit.where})""")
