"""Answers a client that has logged in: simple queries, and the extended protocol's parse, bind and execute."""

import logging
import time
from collections.abc import Callable

from whctl.serving import limits, portals, querying
from whctl.serving.errors import FatalError, SqlError, unsupported
from whctl.serving.protocol import binary
from whctl.serving.protocol.messages import Body, Wire, decoded, one_each, string
from whctl.serving.results import Portal, doing
from whctl.serving.session import Session
from whctl.serving.settings import REPORTED
from whctl.serving.statement import Prepared, split
from whctl.serving.translation.scopes import Parameter
from whctl.serving.types import UNKNOWN, with_oid

_log = logging.getLogger("whctl.serve")


class Connection:
    def __init__(self, wire: Wire, session: Session, require_user: Callable[[], None]) -> None:
        """`require_user` raises if the user has been removed or changed."""
        self.wire, self.session, self.require_user = wire, session, require_user
        self._reported = dict[str, str]()
        self._bound_from: Prepared | None = None
        self._handlers: dict[bytes, Callable[[Body], None]] = {
            **{b"Q": self._query, b"P": self._parse, b"B": self._bind, b"D": self._describe, b"E": self._execute},
            **{b"C": self._close, b"H": lambda _: self._flush(), b"S": lambda _: None},
        }

    def serve(self) -> None:
        """After an error in the extended protocol, messages are skipped until a Sync."""
        wire, session, is_skipping, is_idle = self.wire, self.session, False, True
        wire.write(b"K", session.process.to_bytes(4) + session.secret)
        self._ready()
        while True:
            holds_a_load = session.status != "I" or session.portals or not is_idle
            wire.deadline = time.monotonic() + limits.IDLE_SECONDS if holds_a_load else None
            kind, body = wire.read(limits.MESSAGE_BYTES)
            if kind == b"X":
                return
            if kind not in self._handlers:
                raise FatalError("08P01", f"invalid frontend message type {kind[0]}")
            if kind in b"QE":
                self.require_user()
            if not is_skipping:
                is_skipping = not self._handle(kind, body) and kind != b"Q"
            if is_idle := kind == b"S" or (kind == b"Q" and not is_skipping):
                is_skipping = False
                self._ready()
            elif is_skipping or wire.is_full():
                self._flush()

    def _handle(self, kind: bytes, body: Body) -> bool:
        try:
            with self.session.running():
                self._handlers[kind](body)
            return True
        except (FatalError, OSError):
            raise
        except SqlError as error:
            self.wire.write_error(error)
        except RecursionError:
            self.wire.write_error(SqlError("54001", "the query is nested too deeply"))
        except Exception as error:  # its message may quote the query, which may have a personal value
            _log.error("A statement of %s failed with %s.", self.session.name, type(error).__name__)
            self.wire.write_error(unsupported("this statement"))
        self.session.fail()
        return False

    def _ready(self) -> None:
        session = self.session
        if session.status == "I":
            session.end(is_committed=True)
        for name in REPORTED:
            if self._reported.get(name) != (value := session.settings[name]):
                self._reported[name] = value
                self.wire.write(b"S", string(name) + string(value))
        self.wire.write(b"Z", session.status.encode())
        self._flush()

    def _flush(self) -> None:
        self.wire.flush(self.session.seconds + limits.LOGIN_SECONDS)

    def _query(self, body: Body) -> None:
        if not (found := split(body.text())):
            self.wire.write(b"I")
        for statement in found:
            self.session.open_portal("", portal := portals.portal_of(self.session, statement))
            if portal.fields is not None:
                self.wire.write_fields(portal.fields, one_each((), len(portal.fields)))
            self._send_rows(portal, None)

    def _parse(self, body: Body) -> None:
        name, text, prepared = body.text(), body.text(), self.session.prepared
        oids = [body.integer() for _ in range(body.short())]
        if len(found := split(text)) > 1:
            raise SqlError("42601", "cannot insert multiple commands into a prepared statement")
        if name and name in prepared:
            raise SqlError("42P05", f'prepared statement "{name}" already exists')
        if name and (
            len(prepared) >= limits.PREPARED_STATEMENTS
            or sum(len(each.statement.text) for each in prepared.values() if each.statement) > limits.PREPARED_BYTES
        ):
            raise SqlError("54000", "the connection has too many prepared statements")
        oids += [0] * (found[0].parameters - len(oids) if found else 0)
        types = list(map(with_oid, oids))
        if None in types:
            raise unsupported(f"a parameter of the type with OID {oids[types.index(None)]}")
        prepared[name] = Prepared(found[0] if found else None, oids, list(filter(None, types)))
        self.wire.write(b"1")

    def _bind(self, body: Body) -> None:
        name, prepared, formats = body.text(), self._prepared(body.text()), body.shorts()
        given = [None if (size := body.integer()) == -1 else body.take(size) for _ in range(body.short())]
        if len(given) != len(prepared.types):
            raise SqlError(
                "08P01",
                f"bind message supplies {len(given)} parameters, but the statement requires {len(prepared.types)}",
            )
        parameters = []
        for n, (content, is_binary) in enumerate(zip(given, one_each(formats, len(given)), strict=True)):
            if content is None or not is_binary:
                parameters.append(Parameter(prepared.types[n], None if content is None else decoded(content)))
            else:
                self._infer_types(prepared)
                parameters.append(
                    Parameter(prepared.types[n], binary.text_of(content, prepared.types[n], prepared.oids[n]))
                )
        self.session.open_portal(name, portal := self._portal(prepared, parameters))
        portal.formats = one_each(body.shorts(), len(portal.fields or ()) or 1)
        if prepared.described not in (None, _oids(portal)):  # JDBC prepares it anew, if it is told so in these words
            raise SqlError("0A000", "cached plan must not change result type", routine="RevalidateCachedQuery")
        self._bound_from = prepared
        self.wire.write(b"2")

    def _describe(self, body: Body) -> None:
        kind, name = body.take(1), body.text()
        if kind == b"S":
            prepared = self._prepared(name)
            self._infer_types(prepared)
            portal = self._portal(prepared, [Parameter(kind, is_bound=False) for kind in prepared.types])
            portal.close()
            self.wire.write(b"t", len(prepared.oids).to_bytes(2) + b"".join(oid.to_bytes(4) for oid in prepared.oids))
            prepared.described = _oids(portal)
        else:
            portal = self.session.portal(name)
            if self._bound_from:
                self._bound_from.described = _oids(portal)
        self._bound_from = None
        self.wire.write_fields(portal.fields, one_each(portal.formats, len(portal.fields)) if portal.fields else ())

    def _execute(self, body: Body) -> None:
        portal, count, self._bound_from = self.session.portal(body.text()), body.integer(), None
        if portal.fields is not None:
            portals.require_usable(self.session)
        self._send_rows(portal, count if count > 0 else None)

    def _close(self, body: Body) -> None:
        kind, name = body.take(1), body.text()
        self.session.prepared.pop(name, None) if kind == b"S" else self.session.close_portal(name)
        self.wire.write(b"3")

    def _prepared(self, name: str) -> Prepared:
        if name not in self.session.prepared:
            raise SqlError("26000", f'prepared statement "{name}" does not exist')
        return self.session.prepared[name]

    def _portal(self, prepared: Prepared, parameters: list[Parameter]) -> Portal:
        return (
            portals.portal_of(self.session, prepared.statement, parameters)
            if prepared.statement
            else doing("", lambda: None)
        )

    def _infer_types(self, prepared: Prepared) -> None:
        """Gives each parameter that the client left untyped the type that its use calls for, or else text."""
        if (statement := prepared.statement) and any(oid in (0, 705) for oid in prepared.oids):
            inferred = {}
            if statement.is_query:
                portals.require_usable(self.session)
                unbound = [Parameter(kind, is_bound=False) for kind in prepared.types]
                inferred = dict(querying.planned(self.session, statement.own_text, statement.tree, unbound).parameters)
            for n in (n for n, kind in enumerate(prepared.types) if kind == UNKNOWN):
                prepared.types[n] = inferred.get(n, UNKNOWN)
                prepared.oids[n] = prepared.types[n].oid

    def _send_rows(self, portal: Portal, most: int | None) -> None:
        wire, fields, count = self.wire, portal.fields or [], 0
        formats = one_each(portal.formats, len(fields)) if fields else ()
        encoders = [
            binary.encoder(field.type) if form else str.encode for field, form in zip(fields, formats, strict=True)
        ]
        for row in portal.take(most):
            count += 1
            if fields:
                wire.write_row(
                    [None if cell is None else encode(cell) for encode, cell in zip(encoders, row, strict=True)]
                )
                if wire.is_full():
                    self._flush()
        if count == most:
            wire.write(b"s")
        else:
            wire.write(b"C", string(portal.tag.format(count))) if portal.tag else wire.write(b"I")


def _oids(portal: Portal) -> list[int]:
    return [field.type.oid for field in portal.fields or ()]
