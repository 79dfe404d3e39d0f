"""Makes a statement's portal: a query's, or that of a command such as SET or BEGIN."""

import re
from collections.abc import Sequence
from functools import partial

from whctl.serving import querying
from whctl.serving.errors import SqlError, unsupported
from whctl.serving.results import Portal, doing, showing
from whctl.serving.session import Session
from whctl.serving.statement import Statement
from whctl.serving.translation.scopes import Parameter

_WRITES = re.compile(
    "insert|update|delete|merge|create|alter|drop|truncate|grant|revoke|comment|vacuum|analyze|reindex|refresh"
)
_OTHER_NAMES = {("time", "zone"): "timezone", ("names",): "client_encoding", ("schema",): "search_path"}
_OTHER_NAMES |= {
    ("transaction", "isolation", "level"): "transaction_isolation",
    ("session", "authorization"): "session_authorization",
}
_TRANSACTION_MODE = re.compile(
    "( (work|transaction|isolation level (serializable|repeatable read|read (un)?committed)|read (only|write)|(not )?deferrable|,))*"
)


def portal_of(session: Session, statement: Statement, parameters: Sequence[Parameter] = ()) -> Portal:
    """Nothing takes effect until the portal is run."""
    words = statement.words
    if ending := _ending(session, words):
        return ending
    require_usable(session)
    if statement.is_query:
        return querying.portal_of(session, querying.planned(session, statement.own_text, statement.tree, parameters))
    if (
        found := _of_transactions(session, words)
        or _of_settings(session, words)
        or _of_cursors(session, statement, parameters)
    ):
        return found
    if words[0] == "explain":
        query = statement.after(1)
        plan = querying.planned(session, query.own_text, query.tree, parameters).plan
        lines = (
            [line[3:] for line in plan.explain().removesuffix(plan.sql).splitlines()]
            if plan
            else ["Reads the catalog."]
        )
        return showing("EXPLAIN", ["QUERY PLAN"], [[line] for line in lines])
    if _WRITES.fullmatch(words[0]):
        raise SqlError("25006", f"cannot execute {words[0].upper()}: whctl serve is read-only")
    raise unsupported(f"the statement {' '.join(words[:2])[:40].upper()}")


def require_usable(session: Session) -> None:
    if session.status == "E":
        raise SqlError("25P02", "current transaction is aborted, commands ignored until end of transaction block")


def _ending(session: Session, words: list[str]) -> Portal | None:
    """These work in a transaction that has failed, too."""
    match [words[0], *words[1 + (words[1:2] in (["work"], ["transaction"])) :]]:
        case ["commit" | "end"] if session.status != "E":
            return doing("COMMIT", partial(session.end, is_committed=True))
        case ["commit" | "end" | "rollback" | "abort"]:
            return doing("ROLLBACK", partial(session.end, is_committed=False))
        case ["rollback", "to", "savepoint", name] | ["rollback", "to", name]:
            return doing("ROLLBACK", partial(session.return_to, name, is_release=False))
    return None


def _of_transactions(session: Session, words: list[str]) -> Portal | None:
    """Every transaction is read-only and sees one load, whatever mode is asked for."""
    match words:
        case ["begin", *mode] | ["start", "transaction", *mode] if _is_mode(mode):
            return doing("BEGIN" if words[0] == "begin" else "START TRANSACTION", session.begin)
        case ["set", "transaction", *mode] | ["set", "session", "characteristics", "as", *mode] if _is_mode(mode):
            return doing("SET", lambda: None)
        case ["savepoint", name]:
            return doing("SAVEPOINT", partial(session.save, name))
        case ["release", "savepoint", name] | ["release", name]:
            return doing("RELEASE", partial(session.return_to, name, is_release=True))
        case ["deallocate", "prepare", name] | ["deallocate", name]:
            return doing(
                "DEALLOCATE", session.prepared.clear if name == "all" else partial(session.prepared.pop, name, None)
            )
        case ["discard", "all"]:
            return doing("DISCARD ALL", partial(_discard, session))
        case ["discard", _] | ["unlisten", _]:
            return doing(words[0].upper(), lambda: None)
    return None


def _is_mode(words: list[str]) -> bool:
    return bool(_TRANSACTION_MODE.fullmatch("".join(f" {word}" for word in words)))


def _discard(session: Session) -> None:
    session.close_portals(held_too=True)
    session.prepared.clear()
    session.reset()


def _of_settings(session: Session, words: list[str]) -> Portal | None:
    verb, is_local = words[0], words[:2] == ["set", "local"]
    rest = words[1 + (is_local or (words[:2] == ["set", "session"] and words[2:3] != ["authorization"])) :]
    for spelling, name in _OTHER_NAMES.items():
        if tuple(rest[: len(spelling)]) == spelling:
            rest = [name, *["to"] * (verb == "set"), *rest[len(spelling) :]]
    match verb, rest:
        case "show", ["all"]:
            return showing(
                "SHOW",
                ["name", "setting", "description"],
                [[*each, ""] for each in sorted(session.settings.values.items())],
            )
        case "show", [name]:
            return showing(
                "SHOW",
                [{"timezone": "TimeZone", "datestyle": "DateStyle"}.get(name.lower(), name)],
                [[session.settings[name]]],
            )
        case "reset", [name]:
            return doing("RESET", session.reset if name == "all" else partial(session.set, name, None))
        case "set", [name, "to" | "=", *values] if values:
            value = (
                None
                if values in (["default"], ["local"])
                else "".join(", " if each == "," else each for each in values)
            )
            return doing("SET", partial(session.set, name, value, is_local=is_local))
    return None


def _of_cursors(session: Session, statement: Statement, parameters: Sequence[Parameter]) -> Portal | None:
    words = statement.words
    match words:
        case ["declare", name, *rest] if "for" in rest:
            options = " ".join(rest[: rest.index("for")])
            if not re.fullmatch("(insensitive )?(no scroll )?cursor( with(out)? hold)?", options):
                raise unsupported("a cursor that is binary or scrolls")
            query = statement.after(rest.index("for") + 3)
            return doing(
                "DECLARE CURSOR", partial(_declare, session, name, query, parameters, options.endswith("with hold"))
            )
        case ["fetch" | "move", *given, name]:
            if not (
                count := re.fullmatch(
                    r"(?: next| forward)?(?: (all|[1-9][0-9]{0,17}))?(?: from| in)?",
                    "".join(f" {each}" for each in given),
                )
            ):
                raise unsupported("a FETCH in any direction but forward")
            cursor = session.portal(name)
            rows = cursor.take(None if count[1] == "all" else int(count[1] or 1))
            return Portal(f"{words[0].upper()} {{}}", cursor.fields if words[0] == "fetch" else None, rows)
        case ["close", "all"]:
            return doing("CLOSE CURSOR ALL", partial(session.close_portals, held_too=True))
        case ["close", name]:
            session.portal(name)
            return doing("CLOSE CURSOR", partial(session.close_portal, name))
    return None


def _declare(session: Session, name: str, query: Statement, parameters: Sequence[Parameter], is_held: bool) -> None:
    if not is_held:
        session.require_transaction("DECLARE CURSOR")
    portal = portal_of(session, query, parameters)
    portal.outlives_transaction = is_held
    session.open_portal(name, portal)
