"""How a build differs from the usual one, which builds and tests all that may have changed."""

from dataclasses import dataclass
from datetime import datetime

from whctl.catalog.record import Record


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

    def skips_untouched(self, last: Record | None, *, is_append_only: bool) -> bool:
        """Whether the nodes that no new batch reaches may be left out. The last publish must have noted what they are."""
        return is_append_only and bool(last and last.inspected) and not self.write_json
