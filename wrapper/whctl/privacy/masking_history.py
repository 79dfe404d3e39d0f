"""Keeps a table's landed values in step with `mask: hash`."""

from functools import partial

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.tables import Table
from whctl.landing.archive import Archive
from whctl.landing.erasures import note_erasure
from whctl.landing.landed_schema import LandedSchema, cannot_continue, note_rewritten
from whctl.privacy.archives import Archives
from whctl.privacy.erasing import record_columns
from whctl.privacy.forgotten import Forgotten
from whctl.privacy.masking import KEY_VARIABLE, define_hash, keyed_hash, masking_history
from whctl.privacy.records import Redaction, redact_stored
from whctl.privacy.rewriting import rewrite
from whctl.privacy.rules import TableRules, read_rules


def require_same_masks(con: sql.Connection, table: Table, landed: LandedSchema | None) -> None:
    """Refuses a declaration or a key under which new values would not equal the landed ones. Call it before anything changes."""
    check = define_hash(con, table.label) if table.masked else None
    if not landed:
        return
    there = TableRules.declared(table).find_columns(landed.masked)
    for column in table.columns:
        if column.name in there and not column.mask:
            raise cannot_continue(table, f"`mask: hash` on {column.name}")
    if check and landed.hash_check not in ("", check):
        raise ConfigError(
            f"{table.label} was landed with another {KEY_VARIABLE}, so its new hashes would match none of the old. Put the "
            f"key back, or start a new history from what the source has now, with --restart {table.label}."
        )


def mask_history(con: sql.Connection, table: Table, schema: LandedSchema, archive: Archive) -> None:
    """Hashes the values of newly masked columns, wherever the landing has them."""
    require_same_masks(con, table, schema)  # a renamed table is recognised only now
    if not (new := [column.name for column in table.masked if column.name.lower() not in schema.masked]):
        return
    archives, rules = Archives(con, table.id, schema), TableRules.declared(table)
    is_new_history = not sql.value(con, "select count(*) from _whctl.batches where table_id = ?", table.id)
    if not (
        is_new_history
        or archive.can_erase
        or set(new) <= {name for name, after in schema.unfilled.items() if not after}
    ):
        raise cannot_continue(table, f"{new[0]} in clear", "Iceberg would keep its values in earlier snapshots. ")
    if not is_new_history:
        _require_nobody_known_by(con, table, [name for name in new if name not in schema.unfilled])
    editor = partial(masking_history, new, may_be_hashes=is_new_history)
    has_values = " or ".join(f"{sql.name(name)} is not null" for name in new)
    with sql.dropping_temp_tables(con), sql.transaction(con):
        is_changed = False
        if (
            is_new_history
            or sql.value(con, f"select 1 from {archives.log} where {has_values} limit 1")
            or archives.undone()
        ):
            keys = archives.count_keys()
            _retype_archives(archives, rules, new)
            is_changed = bool(rewrite(archives, rules, editor))
            if archives.count_keys() != keys:
                raise cannot_continue(
                    table, "keys that differ only in case, blanks or hyphens", "Their hashes would be equal. "
                )
        for dropped, name in archives.dropped_columns().items():
            if name in map(str.lower, new):
                con.execute(f"drop table {dropped}")
                is_changed = True
        if (
            redact_stored(archives, Redaction(record_columns(table), editor, keyed_hash, hides_misplaced=True))
            or is_changed
        ):
            note_erasure(con, f"mask: hash on {table.label}", table.id, new)
            con.execute("update _whctl.loads set cause = '(withheld)' where contains(lower(cause), ?)", [table.id])
        schema.masked = [*schema.masked, *map(str.lower, new)]
        schema.hash_check = define_hash(con, table.label)
        note_rewritten(con, table.id, schema)


def _retype_archives(archives: Archives, rules: TableRules, names: list[str]) -> None:
    """A column that was a number until it was masked is still one in the archive tables."""
    for kept in archives.rows(rules):
        for cell in (kept.cells[name] for name in names if name in kept.cells):
            if sql.value(archives.con, f"select typeof({cell}) from {kept.relation} as edited limit 1") not in (
                None,
                "VARCHAR",
            ):
                archives.con.execute(f"""
                    create or replace table {kept.relation} as
                    select * replace (cast({cell} as varchar) as {cell.removeprefix("edited.")}) from {kept.relation} as edited""")


def _require_nobody_known_by(con: sql.Connection, table: Table, names: list[str]) -> None:
    """A pseudonym is made from the landed value, so one that was made from a clear value would no longer be recognised."""
    rules = read_rules(con)
    identifying = Forgotten(con, rules).identifying(table.id) if rules and table.id in rules.tables else []
    for name in names:
        if name in identifying:
            raise ConfigError(
                f"{table.label}.{name} cannot be masked now, since forgotten people are recognised by it. Take `mask: hash` off."
            )
