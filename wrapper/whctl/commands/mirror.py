"""Brings the mirror up to date after a publish, and notes the outcome for `whctl status`."""

from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.imports import require_extra
from whctl.common.progress import Progress
from whctl.common.stat import database_signature
from whctl.config.address import without_passwords
from whctl.config.project import Project
from whctl.config.state import read_state, write_state
from whctl.landing.store import open_landing

_NOTE = "mirror"


def update_mirror(project: Project, progress: Progress, *, is_whole: bool = False) -> int | None:
    """Returns how many rows were sent, or None if there was nothing to do. The caller holds the project's lock."""
    if not project.mirror:
        project.mirrored.unlink(missing_ok=True)
        return None
    shown = without_passwords(project.mirror)
    try:
        require_extra("psycopg", "postgres", "A mirror")
        from whctl.serving.mirror.syncing import sync

        with open_landing(project, read_only=True) as con:
            landing_id = str(sql.value(con, "select landing_id from _whctl.landing"))
        sent = sync(project, landing_id, progress, is_whole=is_whole)
    except WhctlError as error:
        write_state(project, _NOTE, {"url": shown, "error": str(error)})
        error.args = (
            f"The mirror at {shown} still has its old load: {error}\n\nThe warehouse is published. The next refresh tries again.",
        )
        raise
    write_state(project, _NOTE, {"url": shown, "signature": database_signature(project.warehouse)})
    project.mirrored.unlink(missing_ok=True)
    return sent


def mirror_problem(project: Project) -> str | None:
    """Says how the mirror is behind, without connecting to it."""
    if not project.mirror or not project.warehouse.exists():
        return None
    note, shown = read_state(project, _NOTE), without_passwords(project.mirror)
    if (note.get("url"), note.get("signature")) == (shown, database_signature(project.warehouse)):
        return None
    return f"The mirror at {shown} does not have the last load: {note.get('error') or 'the next refresh sends it.'}"
