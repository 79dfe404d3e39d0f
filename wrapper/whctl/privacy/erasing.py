"""Erases from the landing all that the forgotten keys lead to, and keeps it so as the project and its data change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.tables import Table
from whctl.landing.erasures import note_erasure
from whctl.landing.landed_schema import note_rewritten
from whctl.privacy import updating
from whctl.privacy.archives import Archives, archives_of
from whctl.privacy.following import Follower
from whctl.privacy.forgotten import Forgotten
from whctl.privacy.pseudonyms import define_pseudonyms
from whctl.privacy.records import Redaction, redact_stored
from whctl.privacy.rewriting import rewrite
from whctl.privacy.rules import Rules, read_rules

REJECTS = "rejects"


def erase(
    forgotten: Forgotten,
    archives: Mapping[str, Archives],
    tables: Sequence[Table],
    *,
    if_doubtful: str = "true",
    in_any_case: str = "false",
) -> dict[str, Counter[str]]:
    """Returns how many cells changed in each column of each table, and how many `REJECTS`. Call it in a transaction.

    `Redaction` describes the two conditions.
    """
    declared, changed = {table.id: table for table in tables}, {}
    for table_id, own in archives.items():
        table, identifying = forgotten.rules.tables[table_id], forgotten.identifying(table_id)
        editor, counts = partial(forgotten.edit, table_id), Counter[str]()
        if identifying:
            _require_recognisable(forgotten, table_id, own)
            counts = rewrite(own, table, editor)
        columns = record_columns(declared[table_id]) if table_id in declared else own.schema.types
        digest = partial(salted, forgotten.salt)
        doubt = if_doubtful if identifying else in_any_case
        counts[REJECTS] = redact_stored(own, Redaction(columns, editor, digest, identifying, doubt, in_any_case))
        if +counts:
            changed[table_id] = +counts
    return changed


def record_columns(table: Table) -> dict[str, str]:
    return {column.name: column.type.sql for column in table.read_columns}


def salted(salt: str, text: str) -> str:
    return f"sha256('{salt}' || {text})"


def keep_forgotten(con: sql.Connection, tables: Sequence[Table], after_batch: int | None = None) -> set[str]:
    """Erases what new declarations show to be a forgotten person's, or what the batches after `after_batch` do.

    A row is erased as it is read if it is theirs, or refers to a row that is known to be. This finds the others, such as the
    lines of a new order. Returns the ids of the tables that must be read again, since an erased row is now someone else's.
    """
    if not (stored := read_rules(con)):
        return set()
    has_news = """select 1 from _whctl.batches where batch_id > $1 and rows_new + rows_changed + rows_deleted > 0
        union all select 1 from _whctl.fills where batch_id > $1 limit 1"""
    if after_batch is not None and not sql.value(con, has_news, after_batch):
        return set()
    with sql.dropping_temp_tables(con), sql.transaction(con):
        rules = updated(con, stored, tables)
        if rules == stored and after_batch is None:
            return set()
        if rules != stored:
            define_pseudonyms(con)
            updating.store(con, rules)
        forgotten, archives = Forgotten(con, rules), archives_of(con, tables)
        has_filled = sql.value(con, "select 1 from _whctl.fills where batch_id > ? limit 1", after_batch or 0)
        follower, since = Follower(forgotten, archives), 0 if has_filled else after_batch or 0
        added, released = follower.follow(since), follower.release(since)
        for own in (archives[table_id] for table_id in released):
            note_rewritten(con, own.table_id, replace(own.schema, must_read_again=True))
        if (added or rules != stored) and erase(forgotten, archives, tables, if_doubtful="false"):
            note_erasure(con, "rows of forgotten people")
        return released


def updated(con: sql.Connection, stored: Rules, tables: Sequence[Table]) -> Rules:
    rules = updating.as_declared(con, stored, tables)
    updating.complete(con, rules, tables)
    return rules


def _require_recognisable(forgotten: Forgotten, table_id: str, archives: Archives) -> None:
    table = forgotten.rules.tables[table_id]
    for kept in archives.rows(table):
        if table.erased and forgotten.edit(table_id, kept.cells).where == "false":
            raise ConfigError(
                f"{table.label}: {kept.what} has none of the columns {', '.join(forgotten.identifying(table_id))}, so a "
                f"person's rows cannot be found in it. `whctl purge {table.label}` deletes what is no longer declared."
            )
