"""One connection to a source, made when the first of its tables is read."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime

from whctl.common.errors import ConfigError, SourceError, WhctlError
from whctl.config.tables import Table
from whctl.landing.batches import utc_now
from whctl.sources.base import Source
from whctl.sources.kinds import open_source


class SourceConnection:
    def __init__(self, tables: Sequence[Table], earliest: datetime, *, lock: bool = False) -> None:
        """Prepares a connection to the source of these tables. Nothing read through it is dated before `earliest`."""
        self._tables, self._lock = tables, lock
        self._opened: Source | WhctlError | None = None
        self.now = earliest
        """When the connection was made, and so the date of all that is read through it."""

    def open(self) -> Source | WhctlError:
        """Connects, the first time. It returns a failure in place of raising it, since each table reports the same one."""
        if not self._opened:
            table, self.now = self._tables[0], max(self.now, utc_now())
            try:
                with ExitStack() as on_failure:
                    source = on_failure.enter_context(open_source(table.url, table.root, table.source))
                    source.expect(self._tables, lock=self._lock)
                    on_failure.pop_all()
                self._opened = source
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
