"""Failures that whctl expects. Each message gives the cause and the remedy, and the CLI prints it as it is."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class WhctlError(Exception):
    exit_status = 1
    to_record: str | None = None
    """What the record of the load says in place of the message, if that may quote a value which must reach no file."""


class ConfigError(WhctlError):
    """The command line or the project's declarations are wrong."""

    exit_status = 2


class SourceError(WhctlError):
    """A source could not be read, or what it delivered was refused."""


class MissingColumnsError(SourceError):
    """A file or table lacks a declared column."""


class DroppedError(SourceError):
    """A connection or its snapshot was lost, and another attempt may succeed."""


class MemoryBoundError(SourceError):
    """A step that cannot work from disk needed more memory than it was allowed."""


class LostChangesError(SourceError):
    """A log or a change table no longer has every change since the cursor."""


class StorageError(WhctlError):
    """The disk is full, or one of whctl's own files is damaged."""


class BusyError(WhctlError):
    """Another process holds something that this command needs."""


def failed_in(script: Path, error: BaseException) -> str:
    """Returns a message that a user's script failed, and on which of its own lines."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
    return f"{script.name} failed on line {lines[-1]}" if lines else f"{script.name} failed"


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Puts the file's name in front of the message of a read error in the block."""
    try:
        yield
    except SourceError as error:
        if file:
            error.args = (f"{file}: {error}",)
        raise
    except OSError as error:
        raise SourceError(f"{file + ': ' if file else ''}cannot be read: {error.strerror}.") from None
