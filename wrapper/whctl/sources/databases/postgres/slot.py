"""A logical replication slot, which makes the server keep its log until whctl has landed it."""

import hashlib
from functools import cached_property

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.tables import Table
from whctl.sources.databases.postgres.database import Server
from whctl.sources.databases.streams import Backlog


class Slot:
    def __init__(self, database: Server, table: Table) -> None:
        self.database, self._limit, self.name = database, table.slot_limit, _choose_name(database, table)
        self._own = f"pg_replication_slots where slot_name = {sql.text(self.name)} and database = current_database()"

    @cached_property
    def confirmed(self) -> int | None:
        """The position up to which it has been advanced. None if it is missing or lost."""
        found = self.database.value(f"select confirmed_flush_lsn - '0/0' from {self._own} and wal_status <> 'lost'")
        return None if found is None else int(found)

    def create(self) -> list[str]:
        return [*self.drop(), f"select pg_create_logical_replication_slot({sql.text(self.name)}, 'pgoutput')"]

    def drop(self) -> list[str]:
        return [f"select pg_drop_replication_slot(slot_name) from {self._own}"]

    def advance(self, lsn: int) -> None:
        reached = f"'0/0'::pg_lsn + {lsn:d}"
        behind = f"{self._own} and wal_status <> 'lost' and confirmed_flush_lsn < {reached}"
        self.database.rows(f"select pg_replication_slot_advance(slot_name, {reached}) from {behind}")

    def backlog(self) -> Backlog:
        """Says how much log it holds. Past max_wal_size it makes the disk fill, and at max_slot_wal_keep_size it is lost."""
        keeps = "nullif(greatest(pg_size_bytes(current_setting('max_slot_wal_keep_size')), 0), 0)"
        limit = (
            f"{self._limit:.0f}"
            if self._limit
            else f"least(pg_size_bytes(current_setting('max_wal_size')), {keeps} / 2)"
        )
        found = self.database.rows(f"""
            select pg_size_pretty(held), pg_size_pretty(most), held > most
            from (select pg_current_wal_lsn() - restart_lsn as held, {limit}::numeric as most from {self._own}) as slot
            where held is not null""")
        if not found:
            return Backlog(f"the slot {self.name} is missing or lost", is_problem=True)
        [(held, most, is_over)] = found
        advice = f", over its limit of {most}. Extract all of its tables, or run `whctl capture remove`"
        return Backlog(f"the slot {self.name} holds {held} of log{advice if is_over else ''}", is_over)


def _choose_name(database: Server, table: Table) -> str:
    """Returns the slot's name. Slots are named across a whole cluster, so the default gets a suffix where another database has it."""
    plain, own_database = table.slot_name, database.value("select current_database()")
    suffixed = f"{plain[:54]}_{hashlib.sha256(own_database.encode()).hexdigest()[:8]}"
    owners = dict(database.rows("select slot_name, database from pg_replication_slots"))
    is_taken = owners.get(plain, own_database) != own_database
    if table.slot and is_taken:
        raise ConfigError(
            f"{table.source}: the server has a slot named {plain} for another database. Choose another `slot:`."
        )
    return suffixed if not table.slot and (is_taken or suffixed in owners) else plain
