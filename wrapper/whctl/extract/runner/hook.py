"""Runs the project's own Python before extraction."""

import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path

from whctl.common.errors import ConfigError, WhctlError, failed_in
from whctl.common.progress import Progress
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.sources.kinds import is_script


def run_hook(project: Project, progress: Progress) -> None:
    if not (script := project.before_extract):
        return
    if not script.is_file():
        raise ConfigError(f"dbt_project.yml: var `before_extract`: there is no file {script}.")
    progress.step(f"Running {script.name}")
    arguments, sys.argv = sys.argv, [str(script)]
    try:
        with chdir(project.root), redirect_stdout(sys.stderr), importing_beside([script]):
            runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise WhctlError(f"{script.name} stopped the extraction: {stop.code}") from None
    except WhctlError:
        raise
    except Exception as error:
        raise WhctlError(f"{failed_in(script, error)}: {type(error).__name__}: {error}") from None
    finally:
        sys.argv = arguments


def scripts_of(tables: Sequence[Table]) -> list[Path]:
    """Lists the Python files that these tables are read from."""
    return [table.root / table.url for table in tables if is_script(table.url)]


@contextmanager
def importing_beside(scripts: Sequence[Path]) -> Iterator[None]:
    """Lets the scripts import the modules in their own folders."""
    search_path, sys.path = sys.path, [*(str(script.parent) for script in scripts), *sys.path]
    try:
        yield
    finally:
        sys.path = search_path
