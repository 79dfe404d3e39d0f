"""Masks and erases a source's rows as they are read, before they are compared with anything or landed."""

from collections.abc import Sequence
from functools import partial

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.tables import Column, Table
from whctl.privacy.editing import apply
from whctl.privacy.erasing import record_columns, salted
from whctl.privacy.forgotten import Forgotten
from whctl.privacy.masking import define_hash, keyed_hash, masking
from whctl.privacy.records import Redaction, new_text
from whctl.privacy.rules import Rules, read_rules


class Protection:
    """What must not be landed of one table. The connection has the landing, unless `has_landing` is false."""

    def __init__(
        self, con: sql.Connection, table: Table, *, has_purged_columns: bool = False, has_landing: bool = True
    ) -> None:
        self.con, self.table = con, table
        self.masked = [column.name for column in table.masked]
        self.withholds_lines = bool(self.masked) or has_purged_columns or not table.settings.reject_text
        if self.masked:
            define_hash(con, table.label)
        rules = read_rules(con) if has_landing else None
        self.forgotten = self._forgotten(rules) if rules else None

    @property
    def changes_rows(self) -> bool:
        return bool(self.masked or self.forgotten)

    def protect_rows(self, rows: str, columns: Sequence[Column] = (), *, are_masked: bool = False) -> int:
        """Edits a table of the columns' slots, and returns how many rows are those of forgotten people.

        Give its `columns` if it has only some.
        """
        cells = {column.name: f"edited.{column.slot}" for column in columns or self.table.columns}
        if self.masked and not are_masked:
            values = (
                f"{cells[name].removeprefix('edited.')} = {new}"
                for name, (_, new) in masking(self.masked, cells).changes.items()
            )
            if assignments := sql.listed(values):
                self.con.execute(f"update {rows} as edited set {assignments}")
        if not self.forgotten:
            return 0
        edit = self.forgotten.edit(self.table.id, cells)
        count = sql.count(self.con, f"{rows} as edited where {edit.is_theirs}")
        apply(self.con, rows, cells, edit)
        return count

    def protect_records(self, rows: str) -> None:
        """Edits the `_record` and `_text` of the bad rows."""
        if not (self.withholds_lines or self.forgotten) or not sql.value(
            self.con, f"select count(_record) from {rows}"
        ):
            return
        columns, salt = record_columns(self.table), sql.value(self.con, "select salt from _whctl.landing")
        digest, redactions = keyed_hash if self.masked else partial(salted, salt), []
        if self.withholds_lines:
            redactions.append(
                Redaction(columns, partial(masking, self.masked), digest, hides_misplaced=bool(self.masked))
            )
        if self.forgotten:
            # A doubtful record that was stored when they were forgotten was found to have none of their values.
            is_new = f"record not in (select record from _whctl.rejects where table_id = {sql.text(self.table.id)})"
            editor, identifying = partial(self.forgotten.edit, self.table.id), self.forgotten.identifying(self.table.id)
            redactions.append(Redaction(columns, editor, digest, identifying, is_new))
        for redaction in redactions:
            redacted = redaction.changes(self.con, f"(select _record as record from {rows})")
            self.con.execute(f"""
                update {rows} set _record = redacted.new, _text = {new_text("_column", "_text")}
                from {redacted} as redacted where redacted.record = _record""")

    def _forgotten(self, rules: Rules) -> Forgotten | None:
        table, declared = self.table, {column.name for column in self.table.columns}
        own = rules.tables.get(table.id)
        if not own or not declared <= own.types.keys():
            raise ConfigError(
                f"{table.label} is declared anew, and may hold forgotten people. Run `whctl refresh` first."
            )
        forgotten = Forgotten(self.con, rules)
        identifying = forgotten.identifying(table.id)
        if (missing := [name for name in identifying if name not in declared]) and declared & {*own.treatments}:
            raise ConfigError(
                f"{table.label}.{missing[0]} must stay declared, since forgotten people are recognised by it, and would come back."
            )
        return forgotten if identifying else None
