"""Works out all the code that goes into one model: its file, its configuration, and the macros and variables they reach."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whctl.build.code import environment, names_asked

_WORD = re.compile(r"\w+")
_COMMENT = re.compile(r"(?s)\{#.*?#\}")
_JINJA = re.compile(r"(?s)\{\{.*?\}\}|\{%.*?%\}")
_ANY_MACRO = re.compile(r"\bcontext\s*(\[|\.get\b)")
_CLOCK_OR_CHANCE = re.compile(r"\b(run_started_at|invocation_id|thread_id)\b|\.(utcnow|now|today)\s*\(|\|\s*random\b")
_TARGET = re.compile(r"\btarget\b")
_RUNS_SQL = re.compile(r"\b(run_query|statement|execute|add_query)\s*\(")
_DESCRIPTIVE = ("tags", "docs", "group", "access", "persist_docs", "grants", "full_refresh")


@dataclass(frozen=True)
class Code:
    digest: str
    """Changes whenever anything does that can change the node's rows, other than its inputs."""
    clock: str | None
    """What in the user's own Jinja differs from run to run."""
    runs_sql: bool
    """Whether the user's own Jinja runs statements, which could read or write anything."""
    may_union: bool
    """Whether it, or a macro that it calls, has the word `union`."""


class NodeCode:
    def __init__(self, manifest: Any, config: Any) -> None:
        self._manifest, self._config = manifest, config
        self._known: dict[str, Code] = {}

    def of(self, node: Any) -> Code:
        if node.unique_id not in self._known:
            self._known[node.unique_id] = self._read(node)
        return self._known[node.unique_id]

    def _read(self, node: Any) -> Code:
        own = _own_text(node)
        macros = self._macros_reached(f"{_jinja(own)} {' '.join(node.depends_on.macros)} {node.config.materialized}")
        text = "\n".join([own, *(macro.macro_sql for macro in macros if not _is_kit(macro))])
        variables = self._variables(names_asked("var", _jinja(text)))
        jinja = _jinja(text + variables)
        names = names_asked("env_var", jinja)
        if names is None:  # dbt lists those that were read while it parsed, and any other is likely to be spelt out
            names = {*self._manifest.env_vars, *(os.environ.keys() & _WORD.findall(jinja))}
        kit = self._kit if any(map(_is_kit, macros)) else ""
        target = (
            self._config.target_name if _TARGET.search(jinja) else None
        )  # so that a copy of production is up to date
        clock = _CLOCK_OR_CHANCE.search(jinja)
        return Code(
            digest([node.relation_name, target, text, variables, environment(names), kit]),
            clock[0].strip(".|( ") if clock else None,
            bool(_RUNS_SQL.search(jinja)),
            "union" in text.lower(),
        )

    def _macros_reached(self, jinja: str) -> list[Any]:
        """Finds every macro whose name stands in this code, or in such a macro. dbt's own list misses dispatched ones."""
        found, waiting = dict[str, Any](), [jinja]
        while waiting:
            text = waiting.pop()
            for name in self._by_name if _ANY_MACRO.search(text) else _WORD.findall(text):
                for macro in self._by_name.get(name, []):
                    if macro.unique_id not in found and not _is_kit(macro):
                        waiting.append(_jinja(macro.macro_sql))
                    found[macro.unique_id] = macro
        return [found[key] for key in sorted(found)]

    @cached_property
    def _kit(self) -> str:
        """The kit counts as a whole, with the variables that it reads."""
        texts = sorted(macro.macro_sql for macro in self._manifest.macros.values() if _is_kit(macro))
        return digest([texts, self._variables({"timezone", "standard_facts"})])

    @cached_property
    def _by_name(self) -> dict[str, list[Any]]:
        """The macros of the project and its packages, under each name that can call them."""
        named: dict[str, list[Any]] = {}
        for macro in self._manifest.macros.values():
            if macro.package_name not in ("dbt", f"dbt_{self._config.credentials.type}"):
                bare = re.sub(r"^materialization_(\w+)_[a-z]+$|^[a-z]+__(\w+)$", r"\1\2", macro.name)
                for name in {macro.name, bare}:
                    named.setdefault(name, []).append(macro)
        return named

    def _variables(self, names: set[str] | None) -> str:
        """Returns these variables' values in each file or option that can set them. None stands for all variables."""
        projects = self._config.load_dependencies()
        given = [self._config.cli_vars, *(project.vars.to_dict() for project in projects.values())]
        scoped = [value for values in given for key, value in values.items() if key in projects]
        values = [
            (key, value)
            for scope in given + scoped
            if isinstance(scope, dict)
            for key, value in scope.items()
            if names is None or key in names
        ]
        return json.dumps(values, default=str)


def is_plain_sql(node: Any) -> bool:
    """Whether its Jinja calls no macro."""
    return set(re.findall(r"(\w+)\s*\(", _jinja(node.raw_code))) <= {"ref", "source", "config", "var"}


def digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()


def _own_text(node: Any) -> str:
    """Returns the node's file, and what is set for it in YAML but for descriptions and labels."""
    settings = {key: value for key, value in node.config.to_dict().items() if key not in _DESCRIPTIVE}
    if "meta" not in node.raw_code:
        settings["meta"] = {key: value for key, value in node.config.meta.items() if key.startswith("whctl")}
    if settings.get("contract", {}).get("enforced"):
        settings["columns"] = [(column.name, column.data_type, column.constraints) for column in node.columns.values()]
        settings["constraints"] = getattr(node, "constraints", None)
    settings["arguments"] = getattr(getattr(node, "test_metadata", None), "kwargs", None)
    return f"{node.raw_code}\n{json.dumps(dict(sorted(settings.items())), default=str)}"


def _is_kit(macro: Any) -> bool:
    return "/whctl/" in macro.original_file_path


def _jinja(text: str) -> str:
    return " ".join(_JINJA.findall(_COMMENT.sub("", text)))
