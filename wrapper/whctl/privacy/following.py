"""Adds to the forgotten keys those of all rows that are linked to them."""

from collections.abc import Iterator, Mapping, Sequence

from whctl.common import sql
from whctl.privacy.archives import Archives, Kept
from whctl.privacy.forgotten import KEYS, Forgotten, as_text, filled_in, hidden, keys_of
from whctl.privacy.rules import Link


class Follower:
    def __init__(self, forgotten: Forgotten, archives: Mapping[str, Archives]) -> None:
        self.con, self.forgotten, self.rules = forgotten.con, forgotten, forgotten.rules
        self.kept = {name: list(each.rows(self.rules.tables[name])) for name, each in archives.items()}

    def add(
        self, table_id: str, kept: Kept, condition: str, *, by_reference: bool = False, is_detail: bool = False
    ) -> int:
        """Forgets the keys of the rows that meet the condition, and returns how many are new."""
        return sum(
            self.add_keys(
                table_id,
                columns,
                [kept.cells[name] for name in columns],
                f"{kept.relation} as edited where {condition}",
                by_reference=by_reference,
                is_detail=is_detail,
            )
            for columns in self.rules.identities(table_id)
            if set(columns) <= kept.cells.keys()
        )

    def add_keys(
        self,
        table_id: str,
        columns: Sequence[str],
        values: Sequence[str],
        rows: str,
        *,
        by_reference: bool = False,
        is_detail: bool = False,
    ) -> int:
        """Forgets keys that a query gives. `rows` is its text after `from`."""
        key = sql.listed(f"cast({value} as varchar)" for value in hidden(self.rules.tables[table_id], columns, values))
        added = sql.value(
            self.con,
            f"""insert into {KEYS}
            select {sql.text(table_id)}, ?, key, {by_reference}, {is_detail} from (
                select [{key}] as key from {rows}
                except select key from {KEYS} where {keys_of(table_id, columns)}
                    and ({by_reference} or (not is_by_reference and ({is_detail} or not is_detail))))
            where list_count(key) = len(key)""",
            list(columns),
        )
        if added:
            self.forgotten.look_again()
        return int(added)

    def follow(self, after_batch: int = 0) -> int:
        """Follows the links until they lead to nobody new, and returns how many keys that added.

        It starts from the rows of later batches, if one is given, and looks at the others only if those add anything.
        """
        total = 0
        while added := sum(self._step(f"_batch_id > {0 if total else after_batch}")):
            total += added
        return total

    def release(self, after_batch: int) -> set[str]:
        """Takes off the list each detail, such as an address, that someone else has in a later batch. Returns their tables' ids.

        One whose key has a pseudonym stays, since its history cannot get the key back.
        """
        released = set()
        for link in (
            link for link in self.rules.links if link.owns_parent and link.parent in self.forgotten.identities
        ):
            parent, log = self.rules.tables[link.parent], self.kept.get(link.parent, [])[:1]
            identities = self.forgotten.identities[link.parent]
            needed = {name for columns in (link.parent_columns, *identities) for name in columns}
            if not log or not needed <= log[0].cells.keys() or any(map(parent.is_hidden, needed)):
                continue
            is_shared = self._is_referred_to(link, log[0], f"_batch_id > {after_batch}", by_others=True)
            for columns in identities:
                key = sql.listed(f"cast({log[0].cells[name]} as varchar)" for name in columns)
                shared = f"select [{key}] from {log[0].relation} as edited where {is_shared}"
                if sql.value(
                    self.con,
                    f"delete from {KEYS} where {keys_of(link.parent, columns)} and is_detail and key in ({shared})",
                ):
                    released.add(link.parent)
        return released

    def shared(self, link: Link) -> int:
        """Counts the parent's rows that a forgotten person has, and that stay since others have them too."""
        kept = self.kept[link.parent][0]
        is_left = f"not {self.forgotten.edit(link.parent, kept.cells).is_theirs} and {self._is_referred_to(link, kept, 'true')}"
        key = as_text(kept.cells[name] for name in link.parent_columns)
        return int(sql.value(self.con, f"select count(distinct {key}) from {kept.relation} as edited where {is_left}"))

    def _step(self, is_new: str) -> Iterator[int]:
        for table_id, places in self.kept.items():
            for kept in places:
                for link in self.forgotten.links_in_use(table_id):
                    if link.belongs_to_parent and set(link.columns) <= kept.cells.keys():
                        refers = self.forgotten.refers_to_them(link, kept.cells)
                        yield self.add(table_id, kept, f"{is_new} and {refers}", by_reference=True)
                if len(self.rules.identities(table_id)) > 1:  # a row that is known by one identity is known by all
                    yield self.add(table_id, kept, f"{is_new} and {self.forgotten.is_named(table_id, kept.cells)}")
        for link in self.rules.links:
            if link.owns_parent and self.forgotten.identifying(link.table):
                yield from (self._add_parents(link, kept, is_new) for kept in self.kept.get(link.parent, []))

    def _add_parents(self, link: Link, kept: Kept, is_new: str) -> int:
        """Forgets the parent's rows that only forgotten people have ever referred to. A row with their own key is theirs anyway."""
        if not set(link.parent_columns) <= kept.cells.keys():
            return 0
        is_news = (
            f"{self._is_referred_to(link, kept, is_new)} or ({is_new} and {self._is_referred_to(link, kept, 'true')})"
        )
        is_theirs = f"not {self.forgotten.is_named(link.parent, kept.cells)} and ({is_news})"
        if not sql.value(self.con, f"select 1 from {kept.relation} as edited where {is_theirs} limit 1"):
            return 0
        if is_detail := set(link.columns) != set(self.rules.tables[link.table].key):
            for other in self.rules.links:
                if other.parent == link.parent and other.owns_parent and set(other.parent_columns) <= kept.cells.keys():
                    is_theirs += f" and not {self._is_referred_to(other, kept, 'true', by_others=True)}"
        return self.add(link.parent, kept, is_theirs, is_detail=is_detail)

    def _is_referred_to(self, link: Link, parent: Kept, which: str, *, by_others: bool = False) -> str:
        """Returns the condition that a row of the parent is referred to by a forgotten person's row, or by another's."""
        rules, selects = self.rules.tables[link.parent], []
        for kept in self.kept.get(link.table, []):
            if set(link.columns) <= kept.cells.keys():
                is_theirs = self.forgotten.edit(link.table, kept.cells).is_theirs
                given = hidden(rules, link.parent_columns, [kept.cells[name] for name in link.columns])
                selects.append(
                    f"select {as_text(map(filled_in, link.expressions, given))} from {kept.relation} as edited "
                    f"where {which} and {'not' if by_others else ''} {is_theirs}"
                )
        own = hidden(rules, link.parent_columns, [parent.cells[name] for name in link.parent_columns])
        key = as_text(map(filled_in, link.parent_expressions, own))
        return f"coalesce({key} in ({' union all '.join(selects)}), false)" if selects else "false"
