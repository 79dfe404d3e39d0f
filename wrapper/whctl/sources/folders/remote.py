"""A folder on S3 or on an SFTP server, through fsspec."""

import logging
import posixpath
import tempfile
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import fsspec
import paramiko

from whctl.common.errors import ConfigError, SourceError
from whctl.config.address import Address, address_of
from whctl.config.names import suggestion
from whctl.sources.base import Source
from whctl.sources.folders.source import Folder
from whctl.sources.folders.storage import Storage, Version

_TIMEOUT_SECONDS = 60

Details = dict[str, Any]
"""What fsspec says of a file or a folder."""


def connect(url: str, root: Path, name: str) -> Source:
    address = address_of(url, name, needs_database=False)
    kind = _S3 if address.scheme == "s3" else _Sftp
    for option in address.options.keys() - kind.options:
        raise ConfigError(f"{name}: its URL has the unknown option `{option}`. {suggestion(option, kind.options)}")
    return Folder(kind(address, url, root))


class _Remote(Storage):
    """Lists each folder once, with `ls`, since fsspec's `glob`, `find` and `walk` leave out a folder that they cannot list."""

    options: tuple[str, ...]
    """The options that its URL may have."""

    def __init__(self, address: Address, url: str, project: Path) -> None:
        self.address, self.url = address, url
        self.listings: dict[str, dict[str, Details]] = {}
        self.copies: dict[str, Path] = {}
        self.listed_at = 0.0
        self.lock = threading.Lock()  # an SFTP connection serves one thread at a time
        with self.explained(f"cannot connect to {url}"):
            self.files, self.root = self.connect(project)
        self.scratch = tempfile.TemporaryDirectory(prefix="whctl-")

    @abstractmethod
    def connect(self, project: Path) -> tuple[Any, str]:
        """Returns the file system, and the path of the source's folder in it."""

    @abstractmethod
    def entries(self, path: str) -> list[Details]: ...

    @abstractmethod
    def details(self, path: str) -> Details: ...

    def list(self, folder: str) -> dict[str, bool]:
        return {name: details["type"] == "directory" for name, details in self._listing(folder).items()}

    def version(self, path: str) -> Version | None:
        folder, name = posixpath.split(path)
        details = self._listing(folder).get(name)
        return _version(path, details) if details and details["type"] == "file" else None

    def has_changed(self, path: str, version: Version) -> bool:
        with self.explained(f"{path} cannot be read"):
            return _version(path, self.details(self._full(path))).signature != version.signature

    def open(self, path: str) -> IO[bytes]:
        with self.explained(f"{path} cannot be read"):
            file: IO[bytes] = self.files.open(self._full(path), block_size=1 << 16)
        return file

    def fetch(self, path: str) -> Path:
        with self.explained(f"{path} cannot be downloaded"):
            if path not in self.copies:
                copy = Path(self.scratch.name, f"{len(self.copies)}{''.join(Path(path).suffixes[-2:])}")
                self.files.get_file(self._full(path), str(copy))
                self.copies[path] = copy
            return self.copies[path]

    def close(self) -> None:
        self.scratch.cleanup()

    def _listing(self, folder: str) -> dict[str, Details]:
        if folder not in self.listings:
            parent, name = posixpath.split(folder)
            if name and name not in (".", "..") and not self.list(parent).get(name):
                return {}
            with self.explained(f"{folder or self.url} cannot be listed"):
                path = self._full(folder)
                # S3's consoles mark a folder with an empty object of the folder's own name.
                found = (entry for entry in self.entries(path) if entry["name"].rstrip("/") != path.rstrip("/"))
                self.listings[folder] = {posixpath.basename(entry["name"].rstrip("/")): entry for entry in found}
                self.listed_at = time.time()
        return self.listings[folder]

    def _full(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, path))

    @contextmanager
    def explained(self, failure: str) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except (ConfigError, SourceError):
            raise
        except Exception as error:  # botocore and paramiko raise many kinds, with no base in common
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            for secret in self.address.secrets:
                cause = cause.replace(secret, "***")
            raise SourceError(f"{failure}: {cause.rstrip('.')}.") from None


def _version(path: str, details: Details) -> Version:
    modified: datetime = details.get("LastModified") or details["mtime"]
    identity = sha256(path.encode()).hexdigest()[:16]  # nothing here survives a rename
    stamp = details.get("ETag") or modified.timestamp()
    return Version(f"{identity}:{details['size']}:{stamp}", details["size"], modified.timestamp())


class _S3(_Remote):
    options = ("endpoint_url", "region", "profile", "anonymous")

    def connect(self, project: Path) -> tuple[Any, str]:
        address, given = self.address, self.address.options
        files = fsspec.filesystem(
            "s3",
            key=address.user or None,
            secret=address.password or None,
            anon=given.get("anonymous") == "true",
            profile=given.get("profile"),
            endpoint_url=given.get("endpoint_url"),
            client_kwargs={"region_name": given.get("region")},
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        return files, posixpath.join(address.host, address.database)

    def entries(self, path: str) -> list[Details]:
        try:
            return list(self.files.ls(path, detail=True))
        except FileNotFoundError:  # a folder exists only while it has files, so only a missing bucket is a failure
            self.files.call_s3("list_objects_v2", Bucket=self.address.host, Prefix=self.address.database, MaxKeys=1)
            return []

    def details(self, path: str) -> Details:
        return dict(self.files.info(path, refresh=True))

    def is_being_written(self, path: str, version: Version, settle_seconds: float) -> bool:
        return False  # an object appears only once it is whole


class _Sftp(_Remote):
    options = ("known_hosts", "key_file")

    def connect(self, project: Path) -> tuple[Any, str]:
        address, given = self.address, self.address.options
        logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback beside each error that it raises
        key_file = str(project / Path(given["key_file"]).expanduser()) if "key_file" in given else None
        has_login = bool(key_file or address.password)
        files = fsspec.filesystem(
            "sftp",
            host=address.host,
            port=address.port or 22,
            username=address.user or None,
            password=address.password or None,
            key_filename=key_file,
            look_for_keys=not has_login,
            allow_agent=not has_login,
            host_key_policy=_KnownHosts(project / Path(given.get("known_hosts", "~/.ssh/known_hosts")).expanduser()),
            timeout=_TIMEOUT_SECONDS,
            skip_instance_cache=True,
        )
        files.ftp.get_channel().settimeout(_TIMEOUT_SECONDS)
        if address.database.partition("/")[0] == "~":
            return files, files.ftp.normalize(".") + address.database[1:]
        return files, "/" + address.database

    def entries(self, path: str) -> list[Details]:
        return [
            self.details(entry["name"]) if entry["type"] == "link" else entry for entry in self.files.ls(path, True)
        ]

    def details(self, path: str) -> Details:
        return dict(self.files.info(path))

    def is_being_written(self, path: str, version: Version, settle_seconds: float) -> bool:
        # The server's clock may differ from ours, so the wait counts from when the file was seen.
        time.sleep(max(0.0, self.listed_at + settle_seconds - time.time()))
        return self.has_changed(path, version)

    def close(self) -> None:
        self.files.client.close()
        super().close()


class _KnownHosts(paramiko.MissingHostKeyPolicy):
    """Accepts only a key that is in the file. fsspec loads no known hosts, so paramiko asks this about every key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys = paramiko.HostKeys(str(path) if path.is_file() else None)

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if not self.keys.check(hostname, key):
            client.close()
            raise SourceError(
                f"the server's host key, {key.get_name()} {key.fingerprint}, is not in {self.path}. "
                "If its owner confirms that fingerprint, add the key to that file, as `ssh-keyscan` prints it."
            )
