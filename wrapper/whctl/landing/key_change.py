"""Carries a change log over to a corrected key, where its history is unique under that key."""

from collections.abc import Sequence

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.tables import Table
from whctl.landing.landed_schema import LandedSchema, cannot_continue


class KeyChange:
    """`new` names the new key's columns as the log has them so far."""

    def __init__(
        self, con: sql.Connection, table: Table, landed: LandedSchema, log: str, new: Sequence[str | None]
    ) -> None:
        self.con, self.table, self.landed, self.log = con, table, landed, log
        if not new:
            raise self._refusal("")
        if None in new or any(name in landed.unfilled for name in new):
            raise self._refusal("To keep it, first declare the new key's columns and refresh, and then change `key:`. ")
        self.old_names, self.new_names = (
            [sql.name(name or "") for name in key] for key in (landed.key or ["_row_id"], new)
        )
        self.old, self.new = sql.listed(self.old_names), sql.listed(self.new_names)
        self.withdrawn = f"select seq from _whctl.withdrawn where table_id = {sql.text(table.id)}"

    def apply(self) -> None:
        """Leaves the same rows live. Under a finer key, rows that were appended and had overwritten each other all become live."""
        con, log, technique = self.con, self.log, self.table.technique
        self._refuse_any(f"from {log} where {' is null or '.join(self.new_names)} is null", "has a row with")
        given = (
            f"(from {log} where _op = 'upsert' and _seq not in ({self.withdrawn}))" if not technique.has_events else log
        )
        merged = f"select {self.new} from {given} group by all having count(distinct row({self.old})) > 1"
        is_split = sql.value(
            con, f"select 1 from {log} group by {self.old} having count(distinct row({self.new})) > 1 limit 1"
        )
        live = sql.temp_table(con, "live", self._live(self.old))
        if technique.is_full_extract and (is_split or sql.value(con, f"select 1 from ({merged}) limit 1")):
            self._refuse_any(self._live_at_once(), "has several live rows at once with")
            self._date_by_new_key()
        else:
            self._refuse_any(merged, "has several rows with")
        if not (
            is_split
            and technique.accumulates
            and not sql.value(con, f"select 1 from {log} where _op = 'delete' limit 1")
        ):
            now = self._live(self.new)
            self._refuse_any(
                f"(from {live} except all {now}) union all ({now} except all from {live})", "cannot be followed through"
            )
        mine = f"select batch_id from _whctl.batches where table_id = {sql.text(self.table.id)}"
        con.execute(f"""
            delete from _whctl.holds where batch_id in ({mine});
            delete from _whctl.first_batches where table_id = {sql.text(self.table.id)}""")

    def _live(self, key: str) -> str:
        last = f"row_number() over (partition by {key} order by _changed_at desc, _seq desc) = 1"
        return f"select {self.new}, _batch_id, _seq from (from {self.log} qualify {last}) where _op = 'upsert'"

    def _steps(self) -> str:
        """Returns a relation of the log's rows, each with the one that it replaces under the old key, as `_before`."""
        before = f"lag(log) over (partition by {self.old} order by _changed_at, _seq)"
        return f"(select log.*, {before} as _before from {self.log} as log)"

    def _live_at_once(self) -> str:
        """Returns a query of the new keys that some extract had in more than one row."""
        left = sql.listed(f"_before.{name}" for name in self.new_names)
        return f"""
            select {self.new} from (
                select {self.new}, as_of, sum(rows) as rows from (
                    select {self.new}, _batch_id, 1 as rows from {self.log} where _op = 'upsert'
                    union all
                    select {left}, _batch_id, -1 from {self._steps()} where _before._op = 'upsert')
                join _whctl.batches on batch_id = _batch_id group by all)
            qualify sum(rows) over (partition by {self.new} order by as_of) > 1"""

    def _date_by_new_key(self) -> None:
        """Lands what comparing by the new key would have. A row that took another new key was deleted, and one that kept it was not."""
        con, log = self.con, self.log
        is_other = f"not ({sql.same(self.new_names, '_before', 'steps')})"
        # A delete is dated by its extract, unless the key came back with a stamp from before that.
        is_back = f"""from {log} as later where {sql.same(self.new_names, "later", "_before")}
            and later._batch_id > steps._batch_id and later._changed_at <= as_of"""
        ended = sql.temp_table(
            con,
            "ended",
            f"""select * replace ('delete' as _op, _ended_at as _changed_at, _ended_in as _batch_id,
                (select max(_seq) from {log}) + row_number() over (order by _ended_in, _seq) as _seq)
            from (
                select _before.*, steps._batch_id as _ended_in,
                    if(exists ({is_back}), steps._changed_at, greatest(as_of, steps._changed_at)) as _ended_at
                from {self._steps()} as steps join _whctl.batches on batch_id = steps._batch_id
                where _before._op = 'upsert' and {is_other})""",
        )
        con.execute(f"""
            insert into {log} select * exclude (_ended_at, _ended_in) from {ended};
            delete from {log} as log where _op = 'delete' and exists (
                from {log} as other
                where other._op = 'upsert' and other._batch_id = log._batch_id and {sql.same(self.new_names, "other", "log")})""")

    def _refuse_any(self, rows: str, what: str) -> None:
        found = self.con.execute(
            f"select cast(columns(*) as varchar) from (select {self.new} from ({rows}) limit 1)"
        ).fetchall()
        if found:
            key = ", ".join(
                f"{column.name} = {'null' if value is None else value}"
                for column, value in zip(self.table.key, found[0], strict=True)
            )
            raise self._refusal(f"Its history {what} {key}. ")

    def _refusal(self, why: str) -> ConfigError:
        return cannot_continue(self.table, f"the key [{', '.join(self.landed.key)}]", why)
