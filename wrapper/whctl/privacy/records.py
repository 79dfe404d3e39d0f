"""Takes values out of the records of rejected rows.

A record is a JSON list of its cells or, for a line that could not be split into cells, that line. An edited record ends in a
digest of what it was, so that it is still told from other rejects, and is recognised when the row is read again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from whctl.common import sql
from whctl.landing.journal import REJECT
from whctl.privacy.archives import Archives
from whctl.privacy.editing import Editor
from whctl.sources.base import STREAM_COLUMNS

WITHHELD = "withheld-"
_LOOKS_SENSITIVE = "@|(?:[0-9][ -]?){9}"


@dataclass(frozen=True)
class Redaction:
    columns: Mapping[str, str]
    """The type of each of a record's cells, in order."""
    editor: Editor
    digest: Callable[[str], str]
    """Gives the SQL of a text's digest."""
    identifying: Sequence[str] = ()
    """A record in which one of these cells cannot be read is as doubtful as a line that has no cells."""
    if_doubtful: str = "true"
    """The condition on a doubtful `record` under which it is withheld whole."""
    in_any_case: str = "false"
    """The same, for a record that the editor leaves alone."""
    hides_misplaced: bool = False
    """Also withhold a cell that is not of its column's type and looks like a card or an email, since it may have slipped."""

    def changes(self, con: sql.Connection, records: str) -> str:
        """Returns a table of each `record` that changes, its `new` text, and the columns whose cells are `hidden`."""
        names, count = list(self.columns), len(self.columns)
        raw = {name: f"cells[{n}]" for n, name in enumerate(names, 1)}
        typed = {name: f"try_cast({raw[name]} as {kind})" for name, kind in self.columns.items()}
        edit = self.editor(typed)
        hidden = {name: (when, f"cast({new} as varchar)") for name, (when, new) in edit.changes.items()}
        for name in (name for name in names if self.hides_misplaced and name not in hidden):
            hidden[name] = f"({typed[name]} is null and regexp_matches({raw[name]}, '{_LOOKS_SENSITIVE}'))", "null"
        for name in (name for name in names if edit.is_theirs != "false" and name not in edit.changes):
            has_slipped = f"({edit.is_theirs} and {typed[name]} is null and {raw[name]} is not null)"
            hidden[name] = " or ".join([has_slipped, *hidden.get(name, ())[:1]]), "null"
        values = sql.listed(
            f"if({hidden[name][0]}, {hidden[name][1]}, {raw[name]})" if name in hidden else raw[name] for name in names
        )
        flags = sql.listed(f"if({when}, {sql.text(name)}, null)" for name, (when, _) in hidden.items())
        is_unread = "".join(
            f" or ({typed[name]} is null and {raw[name]} is not null)" for name in self.identifying if name in raw
        )
        if found := [raw[name] for name in self.identifying if name in raw]:
            is_unread += f" or coalesce({sql.listed(found)}) is null"
        return sql.temp_table(
            con,
            "redacted",
            f"""
            with parsed as (
                select record, coalesce(if(starts_with(record, '['), try(from_json(record, '["varchar"]')), null), []) as whole
                from (select distinct record from {records} where record is not null)
            ),
            marked as (
                select record, coalesce(starts_with(whole[-1], '{WITHHELD}'), false) as is_edited,
                    if(is_edited, whole[:-2], whole) as given,
                    if(len(given) in ({count}, {count + len(STREAM_COLUMNS)}), given, []) as cells,
                    if(is_edited, whole[-1], '{WITHHELD}' || left({self.digest("record")}, 16)) as mark
                from parsed
            ),
            edited as (
                select record, mark, cells, [{values}] || cells[{count + 1}:] as new_cells,
                    list_filter(cast([{flags}] as varchar[]), lambda name: name is not null) as hidden,
                    case when len(cells) > 0 and {edit.is_theirs} then false
                        when len(cells) = 0{is_unread} then {self.if_doubtful}
                        else {self.in_any_case} end as is_withheld
                from marked
            )
            select record, hidden, is_withheld, cast(to_json(if(is_withheld, [], new_cells) || [mark]) as varchar) as new
            from edited
            where (is_withheld or (len(cells) > 0 and new_cells is distinct from cells)) and new <> record""",
        )


def new_text(column: str, text: str) -> str:
    """Returns the SQL of a reject's text, given the row of `Redaction.changes` under the alias `redacted`."""
    is_hidden = f"redacted.is_withheld or list_contains(redacted.hidden, {column})"
    return f"""case when {column} is null or {text} is null or {text} = redacted.record then redacted.new
        when {is_hidden} then '(withheld)' else {text} end"""


def redact_stored(archives: Archives, redaction: Redaction) -> int:
    """Edits the table's rejects, open, closed or undone, and the records that mention them. Returns how many changed."""
    con, mine, of_batches = archives.con, archives.is_mine, f"batch_id in ({archives.batches})"
    rejects = f"(from _whctl.rejects where {mine} union all from _whctl.undone_rejects where {mine})"
    held = " union all ".join(
        f"select record from _whctl.{name} where {of_batches}" for name in ("holds", "undone_holds")
    )
    redacted = redaction.changes(con, f"(select record from {rejects} union all {held})")
    if not sql.count(con, redacted):
        return 0
    renewed = f"select was, scope, new as record, occurrence from (select *, {REJECT} as was from {rejects}) join {redacted} using (record)"
    ids = sql.temp_table(con, "ids", f"select distinct was, {REJECT} as now from ({renewed})")
    count = 0
    for prefix in ("", "undone_"):
        count += sql.value(
            con,
            f"""update _whctl.{prefix}rejects as rejects set record = redacted.new, text = {new_text("column_name", "text")}
            from {redacted} as redacted where {mine} and redacted.record = rejects.record""",
        )
        con.execute(f"""
            update _whctl.{prefix}holds as holds set record = redacted.new
            from {redacted} as redacted where {of_batches} and redacted.record = holds.record;
            update _whctl.{prefix}reject_changes set reject = now from {ids} where {of_batches} and reject = was""")
    return count
