"""Imports: those of an extra that may not be installed, and those that the garbage collector need not scan."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from whctl.common.errors import ConfigError


@contextmanager
def gc_frozen_imports() -> Iterator[None]:
    """Pauses garbage collection in the block, and exempts what it imported from later collections.

    Modules are never freed, and scanning them takes a sixth of a refresh that finds nothing to do.
    """
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()


def require_extra(module: str, extra: str, needed_by: str) -> None:
    if not find_spec(module):
        raise missing_extra(extra, needed_by)


def missing_extra(extra: str, needed_by: str) -> ConfigError:
    return ConfigError(f"{needed_by} needs a driver. In whctl's own folder, run: pip install '.[{extra}]'")
