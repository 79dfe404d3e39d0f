"""Arranges an inventory's tables into stars."""

from collections.abc import Sequence
from typing import Any

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.classify import Kinds, classify
from whctl.commands.init.modelling.joining import RESERVED, alone, flattened, with_parent_event
from whctl.commands.init.modelling.proposal import Bridge, Dimension, Fact, Proposal
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Inventory, TableProfile
from whctl.config.names import stem, unique_name


def propose(inventory: Inventory, fact_names: Sequence[str] = (), dimension_names: Sequence[str] = ()) -> Proposal:
    kinds = classify(inventory.tables, fact_names, dimension_names)
    for table in inventory.tables:
        for column in table.kept:
            if column.name in (*RESERVED, f"{table.name}_key"):
                column.name = unique_name(f"{table.name}_{column.name}", (other.name for other in table.columns))
    _choose_keys(kinds)
    builder = _Builder(Proposal(inventory), kinds.facts)
    for table in kinds.facts:
        builder.add_fact(table)
    for table in kinds.pairings:
        builder.add_pairing(table)
    for table in kinds.forced_dimensions:
        builder.dimension(table)
    # A table that no star has used becomes a dimension, with its lookups flattened into it.
    unused = [table for table in inventory.tables if table not in kinds.pairings]
    for table in sorted(unused, key=lambda table: any(r.parent is table for t in unused for r in traits.outward(t))):
        if not builder.uses(table):
            builder.dimension(table)
    return builder.proposal


def _choose_keys(kinds: Kinds) -> None:
    for table in kinds.pairings:
        pair = [column for column in table.kept if column in table.referring]
        for column in set(table.key) - set(pair):
            column.left_out = "the pair that the row links identifies it"
        table.key = table.key if set(table.key) == set(pair) else pair
    for table in kinds.facts:
        # An order may yet have the same product twice. With no key both rows load, where a key would reject them.
        is_referred_to = any(reference.parent is table for fact in kinds.facts for reference in fact.references)
        if (
            table.key
            and not table.key_is_declared
            and set(table.key) <= set(table.referring)
            and not (table.is_dated or is_referred_to)
        ):
            table.key = []
        # So may next month's file have the same customer twice, though its first column is unique so far.
        if table.files and len(table.key) == 1 and not (table.key_is_declared or table.repeats_rows or is_referred_to):
            subject = words.without_key_word(table.bare(table.key[0]))
            if (
                traits.event_date(table)
                and subject
                and stem(subject) not in stem(table.name)
                and not words.is_event(subject)
            ):
                table.key = []


class _Builder:
    def __init__(self, proposal: Proposal, facts: list[TableProfile]) -> None:
        self.proposal, self.facts = proposal, facts
        self.meanings: dict[str, str] = {}
        """What each key's name stands for, since it must be the same in every fact."""

    def uses(self, table: TableProfile) -> bool:
        looked_up = {
            lookup["to"] for dimension in self.proposal.dimensions.values() for lookup in dimension.log.lookups
        }
        return table in self.facts or table in self.proposal.dimensions or self.proposal.staging(table) in looked_up

    def dimension(self, table: TableProfile) -> Dimension:
        if table not in self.proposal.dimensions:
            name = f"{self.proposal.inventory.name}_{table.name}" if table.name in ("date", "time") else table.name
            log = alone(table) if self._is_link_table(table) else flattened(self.proposal, table, self.facts)
            self.proposal.dimensions[table] = Dimension(f"dim_{name}", f"{name}_key", log)
        return self.proposal.dimensions[table]

    def _is_link_table(self, table: TableProfile) -> bool:
        """Returns whether the table only links a fact to several others, which then become the fact's dimensions too."""
        is_next_to_fact = any(reference.parent is table for fact in self.facts for reference in fact.references)
        return is_next_to_fact and len(traits.outward(table)) > 1 and not traits.attributes(table)

    def add_fact(self, table: TableProfile) -> Fact:
        log = with_parent_event(self.proposal, table, self.facts)
        dates = {
            name: column
            for name, column in log.columns.items()
            if column.type.is_moment and column is not traits.stamp(table)
        }
        own, parents = (
            traits.event_date(table),
            [traits.event_date(link.parent) for _, link in log.links if link.parent in self.facts],
        )
        preferred = [*parents, own] if log.is_header and (not own or words.is_audit(own.name)) else [own, *parents]
        occurred_at = next((name for date in preferred for name, column in dates.items() if column is date), None)
        fact = self.proposal.facts[table] = Fact(f"fct_{table.name}", log, occurred_at)
        for on, reference in log.links:
            if reference.parent not in self.facts:
                self._add_role(fact, reference.parent, on)
        for name in dates:
            fact.dates[self._key_name(fact, [f"{name}_key"], "dim_date")] = name
        return fact

    def _add_role(self, fact: Fact, table: TableProfile, on: list[str], via: str | None = None) -> None:
        dimension = self.dimension(table)
        role = f"{words.without_key_word(on[0]) or on[0]}_key"
        is_plain = sum(link.parent is table for link in fact.log.table.references) < 2 or stem(role[:-4]) == stem(
            table.name
        )
        name = self._key_name(fact, [dimension.key, role] if is_plain else [role], dimension.name)
        fact.roles[name] = _role(dimension.name, on, via)
        if self._is_link_table(table) and not via:
            for columns, reference in dimension.log.links:
                if reference.parent not in (table, *self.facts):
                    self._add_role(fact, reference.parent, columns, via=name)

    def _key_name(self, fact: Fact, choices: list[str], meaning: str) -> str:
        taken = {
            *fact.log.columns,
            *fact.roles,
            *fact.dates,
            *(name for name, other in self.meanings.items() if other != meaning),
        }
        name = next((name for name in choices if name not in taken), None) or unique_name(
            f"{fact.log.table.name}_{choices[-1]}", taken
        )
        self.meanings[name] = meaning
        return name

    def add_pairing(self, table: TableProfile) -> None:
        """Adds a many-to-many table as a bridge, from the side that facts refer to.

        With no such side, it becomes a fact.
        """
        facts = [fact for fact in self.proposal.facts.values() if fact.log.table in self.facts]
        ways = {
            side: [(fact, way) for fact in facts if (way := self._way_to(fact, side.parent))]
            for side in table.references
        }
        group = max(table.references, key=lambda side: (len(ways[side]), side.parent.rows))
        [member] = [side for side in table.references if side is not group]
        if not ways[group] or member.parent in self.facts:
            self.add_fact(table)
            return
        self.dimension(member.parent)
        bridge = Bridge(f"bridge_{table.name}", f"{table.name}_key", table, group, member)
        self.proposal.bridges.append(bridge)
        for fact, (on, via) in ways[group]:
            fact.roles[self._key_name(fact, [bridge.key], bridge.name)] = _role(bridge.name, on, via)

    def _way_to(self, fact: Fact, table: TableProfile) -> tuple[list[str], str | None] | None:
        """Finds the columns that hold the table's key, on the fact or on one of its dimensions.

        Returns them with the fact's key to that dimension, if any.
        """
        if table is fact.log.table:
            return [column.name for column in table.key], None
        logs = [(fact.log, None)] + [
            (dimension.log, name)
            for name, role in fact.roles.items()
            for dimension in self.proposal.dimensions.values()
            if dimension.name == role["to"]
        ]
        return next(((on, via) for log, via in logs for on, link in log.links if link.parent is table), None)


def _role(model: str, on: list[str], via: str | None) -> dict[str, Any]:
    return {"to": model, "on": on} | ({"via": via} if via else {})
