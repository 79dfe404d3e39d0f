"""Writes a proposal as the files of a dbt project."""

from typing import Any

import yaml

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.capturing import capture_of
from whctl.commands.init.modelling.proposal import Dimension, Fact, Joined, Proposal
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.commands.macro_calls import macro_call

DELETES = "Facts follow the source's deletes. To keep rows that the source purges, add keep_deleted=true to the fact."

Files = dict[str, str]


def dbt_files(proposal: Proposal, url: str) -> Files:
    inventory = proposal.inventory
    tables = [_declaration(proposal, table) for table in inventory.tables]
    config = _freshness() | _meta({"url": url})["config"]
    source = {"name": inventory.name, "database": "landing", "config": config, "tables": tables}
    files = {"models/staging/_sources.yml": _yaml({"sources": [source]})}
    for table in inventory.tables:
        files[f"models/staging/{proposal.staging(table)}.sql"] = (
            f"select * from {{{{ source({inventory.name!r}, {table.name!r}) }}}}\n"
        )
    snapshots, models = [], {}
    for table, dimension in proposal.dimensions.items():
        files |= _joining_model(proposal, dimension.log, "dim")
        snapshots.append(_snapshot(table, proposal.model_of(dimension.log, "dim"), _overwritten(dimension)))
        files[f"models/marts/{dimension.name}.sql"] = macro_call(
            "dimension", f"{table.name}_history", key=dimension.key, hierarchies=dimension.log.hierarchies
        )
        models[dimension.name] = f"One row per version of a row of {table.name}{_with_lookups(dimension.log)}."
    for bridge in proposal.bridges:
        member, audit = (
            proposal.dimensions[bridge.member.parent],
            [c.name for c in bridge.table.kept if c not in bridge.table.key],
        )
        snapshots.append(_snapshot(bridge.table, proposal.staging(bridge.table), audit))
        files[f"models/marts/{bridge.name}.sql"] = macro_call(
            "bridge",
            f"{bridge.table.name}_history",
            key=bridge.key,
            group=_names(bridge.group.columns),
            member={member.key: {"to": member.name, "on": _names(bridge.member.columns)}},
        )
        models[bridge.name] = (
            f"Shares each row of {bridge.group.parent.name} among its {bridge.member.parent.name}. Multiply measures by weight."
        )
    for table, fact in proposal.facts.items():
        files |= _joining_model(proposal, fact.log, "fct")
        files[f"models/marts/{fact.name}.sql"] = f"-- {DELETES}\n{_fact(proposal, fact)}"
        models[fact.name] = f"One row per row of {table.name}{_with_lookups(fact.log, 'the keys and dates of ')}."
    entries = [{"name": name, "description": text, "data_tests": ["star"]} for name, text in models.items()]
    files["models/marts/_models.yml"] = _yaml({"models": entries})
    return files | ({"snapshots/histories.yml": _yaml({"snapshots": snapshots})} if snapshots else {})


def _freshness() -> dict[str, Any]:
    """Returns freshness limits that suit a nightly refresh."""
    limits = {"warn_after": {"count": 26, "period": "hour"}, "error_after": {"count": 3, "period": "day"}}
    return {"freshness": limits, "loaded_at_query": "{{ last_checked(this) }}"}


def _declaration(proposal: Proposal, table: TableProfile) -> dict[str, Any]:
    capture, reason = capture_of(proposal, table)
    columns, linked = [], _linked_to_people(proposal)
    for column in table.kept:
        settings: dict[str, Any] = (
            {} if column.found_by == column.name else {"from": column.found_by}
        ) | column.spelling
        settings |= _privacy(column, linked)
        columns.append(
            {
                "name": column.name,
                "data_type": column.type.sql,
                **_meta(settings | ({"optional": True} if column.is_optional else {})),
            }
        )
    description = f"Captured so because {reason}."
    return {"name": table.name, "description": description, **_meta(table.settings | capture), "columns": columns}


def _linked_to_people(proposal: Proposal) -> dict[ColumnProfile, str]:
    """Returns each column that `whctl forget` may have to follow, with the table that it refers to.

    That is every reference on a way from one table with personal columns to another.
    """
    tables = proposal.inventory.tables
    references = [
        (table, each) for table in tables for each in table.references if len(each.columns) == len(each.parent.key) == 1
    ]
    personal = {table for table in tables if any(column.personal or column.secret for column in table.kept)}
    while ends := [
        (table, each)
        for table, each in references
        if any(
            end not in personal and sum(end in (other, link.parent) for other, link in references) == 1
            for end in (table, each.parent)
        )
    ]:
        references = [each for each in references if each not in ends]
    return {each.columns[0]: f"{proposal.inventory.name}.{each.parent.name}" for _, each in references if personal}


def _privacy(column: ColumnProfile, linked: dict[ColumnProfile, str]) -> dict[str, Any]:
    settings = {"personal": bool(column.personal), "mask": column.secret and "hash", "references": linked.get(column)}
    return {name: value for name, value in settings.items() if value}


def _joining_model(proposal: Proposal, log: Joined, kind: str) -> Files:
    if not log.lookups:
        return {}
    base, key = proposal.staging(log.table), _names(log.table.key) or ["_row_id"]
    if log.is_header:
        [header] = log.lookups
        options = {"header_key": header.get("key"), "columns": header["columns"], "rename": header.get("rename")}
        text = macro_call("header_lines", header=header["to"], lines=base, grain=key, on=header["on"], **options)
    else:
        text = macro_call("flatten", base, key=key, lookups=log.lookups)
    return {f"models/staging/{proposal.model_of(log, kind)}.sql": text}


def _snapshot(table: TableProfile, staging: str, type_1: list[str]) -> dict[str, Any]:
    config = {"strategy": "change_log", "unique_key": _names(table.key)} | (
        {"meta": {"whctl": {"type_1": type_1}}} if type_1 else {}
    )
    return {"name": f"{table.name}_history", "relation": f"ref({staging!r})", "config": config}


def _overwritten(dimension: Dimension) -> list[str]:
    linking = {name for names, _ in dimension.log.links for name in names} | set(_names(dimension.log.table.key))
    return [
        name for name, column in dimension.log.columns.items() if name not in linking and traits.is_overwritten(column)
    ]


def _fact(proposal: Proposal, fact: Fact) -> str:
    table = fact.log.table
    adds = {column.name: traits.additivity(column.name) for column in traits.measures(table)}
    return macro_call(
        "fact",
        proposal.model_of(fact.log, "fct"),
        grain=_names(table.key) or ["_row_id"],
        occurred_at=fact.occurred_at,
        dimensions=fact.roles,
        dates=fact.dates,
        measures={name: {"adds": way} if way else {} for name, way in adds.items()}
        if any(adds.values())
        else list(adds),
    )


def _with_lookups(log: Joined, what: str = "") -> str:
    tables = dict.fromkeys(lookup["to"].rpartition("__")[2].removeprefix("stg_fct_") for lookup in log.lookups)
    return f", with {what}{', '.join(tables)}" if tables else ""


def _names(columns: list[ColumnProfile]) -> list[str]:
    return [column.name for column in columns]


def _meta(settings: dict[str, Any]) -> dict[str, Any]:
    return {"config": {"meta": {"whctl": settings}}} if settings else {}


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # a list is indented under its key, as in dbt's own examples

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
