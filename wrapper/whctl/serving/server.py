"""Listens, lets clients in, and gives each a thread."""

import hmac
import ipaddress
import logging
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from whctl.common.errors import ConfigError, WhctlError
from whctl.common.stat import signature
from whctl.config.project import Project
from whctl.serving import limits
from whctl.serving.errors import FatalError, SqlError
from whctl.serving.loads import Loads
from whctl.serving.protocol import login
from whctl.serving.protocol.connection import Connection
from whctl.serving.protocol.messages import Wire
from whctl.serving.session import Session
from whctl.serving.settings import Settings
from whctl.serving.users import User, read_users, users_file

_MOST_LOGGING_IN = 100
"""Beyond the connections that are allowed, so that a full server still takes a cancel, and can say that it is full."""
_log = logging.getLogger("whctl.serve")


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, project: Project, host: str, port: int, allowed: limits.Limits, tls: ssl.SSLContext | None
    ) -> None:
        self.project, self.limits, self.tls, self.users_file = project, allowed, tls, users_file(project)
        try:
            self.address_family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError):
            raise ConfigError(f"--host {host} is not an address of this machine.") from None
        self.needs_tls = not ipaddress.ip_address(address[0]).is_loopback
        if self.needs_tls and not tls:
            raise ConfigError(f"Other machines can reach {host}, so it needs TLS. Give --cert and --key.")
        if not read_users(self.users_file):
            raise ConfigError("Nobody could connect. Add a user first: whctl user add NAME")
        self.loads, self.sessions = Loads(project, allowed.memory), dict[int, tuple[Session, Wire]]()
        self.most_threads = allowed.connections + _MOST_LOGGING_IN
        self._lock, self._slots = threading.Lock(), threading.Semaphore(self.most_threads)
        try:
            super().__init__((str(address[0]), port), socketserver.BaseRequestHandler)
        except OSError as error:
            raise WhctlError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None

    def verify_request(self, request: object, client_address: object) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        wire = Wire(request)
        try:
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            self._converse(wire)
        except SqlError as error:
            _say_last(wire, FatalError(error.code, str(error), error.hint))
        except TimeoutError:
            _say_last(wire, FatalError("25P03", "terminating connection: it was silent for too long"))
        except WhctlError as error:
            _log.error("%s", error)
            _say_last(wire, FatalError("58000", "the server cannot read its list of users"))
        except OSError:
            pass
        finally:
            wire.socket.close()
            self._slots.release()

    def service_actions(self) -> None:
        for session, _ in list(self.sessions.values()):
            session.enforce_time_limit()
        self.loads.let_go_of_replaced()

    def disconnect_all(self) -> None:
        """Waits until no query runs, since DuckDB must not be in use when Python exits."""
        while sessions := list(self.sessions.values()):
            for session, wire in sessions:
                session.cancel("the server's shutdown")
                with suppress(OSError):
                    socket.socket.shutdown(wire.socket, socket.SHUT_RDWR)
            time.sleep(0.05)

    def _converse(self, wire: Wire) -> None:
        wire.deadline = time.monotonic() + limits.LOGIN_SECONDS
        start = login.read_start(wire, self.tls, needs_tls=self.needs_tls)
        if isinstance(start, login.Cancel):
            if (found := self.sessions.get(start.process)) and hmac.compare_digest(found[0].secret, start.secret):
                found[0].cancel()
            return
        name = start.get("user", "")
        user = login.authenticate(wire, name, read_users(self.users_file).get(name))
        settings = login.settings_from(start, Settings.default(name))
        session = Session(self.loads, name, user, self.project.warehouse.stem, settings, self.limits.seconds)
        with self._admitted(session, wire):
            Connection(wire, session, self._checker(name, user)).serve()

    @contextmanager
    def _admitted(self, session: Session, wire: Wire) -> Iterator[None]:
        with self._lock:
            if len(self.sessions) >= self.limits.connections:
                raise FatalError(
                    "53300", f"sorry, too many clients already: the server takes {self.limits.connections}"
                )
            self.sessions[session.process] = session, wire
        try:
            yield
        finally:
            session.close_portals(held_too=True)
            session.end(is_committed=False)
            del self.sessions[session.process]

    def _checker(self, name: str, user: User) -> Callable[[], None]:
        checked = [""]

        def require_user() -> None:
            now = signature(self.users_file.stat()) if self.users_file.exists() else "gone"
            if now != checked[0] and read_users(self.users_file).get(name) != user:
                raise FatalError("28000", f'terminating connection: the user "{name}" has been removed or changed')
            checked[0] = now

        return require_user


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigError(
            f"--cert and --key must name a certificate and its unencrypted key, in PEM: {error.strerror}."
        ) from None
    return context


def _say_last(wire: Wire, error: FatalError) -> None:
    """Then it reads what the client is still sending, since closing with that unread would discard the message."""
    with suppress(OSError):
        wire.write_error(error)
        wire.flush(1)
        socket.socket.shutdown(wire.socket, socket.SHUT_WR)
        until = time.monotonic() + 1
        while time.monotonic() < until and wire.socket.recv(65_536):
            pass
