"""Writes a proposal as the files of a dbt project."""

from dataclasses import dataclass
from typing import Any

import yaml

from whctl.commands.init.modelling import traits
from whctl.commands.init.modelling.capturing import capture_of
from whctl.commands.init.modelling.parts import Part
from whctl.commands.init.modelling.proposal import Dimension, Fact, Joined, Proposal
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.commands.macro_calls import macro_call
from whctl.common import sql
from whctl.landing.log import CHANGE_COLUMNS

DELETES = "Facts follow the source's deletes. To keep rows that the source purges, add keep_deleted=true to the fact."

Files = dict[str, str]


@dataclass(frozen=True)
class Layout:
    models: str = "models"
    snapshots: str = "snapshots"
    suffix: str = ""
    """For the names of the YAML files."""


def dbt_files(
    proposal: Proposal, source: str | dict[str, Any], layout: Layout | None = None, calendar: str | None = None
) -> Files:
    """Returns the files for all that the project lacks. `source` is its URL or, if it is declared, its settings.

    `calendar` is the SQL of `dim_date`, if that is needed too.
    """
    inventory, there, layout = proposal.inventory, proposal.existing, layout or Layout()
    staging, marts, snapshots, described = _staging(proposal), Files(), [], {}
    if calendar:
        marts["dim_date"], described["dim_date"] = calendar, "One row per day."
    for table, dimension in proposal.dimensions.items():
        if not dimension.is_there:
            staging |= _joining_model(proposal, dimension.log, "dim")
            snapshots.append(
                _snapshot(proposal, table, proposal.model_of(dimension.log, "dim"), _overwritten(dimension))
            )
            options: dict[str, Any] = {
                "key": dimension.key,
                "outriggers": dimension.outriggers,
                "hierarchies": dimension.log.hierarchies,
            }
            marts[dimension.name] = macro_call("dimension", snapshots[-1]["name"], **options)
            described[dimension.name] = f"One row per version of a row of {table.name}{_with_lookups(dimension.log)}."
    for bridge in (bridge for bridge in proposal.bridges if bridge.table not in there.models):
        member, audit = (
            proposal.dimensions[bridge.member.parent],
            [c.name for c in bridge.table.kept if c not in bridge.table.key],
        )
        snapshots.append(_snapshot(proposal, bridge.table, proposal.staging(bridge.table), audit))
        role = {member.key: {"to": member.name, "on": _names(bridge.member.columns)}}
        owner, group = bridge.group.parent, _names(bridge.group.columns)
        options = {"key": bridge.key, "group": group, "member": role, "latest": owner in proposal.facts}
        if not owner.is_elsewhere:
            options |= {"owner": proposal.landed(owner), "owner_key": _names(owner.key) != group and _names(owner.key)}
        marts[bridge.name] = macro_call("bridge", snapshots[-1]["name"], **options)
        described[bridge.name] = (
            f"Shares each row of {bridge.group.parent.name} among its {bridge.member.parent.name}. Multiply measures by weight."
        )
    for table, fact in proposal.facts.items():
        staging |= _joining_model(proposal, fact.log, "fct")
        if table not in there.models:
            marts[fact.name] = f"-- {DELETES}\n{_fact(proposal, fact)}"
            described[fact.name] = (
                f"One row per row of {table.name}{_with_lookups(fact.log, 'the keys and dates of ')}."
            )
    files = {
        f"{layout.models}/staging/{name}.sql": text for name, text in staging.items() if name.lower() not in there.names
    }
    files |= {f"{layout.models}/marts/{name}.sql": text for name, text in marts.items()}
    settings = (
        {"database": "landing", "config": _freshness() | _meta({"url": source})["config"]}
        if isinstance(source, str)
        else source
    )
    tables = [_declaration(proposal, table) for table in inventory.tables if table not in there.declared]
    entries = [{"name": name, "description": text, "data_tests": ["star"]} for name, text in described.items()]
    for path, key, content in (
        (
            f"{layout.models}/staging/_sources",
            "sources",
            tables and [{"name": inventory.name, **settings, "tables": tables}],
        ),
        (f"{layout.models}/marts/_models", "models", entries),
        (f"{layout.snapshots}/histories", "snapshots", snapshots),
    ):
        files |= {f"{path}{layout.suffix}.yml": _yaml({key: content})} if content else {}
    return files


def _staging(proposal: Proposal) -> Files:
    """Returns the SQL of the staging models that each read one table, by their names."""
    source, models = proposal.inventory.name, Files()
    for table in proposal.inventory.tables:
        models[proposal.landed(table)] = (
            f"{_select_list(proposal, table)}from {{{{ source({source!r}, {table.name!r}) }}}}\n"
        )
        lookups = []
        for unique in table.unique_references:
            parent, by = unique.parent, _names(unique.parent_columns)
            name = f"stg_{source}__{parent.name}_by_{'_'.join(by)}"
            models[name] = macro_call("rekeyed", proposal.landed(parent), key=by, source_key=_names(parent.key))
            renamed = dict(zip(_names(parent.key), _names(unique.looked_up), strict=True))
            lookups.append(
                {"to": name, "on": _names(unique.columns), "key": by, "columns": list(renamed), "rename": renamed}
            )
        if lookups:
            key = _names(table.key) or ["_row_id"]
            models[proposal.staging(table)] = macro_call("flatten", proposal.landed(table), key=key, lookups=lookups)
        if (part := proposal.parts.get(table)) and part.kind != "columns":
            models[proposal.by_member(part)] = _by_member(part, proposal.staging(table))
    return models


def _select_list(proposal: Proposal, table: TableProfile) -> str:
    computed = proposal.computed
    if not computed.keys() & set(table.kept):
        return "select * "
    own = (column for column in table.kept if not column.is_looked_up)
    columns = [(f"{computed[each]} as " if each in computed else "") + sql.name(each.name) for each in own]
    return "select\n    " + ",\n    ".join([*columns, *["_row_id"] * (not table.key), *CHANGE_COLUMNS]) + "\n"


def _by_member(part: Part, staging: str) -> str:
    key, row_key = _names(part.reference.columns), _names(part.table.key)
    if not (periods := part.periods):
        return macro_call("rekeyed", staging, key=key, source_key=row_key)
    options = {
        "effective_at": periods.starts.name,
        "last_day" if periods.ends_on_last_day else "ends_at": periods.ends and periods.ends.name,
        "row_key": periods.starts not in part.table.key and row_key,
    }
    return macro_call("status_history", staging, key=key, **options)


def _freshness() -> dict[str, Any]:
    """Returns freshness limits that suit a nightly refresh."""
    limits = {"warn_after": {"count": 26, "period": "hour"}, "error_after": {"count": 3, "period": "day"}}
    return {"freshness": limits, "loaded_at_query": "{{ last_checked(this) }}"}


def _declaration(proposal: Proposal, table: TableProfile) -> dict[str, Any]:
    capture, reason = capture_of(proposal, table)
    columns, linked = [], _linked_to_people(proposal)
    for column in (column for column in table.kept if not column.is_looked_up):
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
    tables = {*proposal.inventory.tables, *proposal.existing.declared}
    references = [
        (table, each)
        for table in tables
        for each in table.references
        if len(each.columns) == len(each.parent.key) == 1 and each.parent in tables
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
    return {proposal.model_of(log, kind): text}


def _snapshot(proposal: Proposal, table: TableProfile, staging: str, type_1: list[str]) -> dict[str, Any]:
    config = {"strategy": "change_log", "unique_key": _names(table.key)} | (
        {"meta": {"whctl": {"type_1": type_1}}} if type_1 else {}
    )
    return {"name": proposal.name("", table, "_history"), "relation": f"ref({staging!r})", "config": config}


def _overwritten(dimension: Dimension) -> list[str]:
    linking = {name for names, _ in dimension.log.links for name in names} | set(_names(dimension.log.table.key))
    return [name for name in dimension.log.columns if name in dimension.log.overwritten and name not in linking]


def _fact(proposal: Proposal, fact: Fact) -> str:
    table = fact.log.table
    adds = {column.name: proposal.additivity[column.name] for column in traits.measures(table)}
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
    tables = dict.fromkeys(table.name for table in log.joined)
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
