"""Arranges an inventory's tables into stars."""

from collections.abc import Sequence
from typing import Any

from whctl.catalog import nodes
from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.classify import Kinds, classify
from whctl.commands.init.modelling.joining import RESERVED, alone, flattened, with_parent_event
from whctl.commands.init.modelling.parts import lead_further
from whctl.commands.init.modelling.proposal import Bridge, Dimension, Existing, Fact, Joined, Proposal
from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import Inventory, TableProfile
from whctl.config.names import stem, unique_name


def propose(
    inventory: Inventory,
    fact_names: Sequence[str] = (),
    dimension_names: Sequence[str] = (),
    existing: Existing | None = None,
) -> Proposal:
    existing = existing or Existing()
    lead_further(inventory.tables)
    kinds = classify(inventory.tables, fact_names, dimension_names, existing)
    for table, model in existing.models.items():  # the user has decided these
        if model.kind == "dimension" and table in kinds.facts:
            dimension_names = [*dimension_names, table.name]
        elif model.kind == "fact" and table not in kinds.facts + kinds.pairings:
            fact_names = [*fact_names, table.name]
    kinds = classify(inventory.tables, fact_names, dimension_names, existing)
    _leave_out_idle(inventory, kinds, existing)
    for table in inventory.tables:
        for column in table.kept:
            if column.name in (*RESERVED, f"{table.name}_key") and table not in existing.declared:
                column.name = unique_name(f"{table.name}_{column.name}", (other.name for other in table.columns))
    _choose_keys(kinds)
    builder = _Builder(Proposal(inventory, existing, kinds.parts), kinds.facts)
    for table in kinds.facts:
        builder.add_fact(table)
    for table in kinds.pairings:
        builder.add_pairing(table)
    for table in kinds.forced_dimensions:
        builder.dimension(table)
    # A table that no star has used becomes a dimension, with a key to each that it refers to and that has one.
    unused = [table for table in inventory.tables if table not in kinds.pairings and table not in kinds.parts]
    has_stars = bool(builder.proposal.dimensions)
    for table in sorted(unused, key=lambda table: any(r.parent is table for t in unused for r in traits.outward(t))):
        if not builder.uses(table):
            builder.dimension(table, has_outriggers=has_stars)
    for table in (
        table for table in kinds.parts if not builder.uses(table)
    ):  # its own table is only looked up, or is far off
        builder.dimension(kinds.parts[table].reference.parent, has_outriggers=has_stars)
    adds = builder.proposal.additivity = dict(existing.additivity)
    for column in (column for table in builder.proposal.facts for column in traits.measures(table)):
        if column.name not in existing.additivity:
            adds[column.name] = adds.get(column.name) or traits.additivity(column)
    return builder.proposal


def _leave_out_idle(inventory: Inventory, kinds: Kinds, existing: Existing) -> None:
    for table in (
        table
        for table in list(inventory.tables)
        if table not in [*existing.declared, *kinds.facts, *kinds.forced_dimensions]
    ):
        is_referred_to = any(each.parent is table for other in inventory.tables for each in other.references)
        if table in kinds.parts and not kinds.parts[table].columns:
            del kinds.parts[table]
            inventory.leave_out(table, "nothing is left of it but keys and stamps")
        elif table.has_lost_referrers and not (is_referred_to or table.references):
            inventory.leave_out(table, "only tables that are left out refer to it. `--dimension` keeps it")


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
        self.meanings = dict(proposal.existing.meanings)
        """What each key's name stands for, since it must be the same in every fact."""

    def uses(self, table: TableProfile) -> bool:
        is_declared = table in self.proposal.existing.declared
        is_looked_up = any(
            table in each.log.joined and (is_declared or not each.is_there)
            for each in self.proposal.dimensions.values()
        )
        return table in self.facts or table in self.proposal.dimensions or is_looked_up

    def dimension(self, table: TableProfile, *, has_outriggers: bool = False) -> Dimension:
        proposal = self.proposal
        if table in proposal.dimensions:
            return proposal.dimensions[table]
        far = [
            each.parent
            for each in traits.outward(table)
            if each.parent.is_elsewhere or (has_outriggers and each.columns != table.key and self.uses(each.parent))
        ]
        far = [parent for parent in far if parent not in self.facts]
        log = alone(table) if self._is_link_table(table) else flattened(proposal, table, self.facts, skipped=far)
        name = proposal.name("dim_", table)
        if isinstance(there := proposal.existing.models.get(table), nodes.Dimension):
            return proposal.dimensions.setdefault(table, Dimension(there.name, there.key, log, is_there=True))
        dimension = proposal.dimensions[table] = Dimension(name, f"{name.removeprefix('dim_')}_key", log)
        for reference in (each for each in table.references if each.parent in far):
            other, on = self.dimension(reference.parent), [column.name for column in reference.columns]
            key = unique_name(other.key, [*log.columns, *dimension.outriggers, dimension.key])
            dimension.outriggers[key] = _role(other.name, on, None)
        return dimension

    def _is_link_table(self, table: TableProfile) -> bool:
        """Returns whether the table only links a fact to several others, which then become the fact's dimensions too."""
        is_next_to_fact = any(reference.parent is table for fact in self.facts for reference in fact.references)
        is_always_linked = not any(column.nulls for column in table.referring)
        return is_next_to_fact and is_always_linked and len(traits.outward(table)) > 1 and not traits.attributes(table)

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
        is_the_headers = (
            not own
            or words.is_audit(own.name)
            or words.is_line(table.name)
            or (log.joined and log.joined[0] in own.determined_by)
        )
        preferred = [*parents, own] if log.is_header and is_the_headers else [own, *parents]
        occurred_at = next((name for date in preferred for name, column in dates.items() if column is date), None)
        fact = self.proposal.facts[table] = Fact(self.proposal.name("fct_", table), log, occurred_at)
        for on, reference in log.links:
            if reference.parent not in self.facts:
                self._add_role(fact, reference.parent, on)
        for events_key, details in self._details_of(log):
            self._add_role(fact, details, events_key)
        for name in dates:
            fact.dates[self._key_name(fact, [f"{name}_key"], "dim_date")] = name
        return fact

    def _details_of(self, log: Joined) -> list[tuple[list[str], TableProfile]]:
        """Returns the tables that describe the event or its parent under the same key, each with the columns that hold that."""
        keys = [([column.name for column in log.table.key], log.table)]
        keys += [
            (on, link.parent) for on, link in log.links if link.parent in self.facts and link.parent is not log.table
        ]
        return [
            (on, table)
            for on, event in keys
            for table in self.proposal.inventory.tables
            if table not in self.facts
            and traits.attributes(table)
            and any(each.parent is event and each.columns == table.key for each in table.references)
        ]

    def _add_role(self, fact: Fact, table: TableProfile, on: list[str], via: str | None = None) -> None:
        dimension = self.dimension(table)
        role = f"{words.without_key_word(on[0]) or on[0]}_key"
        # The table that has the reference may be the fact's header. Its roles keep their names in the lines.
        own = next((link for columns, link in fact.log.links if columns == on and link.parent is table), None)
        holder = next((each for each in self.proposal.inventory.tables if own in each.references), fact.log.table)
        is_plain = sum(link.parent is table for link in holder.references) < 2 or stem(role[:-4]) == stem(table.name)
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
        # A fact that has both sides says itself which go together. The pairs then only say which could.
        is_coverage = any(
            all(any(each.parent is side.parent for each in fact.log.table.references) for side in ways)
            for fact in facts
        )
        if not ways[group] or member.parent in self.facts or is_coverage:
            self.add_fact(table)
            return
        self.dimension(member.parent)
        name, there = self.proposal.name("bridge_", table), self.proposal.existing.models.get(table)
        name, key = (
            (there.name, there.key)
            if isinstance(there, nodes.Bridge)
            else (name, f"{name.removeprefix('bridge_')}_key")
        )
        bridge = Bridge(name, key, table, group, member)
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
        ways = [
            (on, via, link in log.table.references)
            for log, via in logs
            for on, link in log.links
            if link.parent is table
        ]
        return next(((on, via) for on, via, is_own in ways if is_own or not via), None)


def _role(model: str, on: list[str], via: str | None) -> dict[str, Any]:
    return {"to": model, "on": on} | ({"via": via} if via else {})
