"""What the commands need of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from whctl.build.options import BuildOptions
from whctl.catalog.record import Record
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.common.progress import Progress
from whctl.common.rows import Rows
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.landing.archive import Archive
from whctl.landing.batches import utc_now
from whctl.landing.landed_schema import LandedSchema

if TYPE_CHECKING:  # a refresh that finds nothing to do needs none of these, and they are slow to import
    from whctl.build.dbt_run import Built
    from whctl.engines.published import Published
    from whctl.navigator import Navigator


class Publication(ABC):
    """One attempt to replace what readers see. The caller holds the project's lock."""

    @property
    @abstractmethod
    def last(self) -> Record | None:
        """The record of the last publish, if readers still see exactly that."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027  an engine may hold nothing
        """Lets go of whatever the attempt held."""

    def prepare(self) -> None:  # noqa: B027  an engine may have nothing to do
        """Starts, in the background, on work that a build is going to need. It may be called again, and from any thread."""

    @abstractmethod
    def build_and_publish(
        self, inputs: Record, progress: Progress, options: BuildOptions, *, has_only_grown: bool
    ) -> "Built":
        """Builds and tests the project, and then switches readers to the result and to its record, `completed(inputs, …)`.

        `has_only_grown` says that nothing but new batches has been written to the landing since the `last` publish.
        """


def completed(inputs: Record, built: "Built") -> Record:
    """Returns the record of a build from those inputs."""
    return replace(
        inputs,
        nodes=[node.stored() for node in built.nodes],
        at=utc_now().isoformat(" ", "seconds"),
        tests_passed=built.tests_passed,
        warnings=[warning.partition(":\n")[0] for warning in built.warnings],
        warned=built.warned,
        stale_from=built.stale_from,
        inspected=built.inspected,
        columns=built.columns,
        digests=built.digests,
        varying=built.varying,
    )


@dataclass(frozen=True)
class WarehouseState:
    exists: bool
    record: Record | None = None
    """None if no refresh has published it, or it cannot be read just now."""
    was_written_to: bool = False
    """Something other than a refresh has written to it, or replaced it, since."""
    was_built_in: bool = False
    """That was plain dbt, and not a mere copying of the file."""


class Reader(ABC):
    """Runs queries on one published load."""

    @property
    @abstractmethod
    def navigator(self) -> "Navigator": ...

    def translate(self, query: str) -> str:
        """Rewrites a query that whctl wrote, in DuckDB's SQL and for the schema `main`, for this engine."""
        return query

    @abstractmethod
    def run(self, query: str) -> Rows: ...


@dataclass(frozen=True)
class Mismatch:
    """A way in which a stored change log is not as it landed."""

    what: str
    way_out: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    """The rows at fault, where they can be told."""
    are_gone: bool = False


class Engine(ABC):
    name: ClassVar[str]
    supports: ClassVar[frozenset[str]]
    """Of the commands `undo`, `trace`, `reseal`, `docs`, `advise`, `plan`, `diff`, `forget` and `purge`; the options
    `--known-at` and `--select`; and `routing` and `live`, for users' own queries."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def require(self, command: str) -> Self:
        if command not in self.supports:
            named = (
                f"`{command}`"
                if command.startswith("-")
                else "The var `mirror`"
                if command == "mirror"
                else f"`whctl {command}`"
            )
            raise ConfigError(f"{named} does not work on {self.name}.")
        return self

    @property
    @abstractmethod
    def warehouse_name(self) -> str:
        """What messages call the warehouse."""

    def extend_adapter(self) -> None:  # noqa: B027  an adapter may have plugins of its own
        """Hooks into dbt's adapter, once dbt has started on this project."""

    @abstractmethod
    def archive(self) -> Archive: ...

    @abstractmethod
    def publication(self) -> Publication: ...

    @abstractmethod
    def state(self) -> WarehouseState:
        """Describes the published warehouse. It takes no lock, and does not raise if the warehouse is out of reach."""

    @abstractmethod
    def published(self) -> AbstractContextManager["Published"]:
        """Opens the warehouse beside the change logs that it was built from."""

    @abstractmethod
    def reader(self) -> AbstractContextManager[Reader]: ...

    @abstractmethod
    def broken_rules(self, con: sql.Connection) -> str | None:
        """Brings the published `_whctl.broken_rules` to this connection, and returns its name there. None if there is none."""

    @abstractmethod
    def check_log(self, landing: sql.Connection, table_id: str, schema: LandedSchema) -> list[Mismatch]: ...

    def private_copy(self) -> AbstractContextManager[Path]:
        """Copies the warehouse to a DuckDB file that dbt may compile against. An engine that supports `docs` has it."""
        raise NotImplementedError

    def journal(self) -> AbstractContextManager[sql.Connection]:
        """Attaches the published warehouse alone, as `warehouse_file`. An engine that supports `diff` has it."""
        raise NotImplementedError

    def move_in(self, tables: Sequence[Table], progress: Progress) -> int:
        """Takes over the landing of warehouse.duckdb, and returns how many changes it has."""
        raise ConfigError("Name the output of profiles.yml to move to, whose type is trino: whctl move --target trino")
