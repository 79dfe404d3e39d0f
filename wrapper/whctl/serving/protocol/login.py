"""The start of a connection: TLS, the client's options, and its password by SCRAM-SHA-256 (RFC 5802 and 7677)."""

import base64
import hashlib
import hmac
import re
import secrets
import shlex
import ssl
import time
from dataclasses import dataclass

from whctl.serving import limits
from whctl.serving.errors import FatalError
from whctl.serving.protocol.messages import Wire, string
from whctl.serving.settings import Settings
from whctl.serving.users import User

_CANCEL, _TLS, _GSSAPI = 80877102, 80877103, 80877104
_MECHANISM = "SCRAM-SHA-256"
_FOR_UNKNOWN_USERS = secrets.token_bytes(32)
_DELAY_SECONDS = 0.25
"""After a wrong password, to slow guessing."""


@dataclass(frozen=True)
class Cancel:
    process: int
    secret: bytes


def read_start(wire: Wire, tls: ssl.SSLContext | None, *, needs_tls: bool) -> dict[str, str] | Cancel:
    """Starts TLS if the client asks for it, and returns its options."""
    asked = set[int]()
    while True:
        _, body = wire.read(limits.LOGIN_MESSAGE_BYTES, has_kind=False)
        if (code := body.integer()) not in {_TLS, _GSSAPI} - asked:
            break
        asked.add(code)
        wire.socket.sendall(b"S" if tls and code == _TLS else b"N")
        if tls and code == _TLS:
            wire.socket = tls.wrap_socket(wire.socket, server_side=True)
    if code == _CANCEL:
        return Cancel(body.integer(), body.take(4))
    if code >> 16 != 3:
        raise FatalError("0A000", "unsupported frontend protocol: the server speaks 3.0")
    if needs_tls and not isinstance(wire.socket, ssl.SSLSocket):
        raise FatalError("28000", "this server takes only connections with TLS", "Connect with sslmode=verify-full.")
    options = {}
    while name := body.text():
        options[name] = body.text()
    unknown = [name for name in options if name.startswith("_pq_.")]
    if code & 0xFFFF or unknown:
        wire.write(b"v", (3 << 16).to_bytes(4) + len(unknown).to_bytes(4) + b"".join(map(string, unknown)))
    return {name: value for name, value in options.items() if name not in unknown}


def authenticate(wire: Wire, name: str, user: User | None) -> User:
    """An unknown user gets the same exchange and the same answer as a wrong password does."""
    fake = base64.b64encode(hmac.digest(_FOR_UNKNOWN_USERS, name.encode(), "sha256")[:16]).decode()
    known = user or User(fake, fake, fake)
    _ask(wire, 10, string(_MECHANISM) + b"\0")
    _, body = wire.read(limits.LOGIN_MESSAGE_BYTES)
    first = body.text() == _MECHANISM and re.fullmatch(rb"([ny],,)(n=[^,]*,r=([!-+\--~]+))", body.take(body.integer()))
    if not first:
        raise FatalError("08P01", f"this server takes only {_MECHANISM}")
    nonce = first[3] + secrets.token_urlsafe(18).encode()
    challenge = b"r=%b,s=%b,i=%d" % (nonce, known.salt.encode(), known.iterations)
    _ask(wire, 11, challenge)
    final, _, proof = wire.read(limits.LOGIN_MESSAGE_BYTES)[1].content.partition(b",p=")
    said = b",".join([first[2], challenge, final])
    stored, server = base64.b64decode(known.stored_key), base64.b64decode(known.server_key)
    is_well_formed = final == b"c=%b,r=%b" % (base64.b64encode(first[1]), nonce) and re.fullmatch(
        b"[A-Za-z0-9+/]{43}=", proof
    )
    given = base64.b64decode(proof) if is_well_formed else bytes(32)
    key = bytes(one ^ other for one, other in zip(given, hmac.digest(stored, said, "sha256"), strict=True))
    if not (hmac.compare_digest(hashlib.sha256(key).digest(), stored) and user and is_well_formed):
        time.sleep(_DELAY_SECONDS)
        raise FatalError("28P01", f'password authentication failed for user "{name}"')
    _ask(wire, 12, b"v=" + base64.b64encode(hmac.digest(server, said, "sha256")))
    wire.write(b"R", bytes(4))
    return user


def _ask(wire: Wire, step: int, content: bytes) -> None:
    wire.write(b"R", step.to_bytes(4) + content)
    wire.flush(limits.LOGIN_SECONDS)


def settings_from(options: dict[str, str], settings: Settings) -> Settings:
    """`options` may itself list settings, as in `-c TimeZone=UTC`."""
    given = {name: value for name, value in options.items() if name not in ("user", "database", "options")}
    try:
        words = shlex.split(options.get("options", ""))
    except ValueError:
        raise FatalError("42601", "invalid options") from None
    for word in (word for word in words if word != "-c"):
        name, _, value = word.removeprefix("-c").removeprefix("--").partition("=")
        given[name.replace("-", "_")] = value
    for name, value in given.items():
        settings = settings.with_value(name, value)
    return settings
