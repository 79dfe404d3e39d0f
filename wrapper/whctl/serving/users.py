"""Who may connect. A password is kept only as its SCRAM verifier, in a file that git ignores."""

import base64
import fcntl
import hashlib
import hmac
import json
import os
import re
import secrets
import stringprep
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from whctl.common.errors import ConfigError, WhctlError
from whctl.config.project import Project

ITERATIONS = 4096
"""PostgreSQL's own number."""
_SHORTEST_PASSWORD = 8


@dataclass(frozen=True)
class User:
    salt: str
    stored_key: str
    server_key: str
    """These three are in base64, and are as RFC 5802 names them."""
    sees_personal: bool = False
    iterations: int = ITERATIONS


def users_file(project: Project) -> Path:
    return project.root / ".whctl-users" / "users.json"


def read_users(path: Path) -> dict[str, User]:
    try:
        return {name: User(**fields) for name, fields in json.loads(path.read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError):
        raise WhctlError(f"{path} is damaged. Restore it, or delete it and add the users again.") from None


def add_user(path: Path, name: str, password: str, *, sees_personal: bool) -> bool:
    """Returns whether it replaced a user of that name."""
    if not re.fullmatch(r"[\w.@-]+", name) or len(name.encode()) > 63:
        raise ConfigError("A user's name has up to 63 letters, digits and the signs _ . @ -")
    if len(password) < _SHORTEST_PASSWORD or not password.isprintable():
        raise ConfigError(f"A password needs at least {_SHORTEST_PASSWORD} characters, on one line.")
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", _prepared(password).encode(), salt, ITERATIONS)
    client_key, server_key = (hmac.digest(salted, label, "sha256") for label in (b"Client Key", b"Server Key"))
    salt_text, stored, server = (
        base64.b64encode(each).decode() for each in (salt, hashlib.sha256(client_key).digest(), server_key)
    )
    with _editing(path) as users:
        was_there = name in users
        users[name] = User(salt_text, stored, server, sees_personal)
    return was_there


def remove_user(path: Path, name: str) -> None:
    with _editing(path) as users:
        if not users.pop(name, None):
            raise ConfigError(f"There is no user {name}. `whctl user list` names them.")


def _prepared(password: str) -> str:
    """Normalises it as clients do, by SASLprep. They leave a password that it prohibits as it is."""
    mapped = unicodedata.normalize("NFKC", "".join(each for each in password if not stringprep.in_table_b1(each)))
    is_mixed = any(map(stringprep.in_table_d1, mapped)) and (
        any(map(stringprep.in_table_d2, mapped)) or not all(map(stringprep.in_table_d1, (mapped[0], mapped[-1])))
    )
    return password if is_mixed or any(map(stringprep.in_table_a1, password)) else mapped


@contextmanager
def _editing(path: Path) -> Iterator[dict[str, User]]:
    path.parent.mkdir(exist_ok=True)
    (path.parent / ".gitignore").write_text("*\n")  # whatever the project's own file says
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield (users := read_users(path))
        draft = path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump({name: asdict(user) for name, user in sorted(users.items())}, file, indent=1)
        draft.replace(path)
