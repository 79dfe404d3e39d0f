"""A cache on disk of what is slow to derive from installed programs and from macros, as Python keeps its bytecode.

dbt compiles every macro and builds its own schemas at each start, which takes longer than a small load does. No model or
setting is kept, so no secret is.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

_PROGRAMS = ("jinja2", "mashumaro", "dbt-common", "dbt-adapters", "dbt-core", "dbt-duckdb", "duckdb")


def cached(source: str, codec: Any, make: Callable[[], Any]) -> Any:
    """Returns what `make` gives, which depends on `source` and the programs alone. `codec` is `pickle` or `marshal`.

    A cache that is missing, damaged or not writable costs only time. Another user's is not loaded, since it is code.
    """
    path = _folder() / f"{hashlib.sha256(source.encode(errors='replace')).hexdigest()}.{codec.__name__}"
    with suppress(OSError), path.open("rb") as file:
        digest, content = file.read(32), file.read()
        if os.fstat(file.fileno()).st_uid == os.getuid() and hashlib.sha256(content).digest() == digest:
            return codec.loads(content)
    made = make()
    content = codec.dumps(made)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(content).digest() + content)
    return made


@cache
def _folder() -> Path:
    versions = "-".join([str(sys.implementation.cache_tag), *map(version, _PROGRAMS)])
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "whctl", versions)  # noqa: PTH111  never raises
