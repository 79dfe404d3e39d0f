"""Keeps what the project reads from the environment off the page.

Jinja can turn a value into anything, so values are not searched for. Whatever a model that reads the environment has, and the
project's own files do not, is left out.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from whctl.config.project import Project
from whctl.config.yaml_files import load_yaml
from whctl.lineage.project import CompiledProject
from whctl.lineage.steps import Rule

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w.]*\d[\w.]*(?<!\.)|\w+""")
_ASKED = re.compile(r"""env_var\(\s*\\?['"]+(\w+)""")
WITHHELD = "Not shown, since it may be from the environment."


class Environment:
    def __init__(self, project: Project, graph: CompiledProject | None) -> None:
        paths = [
            project.root / "dbt_project.yml",
            *(path for path in project.code_files() if not path.is_relative_to(project.kit)),
        ]
        texts = {path: path.read_text(encoding="utf-8", errors="replace") for path in paths if path.suffix != ".csv"}
        reading = {path: text for path, text in texts.items() if "env_var" in text}
        self.graph = graph
        self.is_read = bool(reading) or any(
            "${" in text for path, text in texts.items() if path.suffix in (".yml", ".yaml")
        )
        self.by_others = "\n".join(text for path, text in reading.items() if path.suffix != ".sql" or "macro " in text)
        """The YAML files and macros that read it, through which any model may."""
        self.macros = {name for path, text in texts.items() for name in re.findall(r"macro\s+(\w+)", text)}
        written = [text for path, text in texts.items() if path.suffix == ".md"]
        for path in (path for path in texts if path.suffix in (".yml", ".yaml") and reading):
            written += _texts_in(load_yaml(path, project.root))
        self.written = [" ".join(text.split()) for text in written]

    def variables_of(self, model: str) -> list[str] | None:
        """Names the variables that a model may read. Returns None if it reads none."""
        node = self.graph.by_name.get(model) if self.graph else None
        if not node:
            return None
        asks_others = re.search(r"\bvar\s*\(|\bconfig\.|\bmodel\.|\bgraph\b", node.code.text) or self.macros & set(
            node.code.macros
        )
        text = node.code.text + (self.by_others if asks_others else "")
        is_through_target = re.search(r"\btarget\.(?!name|type)", node.code.text)
        return sorted(set(_ASKED.findall(text))) if "env_var" in text or is_through_target else None

    def rule(self, rule: Rule) -> Rule:
        if self.variables_of(rule.model) is None or not self.graph:
            return rule
        quotes_arguments = self.graph.by_name[rule.model].kind and rule.words and not rule.code
        return replace(rule, words=WITHHELD if quotes_arguments else rule.words, code=self.code(rule.model, rule.code))

    def code(self, model: str, code: str) -> str:
        """Returns SQL of a model that reads the environment without its constants, or any word that its file lacks."""
        variables = self.variables_of(model)
        if variables is None or not self.graph:
            return code
        node = self.graph.by_name[model]
        known = {word.lower() for word in re.findall(r"\w+", node.code.text)}
        known |= {column for each in (node, *self.graph.parents(node)) for column in each.columns} | {
            "in",
            "one",
            "branch",
            "of",
            "a",
            "union",
        }

        def shown(token: re.Match[str]) -> str:
            is_constant = token[0][0] in "'0123456789" or token[0].lower() in ("true", "false")
            is_known = not is_constant and all(word.lower() in known for word in re.findall(r"\w+", token[0]))
            return token[0] if is_known else "?"

        hidden = _TOKEN.sub(shown, code)
        return (
            hidden
            if hidden == code
            else f"{hidden} (? may be from {', '.join(f'${{{name}}}' for name in variables) or 'the environment'})"
        )

    def cause(self, text: str) -> str:
        """Returns why a load failed, unless the message may have a value, as a server's has its host and its user."""
        is_about_a_file = re.match(r"\w+\.\w+: [^:]+\.\w{2,7}: ", text)
        return text if is_about_a_file or not self.is_read else "`whctl status --loads` gives the cause."

    def description(self, text: str) -> str:
        """Returns a description, unless dbt may have written a value into it."""
        is_as_written = not self.by_others or any(" ".join(text.split()) in written for written in self.written)
        return text if is_as_written else WITHHELD


def _texts_in(given: Any) -> Iterable[str]:
    if isinstance(given, dict | list):
        return [text for each in (given.values() if isinstance(given, dict) else given) for text in _texts_in(each)]
    return [given] if isinstance(given, str) and "env_var" not in given else []
