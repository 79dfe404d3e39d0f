"""Gets erased values out of the landing's free space, and out of whctl's other copies."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.files import compact, move_beside
from whctl.common.stat import with_log
from whctl.config.lock import project_lock
from whctl.config.project import Project, find_project
from whctl.config.replacing import commit_replacement, waiting
from whctl.config.target import DEVELOPMENT
from whctl.landing.batches import utc_now

_SANDBOXES = ("plan", "past/building")
_SCRATCH = ("past", "plan", "build", "copying*", "audit-*", "compacted*", "mirror[ei]*")


def note_erasure(
    con: sql.Connection, cause: str, masked_table: str | None = None, masked_columns: Sequence[str] = ()
) -> None:
    """Records that values were erased in place. The load then compacts the landing, and the next publish the warehouse."""
    con.execute(
        "insert into _whctl.erasures values (?, ?, false, ?, ?)", [utc_now(), cause, masked_table, list(masked_columns)]
    )


def masked_since(con: sql.Connection, erasures: int) -> set[tuple[str, str]]:
    """Returns each table's id and column that was masked after so many erasures."""
    later = f"from landing._whctl.erasures order by erased_at offset {erasures}"
    return set(con.execute(f"select masked_table, unnest(masked_columns) from ({later})").fetchall())


def needs_compacting(con: sql.Connection) -> bool:
    return bool(sql.value(con, "select count(*) from _whctl.erasures where not is_compacted"))


def compact_landing(project: Project) -> None:
    """Replaces the landing, which must be closed, with a compacted copy. The caller holds the project's lock."""
    with holding_copies(project, scratch=("past", "plan", "copying", "audit-*")) as copies:
        delete(copies)
    draft = project.work / "compacted.duckdb"
    compact(project.landing, draft)
    with sql.connect(draft) as con:
        con.execute("update _whctl.erasures set is_compacted = true")
    move_beside(draft, waiting(project.landing), project.landing.resolve())
    commit_replacement(project)


@contextmanager
def holding_copies(project: Project, scratch: tuple[str, ...] = _SCRATCH) -> Iterator[list[Path]]:
    """Lists the copies that whctl has made of the project's data, and holds the locks of the commands that write them."""
    found = [path for pattern in scratch for path in project.work.glob(pattern)]
    with ExitStack() as locks:
        for folder in (project.work / name for name in _SANDBOXES):
            if folder.exists():
                locks.enter_context(project_lock(replace(project, sandbox=folder), "an erasure"))
        for other in copied_targets(project):
            locks.enter_context(project_lock(other, "an erasure"))
            found += [*with_log(other.warehouse), *_left_beside(other.warehouse), other.home]
        found += [*_left_beside(project.warehouse), *_left_beside(project.landing)]
        yield [path for path in found if path.exists()]


def copied_targets(project: Project) -> list[Project]:
    """Lists the development target, and any other that was reset to production, if they have files."""
    if project.is_secondary:
        return []
    others = [other for other in other_targets(project) if other.is_secondary]
    return [each for each in others if each.target.name == DEVELOPMENT or _id_of(each) == _id_of(project)]


def other_targets(project: Project) -> list[Project]:
    """Lists the profile's other DuckDB outputs that have a landing of their own."""
    found = []
    for name in project.target.others:
        try:
            other = find_project(project.root, name)
        except WhctlError:  # it shares a file with another, so it has never been built
            continue
        found += [other] if other.home != project.home and other.landing.exists() else []
    return found


def delete(paths: list[Path]) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _left_beside(file: Path) -> list[Path]:
    real = file.resolve()
    return [real.with_name(name.format(real.name)) for name in ("{}.damaged", "{}.wal.damaged", "{}.tmp", ".{}.new")]


def _id_of(project: Project) -> object:
    with sql.connect(project.landing, read_only=True) as con:
        return sql.value(con, "select landing_id from _whctl.landing")
