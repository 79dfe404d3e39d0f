"""Reads the `sources:` YAML of a project into tables, and reports every mistake in one pass."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from whctl.common.errors import ConfigError
from whctl.common.sizes import bytes_in
from whctl.config import debezium
from whctl.config.address import without_passwords
from whctl.config.names import folded, suggestion
from whctl.config.project import Project
from whctl.config.rules import contradictions, unknown_references
from whctl.config.settings import ColumnSettings, LayoutField, Settings, SourceSettings, TableSettings
from whctl.config.tables import Column, Table
from whctl.config.types import data_type
from whctl.config.yaml_files import load_yaml

RESERVED = ("_op", "_changed_at", "_batch_id", "_seq", "_row_id")

Entry = dict[str, Any]
S = TypeVar("S", bound=Settings)


def load_tables(project: Project) -> list[Table]:
    """Returns the project's declared tables, or raises one error that lists every mistake."""
    reader = _Declarations(project)
    for path, shown in yaml_files(project):
        for source in reader.entries(load_yaml(path, project.root), "sources", shown):
            reader.add_source(source, f"{shown}: {source['name']}")
    reader.problems = reader.problems or [
        f"{table.label}.{text}" for table in reader.tables.values() for text in unknown_references(table, reader.tables)
    ]
    if reader.problems:
        raise ConfigError("\n".join(reader.problems))
    tables = list(reader.tables.values())
    return [
        _with_siblings(table, tables) if table.settings.sheet or table.settings.section else table for table in tables
    ]


def _with_siblings(table: Table, tables: Sequence[Table]) -> Table:
    siblings = (
        other.settings for other in tables if (other.url, other.settings.from_) == (table.url, table.settings.from_)
    )
    return replace(
        table,
        read_elsewhere=tuple(name for own in siblings for name in (own.sheet, own.section) if isinstance(name, str)),
    )


def yaml_files(project: Project) -> Iterator[tuple[Path, str]]:
    """Yields the project's YAML files, but not its packages', each with the name to show for it."""
    for path in project.code_files():
        relative = path.relative_to(project.root) if path.is_relative_to(project.root) else path
        if path.suffix in (".yml", ".yaml") and "dbt_packages" not in relative.parts:
            yield path, str(relative)


def select_tables(tables: Sequence[Table], names: Sequence[str]) -> list[Table]:
    """Returns the tables that these `SOURCE` or `SOURCE.TABLE` names stand for."""
    known = dict.fromkeys(name for table in tables for name in (table.source, table.label))
    for name in names:
        if name not in known:
            raise ConfigError(f"No source or table `{name}` is declared. {suggestion(name, known)}")
    return [table for table in tables if table.source in names or table.label in names]


class _Declarations:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.tables: dict[str, Table] = {}
        self.problems: list[str] = []

    def problem(self, where: str, text: str) -> None:
        self.problems.append(f"{where}: {text}")

    def entries(self, parent: Entry, key: str, where: str) -> list[Entry]:
        entries = parent.get(key) or []
        if isinstance(entries, list) and all(isinstance(e, dict) and isinstance(e.get("name"), str) for e in entries):
            return entries
        self.problem(where, f"`{key}:` must be a list, each entry with a `name:`. Quote a name such as `no` or `2024`.")
        return []

    def declared(self, entry: Entry, where: str) -> Any:
        """Returns the entry's `meta.whctl`, or None. dbt accepts `meta:` under `config:` or beside it."""
        config = entry["config"] if isinstance(entry.get("config"), dict) else {}
        if "whctl" in entry or "whctl" in config:
            self.problem(where, "`whctl:` belongs under `config:` and then `meta:`.")
        for meta in (config.get("meta"), entry.get("meta")):
            if isinstance(meta, dict):
                if "whctl" in meta:
                    return meta["whctl"] or {}
                for key in meta:
                    if (
                        "Did you" in suggestion(str(key), ["whctl"])
                        and isinstance(meta[key], dict)
                        and len(str(key)) < 7
                    ):
                        self.problem(where, f"unknown key `{key}` under `meta:`. Did you mean `whctl`?")
        return None

    def settings(self, model: type[S], given: Any, inherited: Settings | None, where: str) -> S | None:
        if not isinstance(given, dict):
            self.problem(where, "`meta.whctl` must hold keys and values.")
            return None
        if re.search(r"\{[{%]", repr(given)):
            self.problem(where, "Jinja is not rendered under `meta.whctl`. Write ${NAME} to read the environment.")
            return None
        shared = (model.model_fields.keys() & inherited.model_fields_set) - {"from_"} if inherited else set()
        try:
            return model.model_validate(
                (inherited.model_dump(mode="json", include=shared) if inherited else {}) | given
            )
        except ValidationError as error:
            for found in error.errors():
                self.problem(where, _explain(model, found["type"], found["loc"], found["msg"]))
            return None

    def add_source(self, source: Entry, where: str) -> None:
        given = self.declared(source, where)
        tables = [table for table in self.entries(source, "tables", where) if _is_enabled(table, source)]
        if given is None:
            if source.get("database") == "landing" or any(self.declared(table, where) for table in tables):
                self.problem(where, "needs `config.meta.whctl.url`, to say where its data is.")
            return
        if source.get("database") != "landing":
            self.problem(where, "needs `database: landing`, which is where dbt finds its change logs.")
        if source.get("schema", source["name"]) != source["name"] or source["name"].lower() == "_whctl":
            self.problem(where, "lands in a schema of its own name. Remove `schema:`, and do not name it `_whctl`.")
        if settings := self.settings(SourceSettings, given, None, where):
            if without_passwords(settings.url) != settings.url:
                self.problem(
                    where, "`url:` holds a password, which dbt would copy. Write ${NAME} for it, and set that variable."
                )
            for table in tables:
                self.add_table(source["name"], settings, table, f"{where}.{table['name']}")

    def add_table(self, source: str, inherited: SourceSettings, entry: Entry, where: str) -> None:
        problems_before = len(self.problems)
        if entry.get("identifier", entry["name"]) != entry["name"]:
            self.problem(where, "lands under its own name. Remove `identifier:`; `from:` gives its name in the source.")
        settings = self.settings(TableSettings, self.declared(entry, where) or {}, inherited, where)
        columns = self.columns(entry, settings, where)
        if (
            settings
            and settings.from_
            and without_passwords(settings.from_) != settings.from_
            and "://" in settings.from_
        ):
            self.problem(
                where, "`from:` holds a password. It takes a name within the source, whose `url:` says where that is."
            )
        if settings is None or len(self.problems) > problems_before:
            return

        def find(setting: str, name: str, undeclared_type: str | None = None) -> Column:
            matches = [c for c in columns if c.name == name] or [c for c in columns if folded(c.name) == folded(name)]
            if not matches and not undeclared_type:
                hint = suggestion(name, (column.name for column in columns))
                self.problem(where, f"`{setting}: {name}` is not a declared column. {hint}")
            return (
                matches[0] if matches else Column(name, data_type(undeclared_type or "date"), f"c_{setting}", (name,))
            )

        table = Table(
            source=source,
            name=entry["name"],
            url=inherited.url,
            root=self.project.root,
            project_timezone=self.project.timezone,
            settings=settings,
            columns=tuple(columns),
            key=tuple(dict.fromkeys(find("key", name) for name in settings.key)),
            changed_at=find("changed_at", settings.changed_at) if settings.changed_at else None,
            op=find("op", settings.op, "varchar") if settings.op else None,
            sequence=find("sequence", settings.sequence, "bigint") if settings.sequence else None,
            period=find("period", settings.period) if settings.period else None,
            slot=inherited.slot,
            slot_limit=bytes_in(inherited.slot_limit or ""),
        )
        if settings.format == "debezium":
            table = replace(
                table,
                changed_at=debezium.TIME,
                op=debezium.OP,
                sequence=debezium.SEQUENCE,
                extras=debezium.EXTRAS,
            )
        for text in contradictions(table):
            self.problem(where, text)
        if self.tables.setdefault(table.id, table) is not table:
            self.problem(where, "is declared twice.")

    def columns(self, table: Entry, inherited: TableSettings | None, where: str) -> list[Column]:
        columns: list[Column] = []
        if not table.get("columns"):
            self.problem(where, "declares no `columns:`. Only declared columns are landed.")
        for entry in self.entries(table, "columns", where):
            name, here = entry["name"], f"{where}.{entry['name']}"
            settings = self.settings(ColumnSettings, self.declared(entry, here) or {}, inherited, here)
            if name.lower() in RESERVED:
                self.problem(here, "this name is the change log's own. Choose another, and give this one in `from:`.")
            if name.lower() in (column.name.lower() for column in columns):
                self.problem(here, "is declared twice.")
            try:
                if "data_type" not in entry:
                    raise ValueError("needs a `data_type:`")
                declared_type = data_type(str(entry["data_type"]))
            except ValueError as error:
                # In {name: x, data_type: decimal(10,2)}, YAML ends the value at the comma.
                cut = re.search(r"\(\d+$", str(entry.get("data_type")))
                self.problem(here, 'inside { }, quote the type: "decimal(10,2)".' if cut else f"{error}.")
                continue
            if settings:
                spelling = settings.model_dump(exclude={"from_"})
                columns.append(Column(name, declared_type, f"c{len(columns)}", settings.from_ or (name,), **spelling))
        return columns


def _is_enabled(table: Entry, source: Entry) -> bool:
    configs = [entry["config"] for entry in (table, source) if isinstance(entry.get("config"), dict)]
    return next((config["enabled"] for config in configs if "enabled" in config), True) is not False


def _explain(model: type[Settings], kind: str, path: tuple[int | str, ...], message: str) -> str:
    if kind == "extra_forbidden":
        fields = (LayoutField if path[0] == "layout" and len(path) > 1 else model).model_fields
        return f"unknown key `{path[-1]}`. {suggestion(str(path[-1]), (f.alias or n for n, f in fields.items()))}"
    if kind == "missing":
        return f"needs `{path[-1]}:` under `config.meta.whctl`."
    if kind == "string_pattern_mismatch":
        return f'`{path[0]}:` must be one character. Write a tab as "\\t".'
    return f"`{path[0]}:` {message.removeprefix('Value error, ').replace('Input should', 'should')}."
