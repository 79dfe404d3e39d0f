"""Failures that whctl expects. Each message gives the cause and the way out, and the CLI prints it as it is."""


class WhctlError(Exception):
    exit_status = 1


class ConfigError(WhctlError):
    """The command line or the project's declarations are wrong."""

    exit_status = 2


class SourceError(WhctlError):
    """A source could not be read, or what it delivered was refused."""


class MissingColumnsError(SourceError):
    """A file or table lacks a declared column."""


class DroppedError(SourceError):
    """A connection was lost, and another attempt may succeed."""


class MemoryBoundError(SourceError):
    """A step that cannot work from disk needed more memory than it was allowed."""


class LostChangesError(SourceError):
    """A log or a change table no longer has every change since the cursor."""


class BusyError(WhctlError):
    """Another process holds something that this command needs."""
