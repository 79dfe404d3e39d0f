"""The one place where an expected failure becomes a message and an exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from whctl.common.errors import WhctlError
from whctl.common.storage import explaining_storage


@contextmanager
def exiting_on_errors() -> Iterator[None]:
    try:
        with explaining_storage():
            yield
    except WhctlError as error:
        _fail(str(error), error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.", 1)


def _fail(message: str, status: int) -> None:
    from whctl.cli.output import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
