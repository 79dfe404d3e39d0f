"""Small JSON state files in the project's scratch folder. Losing one costs time, never data."""

import json
from contextlib import suppress
from typing import Any

from whctl.config.project import Project


def read_state(project: Project, name: str) -> dict[str, Any]:
    try:
        state: dict[str, Any] = json.loads((project.work / f"{name}.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return state


def write_state(project: Project, name: str, state: dict[str, Any]) -> None:
    with suppress(OSError):  # on a full disk, this failure would hide the one that matters
        project.work.mkdir(parents=True, exist_ok=True)
        draft = project.work / f"{name}.json.new"
        draft.write_text(json.dumps(state), encoding="utf-8")
        draft.replace(project.work / f"{name}.json")
