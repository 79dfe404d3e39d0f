"""Extends the forgotten keys to the records that match() has joined to them, and notes which those were."""

import uuid
from collections.abc import Iterator

from whctl.catalog.nodes import Input, Match
from whctl.commands.forget.models import Modelled
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.lineage.keys import LandedKey
from whctl.privacy.archives import Kept
from whctl.privacy.following import Follower
from whctl.privacy.forgotten import filled_in, hidden


class Matches:
    """The connection has the warehouse attached as `built`."""

    def __init__(self, follower: Follower, modelled: Modelled) -> None:
        self.con, self.follower, self.modelled = follower.con, follower, modelled
        self.nodes = [node for node in modelled.graph.of_kind(Match) if node.columns]

    def follow(self) -> int:
        """Returns how many keys it added."""
        added = 0
        for node in self.nodes:
            records = self._records(node)
            if not sql.count(self.con, records):
                continue
            for system in node.sources:
                for keys, log in self._logs(
                    node, system, is_needed=bool(sql.value(self.con, f"from {records} where source = ?", system.name))
                ):
                    theirs = f"select source_key from {records} where source = {sql.text(system.name)}"
                    added += self.follower.add(keys[0].table, log, f"{self._source_key(keys, log)} in ({theirs})")
        return added

    def note(self) -> None:
        """Stores each person's records under the keys that they are about to have. Call it before the logs are erased."""
        for node in self.nodes:
            records = sql.temp_table(
                self.con,
                "people",
                f"select *, '{uuid.uuid4().hex}' || dense_rank() over (order by id) as person from {self._records(node)}",
            )
            for system in node.sources:
                for keys, log in self._logs(node, system):
                    self.con.execute(f"""
                        insert into _whctl.forgotten_matches
                        select distinct {sql.text(node.id)}, records.source, {self._source_key(keys, log, is_erased=True)}, records.person
                        from {log.relation} as edited
                        join {records} as records
                            on records.source = {sql.text(system.name)} and records.source_key = {self._source_key(keys, log)}""")
        self.con.execute("""
            delete from _whctl.forgotten_matches
            where rowid not in (select max(rowid) from _whctl.forgotten_matches group by node, source, source_key)""")

    def _records(self, node: Match) -> str:
        """Returns a table of the records, with their durable `id`, of each member of which one record is forgotten."""
        xref, known = sql.name("built", *node.relation[1:]), ["select '', ''"]
        for system in node.sources:
            for keys, log in self._logs(node, system):
                is_theirs = self.follower.forgotten.edit(keys[0].table, log.cells).is_theirs
                known.append(
                    f"select {sql.text(system.name)}, {self._source_key(keys, log)} from {log.relation} as edited where {is_theirs}"
                )
        member = sql.name(node.id_column)
        theirs = f"select {member} from {xref} where (source, source_key) in ({' union all '.join(known)})"
        return sql.temp_table(
            self.con, "records", f"select source, source_key, {member} as id from {xref} where {member} in ({theirs})"
        )

    def _logs(self, node: Match, system: Input, *, is_needed: bool = False) -> Iterator[tuple[list[LandedKey], Kept]]:
        ways = self.modelled.keys(self.modelled.graph.by_name[system.model], system.key)
        usable = [keys for keys in ways if len(keys) == len(system.key) and all(map(self.modelled.is_repeatable, keys))]
        is_reached = any(self.follower.forgotten.identifying(keys[0].table) for keys in ways)
        if (is_needed or is_reached) and (not usable or len(usable) < len(ways)):
            raise WhctlError(
                f"{node.name} knows the records of {system.name} by {', '.join(system.key)}, which cannot be traced to the columns "
                f"of one source table. In {system.model}, make each part of that key from one column."
            )
        for keys in usable:
            log = self.follower.kept[keys[0].table][0]
            if all(key.column in log.cells for key in keys):
                yield keys, log

    def _source_key(self, keys: list[LandedKey], log: Kept, *, is_erased: bool = False) -> str:
        """Returns the SQL of a landed row's key as the cross-reference has it."""
        cells = [log.cells[key.column] for key in keys]
        if is_erased:
            cells = hidden(self.follower.rules.tables[keys[0].table], [key.column for key in keys], cells)
        parts = [f"cast({filled_in(key.expression, cell)} as varchar)" for key, cell in zip(keys, cells, strict=True)]
        return parts[0] if len(parts) == 1 else f"cast(to_json([{sql.listed(parts)}]) as varchar)"
