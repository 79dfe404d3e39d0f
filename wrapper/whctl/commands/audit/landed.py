"""Audits a change log against its seals, and against what was published from it."""

import re

from whctl.commands.audit.accounts import Account, Figures, Problem, figures_of, measures_in
from whctl.commands.audit.differences import in_words
from whctl.commands.audit.reconciliation import is_number
from whctl.commands.log_queries import live, names
from whctl.common import sql
from whctl.common.progress import counted
from whctl.engines.base import Mismatch
from whctl.engines.published import Published
from whctl.landing import seals
from whctl.landing.landed_schema import LandedSchema

_IDENTIFIER = re.compile(r"(?:(?:^|[\W_])(?i:id|key|code|number|no|seq|sequence)|[a-z](?:Id|ID))$")


def measures_of(schema: LandedSchema) -> list[str]:
    """Returns the numeric columns that are worth adding up: those that are not keys, nor named like one."""
    numbers = [name for name, kind in schema.types.items() if is_number(kind.lower())]
    return [name for name in numbers if name not in schema.key and not _IDENTIFIER.search(name)]


def report_mismatches(con: sql.Connection, table_id: str, mismatches: list[Mismatch], account: Account) -> None:
    """Adds a problem for each way in which the log is not as it landed, and a note for each edit that was accepted."""
    for mismatch in mismatches:
        keys = [in_words(row, row.values()) + (": is gone" if mismatch.are_gone else "") for row in mismatch.rows]
        account.problems.append(Problem("landing", mismatch.what, mismatch.way_out, len(keys), keys))
    for batch_id, at in seals.accepted_edits(con, table_id):
        account.note(f"batch {batch_id} was edited, and that was accepted at {at:%F %T} UTC")
    if seals.are_outdated(con):
        account.note("only its counts were checked against its seals, which another DuckDB made; a refresh renews them")


def live_rows(published: Published, table_id: str, log: str) -> str:
    key = names(published.graph.landed_keys[table_id] or "_row_id")
    return live(log, names(published.runner.columns(log)), key)


def account_for_publishing(published: Published, table_id: str, account: Account) -> None:
    schema, whole = published.schemas[table_id], published.whole_log(table_id)

    def figures(log: str) -> Figures:
        return figures_of(
            published.runner, live_rows(published, table_id, log), measures_in(schema.types, measures_of(schema))
        )

    found = account.stage_totals["landing"] = figures(whole)
    account.reach("landing", "live rows", found, f"`whctl refresh --full {account.name}` reads the source anew.")
    [(changes,)] = published.runner.rows(
        f"select count(*) from {whole} as log where _batch_id > {published.last_batch_id}"
    )
    if changes and not account.problems:
        was = figures(sql.name("landing", *schema.place))
        account.explain(f"{counted(changes, 'change')} landed, and not yet published", was - found, always=True)
        account.reach("landing", "live rows, as published", was, "")
