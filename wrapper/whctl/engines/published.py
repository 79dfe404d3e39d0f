"""The published warehouse beside the landing that it was built from, as audit and trace read it."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar

from whctl.catalog.graph import Graph
from whctl.engines.sql_runner import SqlRunner
from whctl.landing.archive import Archive
from whctl.landing.landed_schema import LandedSchema


@dataclass
class Published(ABC):
    can_substitute: ClassVar[bool] = False
    """Whether it has `substituting`. Its runner is then on a DuckDB connection, to which files can be attached."""

    runner: SqlRunner
    graph: Graph
    schemas: dict[str, LandedSchema]
    last_batch_id: int
    rewritten: set[str]
    """The tables whose published batches have since been taken back, resealed or declared anew."""
    archive: Archive
    """One that never writes."""

    @abstractmethod
    def whole_log(self, table_id: str) -> str:
        """Returns the relation of a change log, with the batches that are not published yet."""

    def substituting(self, table_id: str, rows: str) -> AbstractContextManager[None]:
        """Makes a table's log read as that relation within the block, also through staging views."""
        raise NotImplementedError
