"""What each model should hold, worked out in plain SQL of audit's own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from whctl import sql
from whctl.build.record import Node
from whctl.landing.log import CHANGE_COLUMNS
from whctl.published.engine import Engine
from whctl.published.graph import Graph, kind, names, relation
from whctl.published.queries import NUMBERING, active, among, grouped_fact, holds, last_of, live, where


@dataclass(frozen=True)
class Expectation:
    """Two relations that must have the same rows, in the columns that `wanted` has."""

    stored: str
    wanted: str
    key: Sequence[str]
    against: str


def expectations(engine: Engine, graph: Graph, node: Node) -> Iterator[Expectation]:
    """A model's own SQL, run anew over all its input, covers the rest: surrogate keys, formulas and summaries."""
    star, anew, stored = node.star, f"(\n{node.query}\n)", relation(node)
    afresh = "what its SQL gives now"
    match kind(node):
        case "history":
            types = graph.progress[node.id]["types"]
            yield Expectation(
                stored,
                _versions(engine, _with_deleted_members(engine, graph, anew, types), types),
                types["key"],
                "its change log",
            )
        case "log" if "steps" in star:
            yield from _cleansed(engine, graph, node)
        case "log":
            own, key = _own_columns(engine, stored), names(graph.key(node))
            numbered = f"(select *, 0 as _batch_id, 0 as _seq from {anew} as anew)"
            now = [_only(own, live(log, [*own, *CHANGE_COLUMNS], key)) for log in (stored, numbered)]
            yield Expectation(now[0], now[1], graph.key(node), afresh)
        case "fact":
            if is_plain_fact(graph, node):
                own = _own_columns(engine, relation(graph.by_name[star["staging"]]))
                wanted = where(fact_candidates(engine, graph, node), holds(star["where"]))
                yield Expectation(active(node), _only(own, wanted), star["grain"], star["staging"])
            yield Expectation(stored, anew, star["grain"], afresh)
        case "aggregate":
            keys = [level["key"] for level in star["parts"]["levels"]]
            yield Expectation(stored, _summary(graph, star["parts"]), keys, star["fact"])
        case "dimension" | "junk" | "mini" | "derived" | "bridge" | "calendar":
            yield Expectation(stored, anew, [star["key"]], afresh)


def is_plain_fact(graph: Graph, fact: Node) -> bool:
    """Whether it is its staging model's rows, with no SQL of the user's around the macro."""
    return bool(fact.star.get("staging") and graph.progress[fact.id]["is_bare"])


def is_log(engine: Engine, node: Node) -> bool:
    return engine.columns(relation(node)).keys() >= CHANGE_COLUMNS.keys()


def generated_part(node: Node) -> str:
    """The query of a model's macro, without the user's SQL around it."""
    found = re.search(r"(?s)-- whctl: begin.*-- whctl: end", node.query or "")
    return f"(\n{found[0] if found else node.query}\n)"


def fact_candidates(engine: Engine, graph: Graph, fact: Node) -> str:
    """The state of each grain that belongs in the fact, unless `where` leaves it out."""
    staging, grain = relation(graph.by_name[fact.star["staging"]]), names(fact.star["grain"])
    if not is_log(engine, graph.by_name[fact.star["staging"]]):
        return active(graph.by_name[fact.star["staging"]])
    columns = names(engine.columns(staging))
    if fact.star["keep_deleted"]:
        staging = where(last_of(staging, columns, [*grain, "_changed_at"]), "_op = 'upsert'")
    return live(staging, columns, grain)


def quarantined(node: Node) -> str:
    return f"""(
        select member, changed_at, seq, "rule" from _whctl.broken_rules where node = {sql.text(node.id)} and "action" <> 'warn')"""


def _cleansed(engine: Engine, graph: Graph, node: Node) -> Iterator[Expectation]:
    """Each change that ever held is either in the cleansed log or on record as quarantined."""
    source, key = graph.by_name[graph.inputs(node)[0]["model"]], names(graph.key(node))
    place = [*key, "_op", "_changed_at", *NUMBERING]
    held = last_of(relation(source), place, [*key, "_changed_at"])
    is_kept_out = among(quarantined(node), ["_member", "_changed_at", "_seq"], ["member", "changed_at", "seq"])
    passed = where(f"(select *, {engine.key_text(key)} as _member from {held} as held)", f"not {is_kept_out}")
    stored, anew = (where(log, among(held, place)) for log in (relation(node), f"(\n{node.query}\n)"))
    yield Expectation(stored, _only(place, passed), graph.key(node), f"{source.name}, less what is quarantined")
    yield Expectation(
        where(relation(node), f"not {among(relation(source), place)}"),
        _only(place, where(held, "false")),
        graph.key(node),
        source.name,
    )
    yield Expectation(stored, anew, graph.key(node), "what its SQL gives now")


def _with_deleted_members(engine: Engine, graph: Graph, log: str, types: dict[str, Any]) -> str:
    """A row that was marked as deleted when its source first showed it was a member from 1900 until then."""
    columns = _own_columns(engine, log)

    def alone_and_first(rows: str, key: Sequence[str]) -> str:
        earlier = f"count(*) over (partition by {sql.listed(key)} order by _changed_at)"
        return where(f"(select *, {earlier} as _so_far from {rows} as source)", "_so_far = 1")

    sources = [graph.by_id[source] for source in types.get("soft_deleting", [])]
    is_first = " or ".join(
        among(alone_and_first(relation(each), names(graph.key(each))), NUMBERING) for each in sources
    )
    start = "timestamp '1900-01-01 00:00:00'"
    deleted = where(
        alone_and_first(log, names(types["key"])), f"_op = 'delete' and _changed_at > {start} and ({is_first})"
    )
    rows = f"select {sql.listed([*columns, *CHANGE_COLUMNS])} from {log} as source"
    return (
        f"({rows} union all select {sql.listed(columns)}, 'upsert', {start}, _batch_id, _seq from {deleted} as source)"
        if sources
        else log
    )


def _versions(engine: Engine, log: str, types: dict[str, Any]) -> str:
    """A version starts at each upsert that is not like the change before it, and lasts until the next unlike change."""
    key, member = names(types["key"]), sql.listed(names(types["key"] + types["generation"]))
    in_time = f"over (partition by {member} order by _changed_at"
    whole = f"{in_time} rows between unbounded preceding and unbounded following)"
    held = last_of(log, names(engine.columns(log)), [*key, "_changed_at"])
    changes = f"""(
        select {sql.listed(names(types["columns"]))}, _changed_at, _op = 'upsert' and {holds(types["where"])} as _is_live
        from {held} as source)"""
    if types["generation"]:
        by_key = f"over (partition by {sql.listed(key)} order by _changed_at)"
        changes = f"""(
            select *, sum(case when _is_live and not _was_live then 1 else 0 end) {by_key} as generation
            from (select *, coalesce(lag(_is_live) {by_key}, false) as _was_live from {changes} as changes) as marked)"""
    unlike = " or ".join(
        f"{name} is distinct from lag({name}) {in_time})" for name in ["_is_live", *names(types["type_2"])]
    )
    overwritten = {name: f"last_value({name}) {whole}" for name in names(types["type_1"] + types["type_3"])}
    for name in names(types["type_0"]):
        overwritten[name] = f"first_value({name}) over (partition by {member} order by {name} is null, _changed_at)"
    steps = [""]
    for number, column in enumerate(types["type_3"]):
        before, name = f"lag({sql.name(column)}) {in_time})", sql.name(column)
        steps.append(f"""
            {before} as _before_{number},
            case when row_number() {in_time}) > 1 and {name} is distinct from {before} then _changed_at end as _step_{number}""")
        last_step = f"over (partition by {member} order by _step_{number} desc nulls last, _changed_at)"
        overwritten[sql.name(f"previous_{column}")] = f"first_value(_before_{number}) {last_step}"
        overwritten[sql.name(f"{column}_changed_at")] = f"first_value(_step_{number}) {last_step}"
    versioned = names(types["key"] + types["generation"] + types["type_2"] + types["carried"])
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


def _summary(graph: Graph, parts: dict[str, Any]) -> str:
    groups = {f"_level_{number}": sql.name(level["key"]) for number, level in enumerate(parts["levels"])}
    values = [f"{group} as {name}" for group, name in groups.items()] + ["count(*) as row_count"]
    for measure in parts["measures"]:
        values += [f"{how}(\n{measure['expression']}\n) as {sql.name(name)}" for how, name in measure["stored"].items()]
    return f"(select {sql.listed(values)} from {grouped_fact(graph, parts)} as facts group by {sql.listed(groups)})"


def _own_columns(engine: Engine, log: str) -> list[str]:
    return names(name for name in engine.columns(log) if name not in CHANGE_COLUMNS)


def _only(columns: Sequence[str], rows: str) -> str:
    return f"(select {sql.listed(columns)} from {rows} as source)"
