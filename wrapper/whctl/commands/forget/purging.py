"""`whctl purge`: deletes the columns, tables and histories that are kept although they are no longer declared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from whctl.commands.forget.rewriting import rewriting
from whctl.commands.forget.run import Showing
from whctl.commands.mirror import update_mirror
from whctl.commands.refresh import adding_to_failure, require_extracted_as_declared
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.config.names import suggestion
from whctl.config.project import Project
from whctl.config.tables import Table
from whctl.landing.erasures import note_erasure
from whctl.landing.loads import Load
from whctl.privacy.archives import archives_of
from whctl.privacy.purging import purge_column, purge_history, purge_table, undeclared_columns
from whctl.privacy.rules import TableRules


@dataclass(frozen=True)
class Leftover:
    name: str
    what: str
    purge: Callable[[], object]


def purge(
    project: Project,
    tables: Sequence[Table],
    names: Sequence[str],
    confirm: Callable[[list[Leftover]], None],
    showing: Showing,
) -> list[Leftover]:
    """Purges what the names stand for, or everything. Returns what that was. `confirm` raises to refuse."""
    with ExitStack() as held:
        with adding_to_failure("Nothing was purged."):
            with showing() as progress:
                files = held.enter_context(rewriting(project, "purge", progress))
            load = Load(files.sandbox, "purge")
            has_pending_changes = files.has_pending_changes(tables)
            with load.landing() as con:
                require_extracted_as_declared(con, tables)
                if files.sandbox.warehouse.exists():
                    con.execute(f"attach {sql.text(str(files.sandbox.warehouse))} as built")
                if not (chosen := _chosen([*_in_landing(con, tables), *_in_warehouse(con)], names)):
                    return []
                confirm(chosen)
                for leftover in chosen:
                    leftover.purge()
                con.execute("update _whctl.loads set cause = '(withheld)' where cause is not null")
                note_erasure(con, "whctl purge")
            with showing() as progress:
                files.publish(tables, progress, as_a_refresh=has_pending_changes)
            load.end("published")
            with load.landing():
                pass
        files.commit()
        with showing() as progress:
            update_mirror(project, progress)
    return chosen


def _in_landing(con: sql.Connection, tables: Sequence[Table]) -> Iterator[Leftover]:
    declared = {table.id: table for table in tables}
    for table_id, archives in archives_of(con, tables).items():
        label = ".".join(archives.schema.place)
        if table_id not in declared:
            yield Leftover(label, "a table that is no longer declared", partial(purge_table, archives))
            continue
        rules = TableRules.declared(declared[table_id])
        for name in undeclared_columns(archives, rules):
            yield Leftover(
                f"{label}.{name}",
                "a column that is no longer declared",
                partial(purge_column, archives, declared[table_id], name),
            )
        if archives.restarted():
            yield Leftover(label, "the history that --restart gave up", partial(purge_history, archives))


def _in_warehouse(con: sql.Connection) -> Iterator[Leftover]:
    kept = "select table_name from duckdb_tables() where database_name = 'built' and schema_name = '_whctl' and table_name like '%#removed'"
    for (table,) in con.execute(kept).fetchall():
        drop = partial(con.execute, f"drop table {sql.name('built', '_whctl', table)}")
        yield Leftover(
            table.partition("#")[0].split(".")[2], "the rows of a removed model, which cannot be rebuilt", drop
        )


def _chosen(leftovers: list[Leftover], names: Sequence[str]) -> list[Leftover]:
    def is_under(leftover: Leftover, name: str) -> bool:
        return f"{leftover.name}.".lower().startswith(f"{name}.".lower())

    for name in names:
        if not any(is_under(leftover, name) for leftover in leftovers):
            others = f" {suggestion(name, (each.name for each in leftovers))}" if leftovers else ""
            raise ConfigError(
                f"Nothing is kept of `{name}` that is no longer declared. Take it out of the project first, and refresh.{others}"
            )
    return [leftover for leftover in leftovers if not names or any(is_under(leftover, name) for name in names)]
