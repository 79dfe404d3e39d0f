"""Inspects each model as dbt builds it. The kit reaches it as `whctl_inspector()`, once for each run of dbt.

It refuses a model that misreads a change log, and notes whatever keeps the next refresh from skipping the build.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from sqlglot import exp

from whctl.analysis import determinism, macro_calls
from whctl.analysis.change_logs import MEANT, LogReading, Misread, Rows
from whctl.analysis.determinism import Dependencies
from whctl.analysis.parsing import Parsed, parse
from whctl.build.manifest import star_of
from whctl.build.node_code import Code, NodeCode, digest

LOG_COLUMNS = ("_op", "_changed_at", "_batch_id", "_seq")

_PAST_LAST_BATCH = re.compile(r'(?i)_batch_id"?\s*>[\s(]*(coalesce[\s(]+)?select\s+(coalesce[\s(]+)?max\s*\(')
_READS_BY_NAME = re.compile(r"(?i)\b(query|query_table)\s*\(")
_WANTS_NO_ROWS = re.compile(r"(?i)\blimit\s+0\s*$")

IsLog = Callable[[str], bool]
"""Says whether the node with this id is a change log. It is a macro of the kit, which can ask the database."""


@dataclass(frozen=True)
class Inspected:
    is_log: bool
    is_deterministic: bool
    """It and the user's models that it reads."""
    row_wise: str | None
    """Stands for its SQL and that of the staging below it, if each turns a change into the same rows for ever."""


class Inspector:
    def __init__(
        self,
        manifest: Any,
        config: Any,
        *,
        is_append_only: bool,
        now: datetime | None = None,
        known: Mapping[str, Sequence[Any]] | None = None,
        earlier_columns: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """`known` is what an earlier run found of the models that this one does not build.

        `earlier_columns` are those of a `Record` that this run cannot change.
        """
        self.manifest, self.config, self._now = manifest, config, now
        self._is_append_only, self._code = is_append_only, NodeCode(manifest, config)
        self._dialect: str = config.credentials.type
        built = (node for node in manifest.nodes.values() if node.is_refable and not node.is_ephemeral_model)
        self._by_location = {_location(node.database, node.schema, node.alias): node for node in built}
        self._has_sources = False
        self.inspected = {key: Inspected(*found) for key, found in (known or {}).items()}
        self.earlier_columns = earlier_columns or {}
        self.columns: dict[str, dict[str, str]] = {}
        """Those that the kit has asked for, as a `Record` has them."""
        self.compile_time_queries: dict[str, list[str]] = {}
        """For each node, the queries that its Jinja ran."""
        self.hooks = list[str]()
        self.macro_queries: dict[str, str] = {}
        """For each kit model with SQL of the user's around its macro, the macro's own query."""
        self.tested: dict[str, tuple[str, str]] = {}
        """For each star that `note_tested` was told of, the query of its checksum, and what that gave."""
        self.varying: set[str] = set()
        """The nodes that are not deterministic."""
        self.stale_from: dict[str, datetime] = {}
        """For each node, when the same inputs and code may first give another result."""

    @cached_property
    def now(self) -> datetime:
        """Asked for only once a model is being built, and so after every change that was dated at its extraction."""
        return self._now or datetime.now(UTC).replace(tzinfo=None)

    @cached_property
    def is_append_only(self) -> bool:
        """Whether the landing has only gained batches since the last publish, and nothing but the models writes tables."""
        return self._is_append_only and not self.has_other_writers

    @cached_property
    def has_other_writers(self) -> bool:
        """Whether the project has a hook, or Jinja that runs SQL. Either could write to any table."""
        return any(map(self._may_write, self.manifest.nodes.values()))

    is_bare = staticmethod(macro_calls.is_bare)

    def code(self, node_id: str) -> Code:
        return self._code.of(self.manifest.nodes[node_id])

    def row_wise(self, node_id: str) -> str | None:
        return self.inspected[node_id].row_wise if node_id in self.inspected else None

    def note_stale_from(self, node_id: str, instant: str | datetime) -> None:
        given = datetime.fromisoformat(instant) if isinstance(instant, str) else instant
        self.stale_from[node_id] = min(given, self.stale_from.get(node_id, given))

    def locate_sources(self, relation_of: Callable[[Any], Any]) -> None:
        """Notes where each source table is, by asking the kit, since that differs between engines."""
        if not self._has_sources:
            for key, source in self.manifest.flat_graph["sources"].items():
                relation = relation_of(source)
                self._by_location[_location(relation.database, relation.schema, relation.identifier)] = self._node(key)
            self._has_sources = True

    def node_at(self, database: str | None, schema: str | None, name: str) -> Any:
        """Returns the model, seed, snapshot or source that a table's name in SQL stands for."""
        home = self.config.credentials
        options = [(database or home.database, schema or home.schema, name), (schema, "main", name)]
        return next(filter(None, (self._by_location.get(_location(*option)) for option in options)), None)

    def inspect_model(
        self, node_id: str, sql: str, queries: Sequence[str], columns: Collection[str], is_log: IsLog
    ) -> str | None:
        """Returns why the model is refused, if it is. Only the SQL around the kit's own `queries` is the user's."""
        node = self.manifest.nodes[node_id]
        for query in self.compile_time_queries.pop(node_id, []):  # its result may end up in the model's rows
            obstacle = "runs a query, while it is compiled, on"
            if not _WANTS_NO_ROWS.search(query) and (
                refusal := self._misreading(node, self._parse(query), is_log, obstacle)
            ):
                return refusal
        if str(node.language) != "sql":
            self.note_stale_from(node_id, self.now)
            self.inspected[node_id] = Inspected(False, False, None)
            logs = [self._node(parent) for parent in node.depends_on_nodes if is_log(parent)]
            return _refusal("is written in Python, and reads", logs[0]) if logs else None
        kind, parsed = star_of(node).get("kind"), self._parse(macro_calls.users_sql(sql, queries))
        if len(queries) == 1 and queries[0] in sql and not self.is_bare(sql, queries):
            self.macro_queries[node_id] = queries[0]
        has_columns = {name.lower() for name in columns} >= set(LOG_COLUMNS)
        if refusal := self._misreading(node, parsed, is_log, self._cannot_pass_on(node, kind, has_columns)):
            return refusal
        found = determinism.of_statements(parsed)
        read = [self._node_of(table) for table in found.tables]
        models = [
            self.inspected.get(each.unique_id) for each in read if each and each is not node and _is_users_model(each)
        ]
        is_deterministic = self._note(found, node) and all(each and each.is_deterministic for each in models)
        is_row_wise = (
            is_deterministic
            and node.config.materialized in ("view", "table", "snapshot")
            and not any(table.alias in MEANT for tree in parsed.trees or [] for table in tree.find_all(exp.Table))
            and all(each.row_wise for each in models if each and each.is_log)
        )
        row_wise = digest([sql, [each and each.row_wise for each in models]]) if is_row_wise else None
        self.inspected[node_id] = Inspected(has_columns, is_deterministic, row_wise)
        return None

    def inspect_expression(self, node_id: str, text: str, is_log: IsLog) -> tuple[Dependencies, str | None]:
        """Inspects SQL that was given to a kit macro. Returns what it depends on, and why it is refused, if it is."""
        node, parsed = self.manifest.nodes[node_id], self._parse(f"select (\n{text}\n)")
        found = determinism.of_statements(parsed)
        self._note(found, node)
        may_read = found.tables or (parsed.trees is None and re.search(r"(?i)\bfrom\b", text))
        return found, self._misreading(node, parsed, is_log, "looks things up in") if may_read else None

    def note_tested(self, name: str, query: str, checksum: str) -> None:
        """Notes what a star held when it was tested, so that a refresh can tell if a hook changes it afterwards."""
        self.tested[name] = (query, checksum)

    def inspect_statements(self, node_id: str, sql: str) -> None:
        """Notes whether a hook or a test is deterministic. It publishes no rows, and so may read a log as it likes."""
        self._note(determinism.of_statements(self._parse(sql)), self.manifest.nodes[node_id])
        self.hooks += [sql] * (self.manifest.nodes[node_id].resource_type != "test")

    def why_not_repeatable(self, node_id: str, sql: str) -> str | None:
        """Names what the model reads that the landing and the code could not give again."""
        found = determinism.of_statements(self._parse(sql))
        return found.changing or self._outside(found) or self.code(node_id).clock

    def _note(self, found: Dependencies, node: Any) -> bool:
        """Returns whether it is deterministic. If not, the next refresh must build."""
        code = self._code.of(node)
        is_deterministic = found.is_deterministic and not (self._outside(found) or code.clock or code.runs_sql)
        if not is_deterministic:
            self.note_stale_from(node.unique_id, self.now)
            self.varying.add(node.unique_id)
        return is_deterministic

    def _outside(self, found: Dependencies) -> str | None:
        """Names the first table that is neither built by the project nor landed."""
        for table in found.tables:
            node = self._node_of(table)
            if not node or (node.resource_type == "source" and not _is_landed(node)):
                return exp.table_name(table)
        return None

    def _misreading(self, node: Any, parsed: Parsed, is_log: IsLog, obstacle: str | None) -> str | None:
        """Returns how the SQL misreads a log, if it does. `obstacle` is what keeps the model from passing one on, whatever its SQL."""
        if parsed.trees is None or _READS_BY_NAME.search(parsed.text):
            text = re.sub(rf"\S+ as ({'|'.join(MEANT)})\b", "", parsed.text).lower()
            for (_, schema, name), each in self._by_location.items():
                is_named = re.search(rf'"?{re.escape(schema)}"?\."?{re.escape(name)}\b', text)
                if each is not node and is_named and is_log(each.unique_id):
                    return _refusal("has SQL that whctl cannot parse, and reads", each)
        reading = LogReading(lambda table: self._holds(table, node, is_log))
        for tree in parsed.trees or []:
            try:
                if log := reading.first_log(tree):
                    reading.require_passed_on(tree)
                    if obstacle:
                        raise Misread(obstacle, log)
            except Misread as misread:
                return _refusal(misread.verb, self._node_of(misread.log))
        return None

    @staticmethod
    def _cannot_pass_on(node: Any, kind: str | None, has_columns: bool) -> str | None:
        if kind == "history":
            return None
        if kind:
            return "has SQL around its macro that reads"
        if node.resource_type == "snapshot":
            return "has a stock strategy, which takes each row for the present one, and reads"
        if not has_columns:
            return f"drops {', '.join(LOG_COLUMNS[:-1])} or {LOG_COLUMNS[-1]} from"
        key = node.config.unique_key if node.config.materialized == "incremental" else None
        if key and "_seq" not in str(key):
            return "has a unique_key, and so de-duplicates"
        # The first build does not compile the filter, so it is looked for in the file.
        needs_filter = node.config.materialized == "incremental" and (not key or "is_incremental" in node.raw_code)
        if needs_filter and not _PAST_LAST_BATCH.search(node.raw_code):
            return "is incremental, and lacks the filter `_batch_id > (select max(_batch_id) from {{ this }})` on"
        return None

    def _holds(self, table: exp.Table, reader: Any, is_log: IsLog) -> Rows:
        if not (node := self._node_of(table)):
            return Rows.OTHER
        if node is reader:
            return Rows.OWN
        if self._is_fixed(node):
            return Rows.FIXED
        return Rows.CHANGES if is_log(node.unique_id) else Rows.OTHER

    def _is_fixed(self, node: Any) -> bool:
        if node.resource_type == "seed":
            return True
        return _is_users_model(node) and all(self._is_fixed(self._node(parent)) for parent in node.depends_on_nodes)

    def _may_write(self, node: Any) -> bool:
        hooks = [*getattr(node.config, "pre_hook", []), *getattr(node.config, "post_hook", [])]
        has_own_hook = any(not hook.sql.startswith("{{ whctl_") for hook in hooks)
        return has_own_hook or node.resource_type == "operation" or (node.is_refable and self._code.of(node).runs_sql)

    def _parse(self, sql: str) -> Parsed:
        return parse(sql, self._dialect)

    def _node(self, node_id: str) -> Any:
        return self.manifest.expect(node_id)

    def _node_of(self, table: exp.Table) -> Any:
        return self.node_at(table.catalog, table.db, table.name)


def _location(*parts: str | None) -> tuple[str, ...]:
    return tuple((part or "").lower() for part in parts)


def _is_landed(source: Any) -> bool:
    return "whctl" in source.config.meta or "whctl" in source.meta


def _is_users_model(node: Any) -> bool:
    return bool(node.resource_type == "model" and not star_of(node))


def _refusal(verb: str, log: Any) -> str:
    is_source = log.resource_type == "source"
    name = f"{log.source_name}.{log.name}" if is_source else log.name
    argument = f"source({log.source_name!r}, {log.name!r})" if is_source else repr(name)
    return (
        f"it {verb} the change log {name}, which also has a row for each state that was replaced or deleted. "
        f"Read {{{{ current_rows({argument}) }}}} for its live rows, or {{{{ all_changes({argument}) }}}} if every change is meant. "
        "To join logs and keep their history, use flatten() or header_lines()."
    )
