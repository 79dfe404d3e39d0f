"""How a build differs from the usual one, which builds and tests all that may have changed."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class BuildOptions:
    full_refresh: bool = False
    select: tuple[str, ...] = ()
    """dbt's selectors, for a part of the project."""
    write_json: bool = False
    """dbt writes manifest.json and run_results.json."""
    has_tests: bool = True
    """False only for a private copy that is compared or queried, and never published."""
    now: datetime | None = None
    """The time at which versions are in force, if not the present."""
    is_for_production: bool = False
    """It is built in a sandbox, but is going to be published, so it writes the project's exports as a refresh does."""
    keeps_irreplaceable: bool = False
    """It only carries an erasure through, so the incremental models that cannot be rebuilt gain no rows."""
