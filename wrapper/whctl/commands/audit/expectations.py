"""Works out what each model should hold, in plain SQL that is independent of the kit's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whctl.catalog.graph import Graph
from whctl.catalog.nodes import Aggregate, Cleansed, Fact, History, HistoryTypes, Keyed, Log, Node
from whctl.commands.log_queries import NUMBERING, active, among, grouped_fact, holds, last_of, live, names, where
from whctl.common import sql
from whctl.engines.sql_runner import SqlRunner
from whctl.landing.log import CHANGE_COLUMNS


@dataclass(frozen=True)
class Expectation:
    """Two relations that must have the same rows, in the columns that `wanted` has."""

    stored: str
    wanted: str
    key: Sequence[str]
    against: str


def expectations(runner: SqlRunner, graph: Graph, node: Node) -> Iterator[Expectation]:
    """Yields what the node must agree with.

    Its own SQL, run anew over all its input, covers what audit does not work out itself: surrogate keys, formulas and summaries.
    """
    anew, stored, afresh = f"(\n{node.query}\n)", node.sql, "what its SQL gives now"
    match node:
        case History(resolved=types):
            versions = _versions(runner, _with_deleted_members(runner, graph, anew, types), types)
            yield Expectation(stored, versions, types.key, "its change log")
        case Cleansed():
            yield from _cleansed(runner, graph, node)
        case Log():
            own, key = _own_columns(runner, stored), names(graph.key(node))
            numbered = f"(select *, 0 as _batch_id, 0 as _seq from {anew} as anew)"
            now = [_only(own, live(log, [*own, *CHANGE_COLUMNS], key)) for log in (stored, numbered)]
            yield Expectation(now[0], now[1], graph.key(node), afresh)
        case Fact():
            if node.staging and node.is_bare:
                staging = graph.by_name[node.staging]
                wanted = where(fact_candidates(runner, node, staging), holds(node.where))
                yield Expectation(
                    active(node), _only(_own_columns(runner, staging.sql), wanted), node.grain, node.staging
                )
            yield Expectation(stored, anew, node.grain, afresh)
        case Aggregate():
            yield Expectation(stored, _summary(graph, node), [level.key for level in node.parts.levels], node.fact)
        case Keyed():
            yield Expectation(stored, anew, [node.key], afresh)


def is_log(runner: SqlRunner, node: Node) -> bool:
    return runner.columns(node.sql).keys() >= CHANGE_COLUMNS.keys()


def fact_candidates(runner: SqlRunner, fact: Fact, staging: Node) -> str:
    """Returns a relation of the latest state of each grain that belongs in the fact, before `where` is applied."""
    if not is_log(runner, staging):
        return active(staging)
    rows, grain, columns = staging.sql, names(fact.grain), names(runner.columns(staging.sql))
    if fact.keep_deleted:
        rows = where(last_of(rows, columns, [*grain, "_changed_at"]), "_op = 'upsert'")
    return live(rows, columns, grain)


def quarantined(node: Node) -> str:
    return f"""(
        select member, changed_at, seq, "rule" from _whctl.broken_rules where node = {sql.text(node.id)} and "action" <> 'warn')"""


def _cleansed(runner: SqlRunner, graph: Graph, node: Cleansed) -> Iterator[Expectation]:
    """Expects each change that ever took effect to be either in the cleansed log or recorded as quarantined."""
    source, key = graph.by_name[graph.inputs(node)[0].model], names(graph.key(node))
    identity = [*key, "_op", "_changed_at", *NUMBERING]
    held = last_of(source.sql, identity, [*key, "_changed_at"])
    is_kept_out = among(quarantined(node), ["_member", "_changed_at", "_seq"], ["member", "changed_at", "seq"])
    passed = where(f"(select *, {runner.key_text(key)} as _member from {held} as held)", f"not {is_kept_out}")
    stored, anew = (where(log, among(held, identity)) for log in (node.sql, f"(\n{node.query}\n)"))
    yield Expectation(stored, _only(identity, passed), graph.key(node), f"{source.name}, less what is quarantined")
    yield Expectation(
        where(node.sql, f"not {among(source.sql, identity)}"),
        _only(identity, where(held, "false")),
        graph.key(node),
        source.name,
    )
    yield Expectation(stored, anew, graph.key(node), "what its SQL gives now")


def _with_deleted_members(runner: SqlRunner, graph: Graph, log: str, types: HistoryTypes) -> str:
    """Adds an upsert in 1900 for each key that was already soft-deleted when its source first showed it.

    Such a key counts as a member from 1900 until then.
    """
    columns = _own_columns(runner, log)

    def alone_and_first(rows: str, key: Sequence[str]) -> str:
        earlier = f"count(*) over (partition by {sql.listed(key)} order by _changed_at)"
        return where(f"(select *, {earlier} as _so_far from {rows} as source)", "_so_far = 1")

    sources = [graph.by_id[source] for source in types.soft_deleting]
    is_first = " or ".join(among(alone_and_first(each.sql, names(graph.key(each))), NUMBERING) for each in sources)
    start = "timestamp '1900-01-01 00:00:00'"
    deleted = where(
        alone_and_first(log, names(types.key)), f"_op = 'delete' and _changed_at > {start} and ({is_first})"
    )
    rows = f"select {sql.listed([*columns, *CHANGE_COLUMNS])} from {log} as source"
    return (
        f"({rows} union all select {sql.listed(columns)}, 'upsert', {start}, _batch_id, _seq from {deleted} as source)"
        if sources
        else log
    )


def _versions(runner: SqlRunner, log: str, types: HistoryTypes) -> str:
    """Returns a relation of the versions that a change log should give.

    A version starts at each upsert that differs from the change before it, and lasts until the next change that
    differs.
    """
    key, member = names(types.key), sql.listed(names(types.key + types.generation))
    in_time = f"over (partition by {member} order by _changed_at"
    whole = f"{in_time} rows between unbounded preceding and unbounded following)"
    held = last_of(log, names(runner.columns(log)), [*key, "_changed_at"])
    changes = f"""(
        select {sql.listed(names(types.columns))}, _changed_at, _op = 'upsert' and {holds(types.where)} as _is_live
        from {held} as source)"""
    if types.generation:
        by_key = f"over (partition by {sql.listed(key)} order by _changed_at)"
        changes = f"""(
            select *, sum(case when _is_live and not _was_live then 1 else 0 end) {by_key} as generation
            from (select *, coalesce(lag(_is_live) {by_key}, false) as _was_live from {changes} as changes) as marked)"""
    unlike = " or ".join(
        f"{name} is distinct from lag({name}) {in_time})" for name in ["_is_live", *names(types.type_2)]
    )
    overwritten = {name: f"last_value({name}) {whole}" for name in names(types.type_1 + types.type_3)}
    for name in names(types.type_0):
        overwritten[name] = f"first_value({name}) over (partition by {member} order by {name} is null, _changed_at)"
    steps = [""]
    for number, column in enumerate(types.type_3):
        before, name = f"lag({sql.name(column)}) {in_time})", sql.name(column)
        steps.append(f"""
            {before} as _before_{number},
            case when row_number() {in_time}) > 1 and {name} is distinct from {before} then _changed_at end as _step_{number}""")
        last_step = f"over (partition by {member} order by _step_{number} desc nulls last, _changed_at)"
        overwritten[sql.name(f"previous_{column}")] = f"first_value(_before_{number}) {last_step}"
        overwritten[sql.name(f"{column}_changed_at")] = f"first_value(_step_{number}) {last_step}"
    versioned = names(types.key + types.generation + types.type_2 + types.carried)
    return f"""(
        select {sql.listed(versioned, "versions")}{"".join(f", states.{name}" for name in overwritten)},
            versions._changed_at as dbt_valid_from, versions._ends_at as dbt_valid_to
        from (
            select *, lead(_changed_at) {in_time}) as _ends_at
            from (select *, {unlike} as _is_unlike from {changes} as changes) as marked where _is_unlike
        ) as versions
        inner join (
            select {member}, _changed_at{"".join(f", {value} as {name}" for name, value in overwritten.items())}
            from (select *{",".join(steps)} from {changes} as changes where _is_live) as stepped
        ) as states on {sql.same([*key, "_changed_at"], "states", "versions")})"""


def _summary(graph: Graph, aggregate: Aggregate) -> str:
    groups = {f"_level_{number}": sql.name(level.key) for number, level in enumerate(aggregate.parts.levels)}
    values = [f"{group} as {name}" for group, name in groups.items()] + ["count(*) as row_count"]
    for measure in aggregate.parts.measures:
        values += [f"{how}(\n{measure.expression}\n) as {sql.name(name)}" for how, name in measure.stored.items()]
    return f"(select {sql.listed(values)} from {grouped_fact(graph, aggregate)} as facts group by {sql.listed(groups)})"


def _own_columns(runner: SqlRunner, log: str) -> list[str]:
    return names(name for name in runner.columns(log) if name not in CHANGE_COLUMNS)


def _only(columns: Sequence[str], rows: str) -> str:
    return f"(select {sql.listed(columns)} from {rows} as source)"
