"""The URL of a database server."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from whctl.common.errors import ConfigError
from whctl.config.tables import expand

_URL = re.compile(
    r"(?P<scheme>[\w+]+)://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>\[[^]]*]|[^:/?@]*)(?::(?P<port>[^/?@]*))?(?:/(?P<database>[^?@]*))?(?:\?(?P<options>[^@]*))?"
)
_SECRET_OPTION = (
    r"(?i:[\w.-]*(?:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|signature|credential|(?:access|account|api|secret)_?key)"
    r"|sig|odbc_connect)"
)
_BEFORE_A_PASSWORD = (
    r"(?:[\w+.-]+:)*[\w+.-]+://[^:/]*:",  # scheme://user:, perhaps after jdbc:
    r"(?i:jdbc:oracle:\w+:[^/@:]+/)",
    r"(?![a-zA-Z]:[\\/]|sqlite:)(?i:jdbc:\w+:)?[^\s:/@]*:(?!//)",  # user:, with no scheme
    r"[^\s:/@]+/(?=[^/]+@(?://|[\w.-]+:\d))",  # Oracle's user/password@host:port
    r"(?i:https?://)(?=[^:/]{16,}@)",  # a token in the user's place
)
_VARIABLE = re.compile(r"(\$\{\w+\})")


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str
    host: str
    port: int | None
    database: str
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        hidden = (value for name, value in self.options.items() if re.fullmatch(_SECRET_OPTION, name))
        return [text for text in (self.password, *hidden) if text]


def address_of(url: str, needed_by: str, *, needs_database: bool = True) -> Address:
    """Parses a database URL. It is split before `${NAME}` is filled in, so that a password needs no escaping."""
    parts = _URL.fullmatch(url)
    as_written = bool(parts and (parts["database"] or parts["user"] or parts["options"]))
    parts = parts if as_written else _URL.fullmatch(expand(url, needed_by))

    def filled(text: str | None) -> str:
        pieces = _VARIABLE.split(text or "") if as_written else [text or ""]
        return "".join(expand(piece, needed_by) if n % 2 else unquote(piece) for n, piece in enumerate(pieces))

    if not parts or (needs_database and not parts["database"]) or not re.fullmatch("[0-9]{0,5}", filled(parts["port"])):
        raise ConfigError(f"{needed_by}: write the URL as scheme://user:${{PASSWORD}}@host:port/database.")
    options = (option.partition("=") for option in (parts["options"] or "").split("&") if option)
    return Address(
        scheme=parts["scheme"],
        user=filled(parts["user"]),
        host=filled(parts["host"]).strip("[]"),
        port=int(filled(parts["port"]) or 0) or None,
        database=filled(parts["database"]),
        password=filled(parts["password"]),
        options={name: filled(value) for name, _, value in options},
    )


def without_passwords(url: str, instead: str = "***") -> str:
    """Returns the URL with `instead` for each password that is written out in it."""

    def hidden(match: re.Match[str]) -> str:
        return match[0] if _VARIABLE.fullmatch(match[2]) else match[1] + instead

    for before in _BEFORE_A_PASSWORD:
        if re.match(rf"\s*{before}.+@", url):
            url = re.sub(rf"^(\s*{before})(.+)(?=@)", hidden, url)
            break
    if "://" in url:
        return re.sub(rf"([?&;:\s]{_SECRET_OPTION}\s*=)([^&]+?)(?=&|;\w[\w ]*=|;?$)", hidden, url)
    return re.sub(rf"((?:^|[?&;:\s]){_SECRET_OPTION}\s*=\s*)(\{{[^}}]*}}|'[^']*'|[^;\s]+)", hidden, url)


def require_known_form(url: str, name: str) -> None:
    """Refuses a connection string that whctl does not read, and would otherwise take for a folder and quote."""
    is_known_form = re.match(r"[\w+]+://", url)
    if url.strip().lower().startswith(("jdbc:", "odbc:")) or (not is_known_form and without_passwords(url) != url):
        raise ConfigError(
            f"{name}: write the URL as scheme://user:${{PASSWORD}}@host:port/database, with no `jdbc:` in front."
        )
