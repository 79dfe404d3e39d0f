"""Gives a command private copies of the landing and the warehouse, and replaces both with them if it succeeds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from whctl.build.options import BuildOptions
from whctl.commands.refresh import build_and_publish, inputs_of, is_published
from whctl.common import sql
from whctl.common.errors import BusyError
from whctl.common.files import move_beside
from whctl.common.progress import Progress
from whctl.common.stat import database_signature
from whctl.config.lock import project_lock
from whctl.config.project import WAREHOUSE_NOTE, Project
from whctl.config.replacing import commit_replacement, finish_replacement, waiting
from whctl.config.state import read_state, write_state
from whctl.config.tables import Table
from whctl.engines import engine_for
from whctl.landing.copies import copy_files, start_development
from whctl.landing.erasures import delete, holding_copies
from whctl.landing.store import nothing_landed, open_landing
from whctl.landing.summary import save_summary


@dataclass
class Rewriting:
    project: Project
    sandbox: Project
    copies: list[Path]
    """whctl's other copies of the data, which go too."""
    signatures: list[str]

    def has_pending_changes(self, tables: Sequence[Table]) -> bool:
        """Whether the code or the landing has changed since the sandbox's warehouse was built."""
        with engine_for(self.sandbox).publication() as publication, open_landing(self.sandbox, read_only=True) as con:
            last, now = publication.last, inputs_of(con, self.sandbox, tables, publication).record
            return not last or (last.code, last.landing) != (now.code, now.landing)

    def publish(self, tables: Sequence[Table], progress: Progress, *, as_a_refresh: bool) -> None:
        """Builds and tests the sandbox's warehouse, unless it is up to date.

        Only `as_a_refresh` does it add rows to the incremental models that cannot be rebuilt.
        """
        with engine_for(self.sandbox).publication() as publication:
            with open_landing(self.sandbox, read_only=True) as con:
                inputs = inputs_of(con, self.sandbox, tables, publication)
            if not is_published(publication, inputs):
                options = BuildOptions(
                    is_for_production=not self.project.is_secondary, keeps_irreplaceable=not as_a_refresh
                )
                build_and_publish(self.sandbox, publication, inputs, progress, options)

    def commit(self, also_deleted: Sequence[Path] = ()) -> None:
        project, sandbox = self.project, self.sandbox
        try:
            for draft, file in ((sandbox.landing, project.landing), (sandbox.warehouse, project.warehouse)):
                file.parent.mkdir(parents=True, exist_ok=True)
                move_beside(draft, waiting(file), file.resolve())
            with sql.connect(Path(":memory:")) as guard:  # it keeps writers out
                for number, file in enumerate(path for path in (project.landing, project.warehouse) if path.exists()):
                    sql.attach(guard, file, f"held_{number}")
                if _signatures(project) != self.signatures:
                    raise BusyError("Another process wrote to the landing or the warehouse meanwhile. Run this again.")
                states = [project.work / f"{name}.json" for name in ("summary", "unrecorded")]
                delete([*self.copies, *also_deleted, *states, sandbox.home])
                commit_replacement(project)
        finally:
            finish_replacement(project)
        write_state(
            project, WAREHOUSE_NOTE, {"target": project.target.name, "signature": database_signature(project.warehouse)}
        )
        with open_landing(project, read_only=True) as con:
            save_summary(con, project)


@contextmanager
def rewriting(project: Project, command: str, progress: Progress) -> Iterator[Rewriting]:
    engine_for(project).require(command)
    sandbox = replace(project, sandbox=project.work / "erasing")
    with project_lock(project, f"whctl {command}"):
        start_development(project)
        if not project.landing.exists():
            raise nothing_landed(project)
        with open_landing(project, read_only=False):  # closing it empties its write-ahead log
            pass
        signatures = _signatures(project)
        delete([sandbox.home])
        try:
            with holding_copies(project) as copies:
                progress.step("Copying the landing and the warehouse")
                copy_files(project, sandbox)
                write_state(sandbox, "unrecorded", read_state(project, "unrecorded"))
                yield Rewriting(project, sandbox, copies, signatures)
        finally:
            delete([sandbox.home])


def _signatures(project: Project) -> list[str]:
    return [database_signature(file) for file in (project.landing, project.warehouse)]
