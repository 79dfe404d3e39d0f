"""Plans a query, through the translation and the navigator or on the catalog, and streams its rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import duckdb
from sqlglot import exp

from whctl.navigator.workload_log import log_plan
from whctl.serving.catalog.translation import is_about_catalog
from whctl.serving.errors import SqlError
from whctl.serving.loads import Load, Visible
from whctl.serving.results import Field, Planned, Portal, Rows
from whctl.serving.session import Session
from whctl.serving.texts import readable, respelling
from whctl.serving.translation.queries import Queries
from whctl.serving.translation.scopes import Context, Parameter, Scope

_ROWS_AT_ONCE = 2048
_LONGEST_KEPT = 100_000
_STATES = {
    "division by zero": "22012",
    "must appear in the GROUP BY|must be part of an aggregate|aggregate function calls cannot|cannot contain aggregates": "42803",
    "More than one row returned": "21000",
    "(?i)out of range|overflow|Could not cast value|to DECIMAL": "22003",
    "invalid input syntax|^Conversion Error": "22P02",
    "does not exist$": "42P01",
    "^(Binder|Parser|Catalog) Error": "42601",
    "": "22000",
}


def planned(session: Session, text: str, tree: exp.Expr, parameters: Sequence[Parameter]) -> Planned:
    load, visible = session.load, session.visible
    key = text, tuple(parameters), session.user.sees_personal, session.settings["timezone"]
    if found := load.recall(key):
        return found
    context = Context(
        visible.tables,
        visible.hidden,
        session.database,
        parameters,
        session.about,
        session.started_at,
        list(filter(None, session.portals)),
    )
    with _as_postgres_errors(session):
        found = (
            visible.catalog.planned(tree, context)
            if is_about_catalog(tree, visible.tables)
            else _of_data(session, tree, context)
        )
    if (
        context.is_repeatable
        and len(found.sql) + len(text) + sum(len(each.text or "") for each in parameters) <= _LONGEST_KEPT
    ):
        load.remember(key, found)
    return found


def _of_data(session: Session, tree: exp.Expr, context: Context) -> Planned:
    query, columns = Queries(context).query(tree, Scope())
    with session.load.cursor(session.settings["timezone"]) as cursor, session.interruptible(cursor):
        plan = session.load.navigator.on(cursor).plan(query)
    fields = [Field(each.name, each.value.type, each.value.type.modifier if each.origin else -1) for each in columns]
    texts = ", ".join(readable(f"c{n}", field.type) for n, field in enumerate(fields, 1))
    return Planned(f"select {texts} from ({plan.sql})", fields, context.inferred, plan)


def portal_of(session: Session, query: Planned) -> Portal:
    """It keeps its load open until it is closed."""
    load = session.loads.acquire(session.load)
    rows = _rows(session, load, session.visible, session.settings["timezone"], query)
    return Portal("SELECT {}", query.fields, rows, on_close=partial(session.loads.release, load))


def _rows(session: Session, load: Load, visible: Visible, time_zone: str, query: Planned) -> Rows:
    if query.plan:
        log_plan(session.loads.project, query.plan)
    ways = [respelling(field.type) for field in query.fields] if query.plan else visible.catalog.spellings(query.fields)
    with _as_postgres_errors(session), load.cursor(time_zone) if query.plan else visible.catalog.cursor() as cursor:
        with session.interruptible(cursor):
            cursor.execute(query.sql)
        while True:
            with session.interruptible(cursor):
                rows = cursor.fetchmany(_ROWS_AT_ONCE)
            if not rows:
                return
            if any(ways):
                rows = [
                    tuple(way(cell) if way and cell is not None else cell for way, cell in zip(ways, row, strict=True))
                    for row in rows
                ]
            yield from rows


@contextmanager
def _as_postgres_errors(session: Session) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, MemoryError) as error:
        message = str(error).partition("\n")[0]
        if isinstance(error, MemoryError) or "Out of Memory" in str(error):
            hint = "Ask for less, or start the server with more --memory."
            raise SqlError("53200", f"out of memory: queries may use {session.loads.memory} in all", hint) from None
        message = re.sub(".*'whctl: (.*)' to BOOL.*", r"\1", message)
        message = re.sub(
            ".*Overflow .* INT128.*", "value out of range: it needs more than 38 digits. Round its parts first", message
        )
        state = next(state for pattern, state in _STATES.items() if re.search(pattern, message))
        raise SqlError(state, re.sub(r"^[\w ]+ Error: ", "", message)) from None
