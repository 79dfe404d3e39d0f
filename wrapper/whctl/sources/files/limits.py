"""The sizes past which a file is refused. Each is far above real use, and docs/files.md lists them."""

from whctl.common.errors import SourceError

FIELD_CHARACTERS = 10_000_000
LINE_CHARACTERS = 50_000_000
COLUMNS = 20_000
NESTING = 100
HEADER_WITHIN_ROWS = 200
IN_MEMORY_BYTES = 2 << 30
UNPACKED_RATIO = 300
UNPACKED_FREE_BYTES = 256 << 20


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_FREE_BYTES, UNPACKED_RATIO * packed):
        raise SourceError(
            f"it unpacks to over {UNPACKED_FREE_BYTES >> 20} MB and over {UNPACKED_RATIO} times its size, "
            "which is past the limit. If it is real data, unpack it, or save it as CSV."
        )


def check_columns(count: int, line: int) -> None:
    if count > COLUMNS:
        raise SourceError(f"line {line} has {count:,} columns. The limit is {COLUMNS:,}.")
