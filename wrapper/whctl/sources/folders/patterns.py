"""Finds the files that a glob matches. It is not `glob.glob`, which takes a folder that it cannot list for an empty one."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

_SKIPPED = re.compile(
    r"^(?:\.|~\$)|^(?:__MACOSX|_temporary|_SUCCESS)$|(?:\.(?:part|partial|filepart|tmp|crdownload|swp)|~)$",
    re.IGNORECASE,
)

Lister = Callable[[str], dict[str, bool]]
"""Gives the names in a folder, each with whether it is a folder itself."""


def is_pattern(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def is_skipped(name: str) -> bool:
    """Whether a file or folder is hidden, unfinished, or a program's own."""
    return bool(_SKIPPED.search(name))


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def matches(listing: Lister, pattern: str) -> Iterator[tuple[str, str]]:
    """Yields each path that may match, and the rest of the pattern if the path is a zip archive that it leads into.

    A path whose last part has no wildcard need not exist.
    """
    return _matches(listing, "/" if pattern.startswith("/") else "", list(filter(None, pattern.split("/"))))


def _matches(listing: Lister, folder: str, parts: Sequence[str]) -> Iterator[tuple[str, str]]:
    first, *rest = parts or ["*"]
    if not is_pattern(first):
        names = {first: bool(rest) and not (is_archive(first) and listing(folder).get(first) is False)}
    else:
        names = {name: is_folder for name, is_folder in sorted(listing(folder).items()) if not is_skipped(name)}
    if first == "**":
        yield from _matches(listing, folder, rest)
    for name, is_folder in names.items():
        path = posixpath.join(folder, name)
        if first == "**":
            yield from _matches(listing, path, parts) if is_folder else ()
        elif not fnmatchcase(name, first):
            continue
        elif is_folder:
            yield from _matches(listing, path, rest) if rest else ()
        elif not rest or (is_archive(name) and is_archive(first)):
            yield path, "/".join(rest)
