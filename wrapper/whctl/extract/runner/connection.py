"""One connection to a source, made when the first of its tables is read."""

from datetime import datetime

from whctl.common.errors import ConfigError, SourceError, WhctlError
from whctl.config.tables import Table
from whctl.landing.batches import utc_now
from whctl.sources.base import Source
from whctl.sources.kinds import open_source


class SourceConnection:
    def __init__(self, table: Table, earliest: datetime) -> None:
        """Prepares a connection to the source of `table`. Nothing read through it is dated before `earliest`."""
        self._table = table
        self._opened: Source | WhctlError | None = None
        self.now = earliest
        """When the connection was made, and so the date of all that is read through it."""

    def open(self) -> Source | WhctlError:
        """Connects, the first time. It returns a failure in place of raising it, since each table reports the same one."""
        if not self._opened:
            table, self.now = self._table, max(self.now, utc_now())
            try:
                self._opened = open_source(table.url, table.root, table.source)
            except ConfigError as mistake:
                self._opened = mistake
            except SourceError as error:
                self._opened = type(error)(f"{table.source}: {error}")
        return self._opened

    @property
    def source(self) -> Source | None:
        """The source, if it is open."""
        return self._opened if isinstance(self._opened, Source) else None

    def close(self) -> None:
        if self.source:
            self.source.close()
