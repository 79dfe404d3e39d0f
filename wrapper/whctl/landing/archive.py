"""Hooks for an engine that keeps change logs outside the landing. On DuckDB they do nothing.

On Trino the landing holds only what the next extraction is sure to need. A technique that needs more asks for it here.
"""

from collections.abc import Collection

from whctl.common import sql
from whctl.config.tables import Table


class Archive:
    can_erase = True
    """False if it keeps earlier states of a log, which rewriting the log would leave as they are."""

    def prepare(self) -> None:
        """Gets ready for a load. The caller holds the project's lock."""

    def before_schema_change(
        self, con: sql.Connection, table: Table, declared_ids: Collection[str], *, restart: bool
    ) -> None:
        """Brings back a log that its new declaration is about to rewrite."""

    def recall_all(self, con: sql.Connection, table: Table) -> None:
        """Brings back the table's whole log."""

    def recall_incoming(self, con: sql.Connection, table: Table, incoming: str) -> None:
        """Brings back all changes to the keys in that relation."""

    def recall_delivery(self, con: sql.Connection, table: Table, delivery_id: int) -> None:
        """Brings back all changes to the keys that a file gave."""

    def after_batch(self, con: sql.Connection, table: Table) -> None:
        """Moves rows from the landing to the archive, if many have gathered."""

    def store_all(self, con: sql.Connection, tables: Collection[Table]) -> None:
        """Copies to the archive every batch that it lacks."""
