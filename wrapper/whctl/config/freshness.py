"""Reads dbt's own `freshness:` thresholds, merged as dbt merges them, without starting dbt."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from whctl.config.project import Project
from whctl.config.sources import yaml_files
from whctl.config.yaml_files import load_yaml

LEVELS = ("error", "warn")
_PERIODS = ("minute", "hour", "day")

Entry = dict[str, Any]


@dataclass(frozen=True)
class Freshness:
    limits: dict[str, timedelta | None]
    """The greatest age allowed at each level. None where it is not a plain count and period, as with Jinja."""
    counts_from: str
    """`checked_at` or `changed_at`."""


def load_freshness(project: Project) -> dict[str, Freshness]:
    """Returns each table's thresholds, by table id. `load_tables` must have checked the shape of the YAML."""
    settings, found = load_yaml(project.root / "dbt_project.yml", project.root), {}
    for path, _ in yaml_files(project):
        for source in load_yaml(path, project.root).get("sources") or []:
            for table in source.get("tables") or []:
                levels = [source, _under(source, "config"), table, _under(table, "config")]
                merged = _merged([level.get("freshness", {}) for level in levels])
                if merged == {}:
                    folders = path.parent.relative_to(max(f for f in project.code_folders if path.is_relative_to(f)))
                    names = [settings.get("name"), *folders.parts, source["name"], table["name"]]
                    merged = _of_project(_under(settings, "sources"), names)
                query = next((str(q) for level in reversed(levels) if (q := level.get("loaded_at_query"))), "")
                limits = {level: _limit(given) for level in LEVELS if (given := (merged or {}).get(f"{level}_after"))}
                counts_from = "changed_at" if "last_changed" in query else "checked_at"
                found[f"{source['name']}.{table['name']}".lower()] = Freshness(limits, counts_from)
    return found


def _under(entry: Entry, key: Any) -> Entry:
    return found if isinstance(found := entry.get(key), dict) else {}


def _merged(given: list[Any]) -> Entry | None:
    """Merges `freshness:` settings, from the source's down to the table's. A null turns off what was set above it."""
    merged: Entry | None = {}
    for level in given:
        if not isinstance(level, dict):
            merged = None
        elif level:
            merged = (merged or {}) | {name: limit for name, limit in level.items() if name != "filter"}
    return merged


def _of_project(level: Entry, names: list[Any]) -> Entry | None:
    """Returns the most specific setting in dbt_project.yml, which counts only where the source's YAML has none."""
    found = None
    for name in [*names, None]:
        found, level = level.get("+freshness", level.get("freshness", found)), _under(level, name)
    return found if isinstance(found, dict) else None


def _limit(given: Any) -> timedelta | None:
    if isinstance(given, dict) and isinstance(given.get("count"), int) and given.get("period") in _PERIODS:
        return timedelta(**{f"{given['period']}s": given["count"]})
    return None
