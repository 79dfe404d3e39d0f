"""Tells the parts of a file's name that change from one delivery to the next from those that stay."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations

from whctl.config.formats import stem_of
from whctl.config.names import snake_case
from whctl.sources.files.shapes import MONTHS
from whctl.sources.folders.dates import pattern_of, written_date

_WEEKDAYS = "mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
_STARTS_A_WORD = r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
_ENDS_A_WORD = r"(?:(?![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
_RANDOM = r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?<![A-Za-z0-9])(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{6,}(?![A-Za-z0-9])"
_CHANGING = rf"{_RANDOM}|[0-9]+(?:st|nd|rd|th|Z|AM|PM)?{_ENDS_A_WORD}|[0-9]+|{_STARTS_A_WORD}(?i:{MONTHS}|{_WEEKDAYS}){_ENDS_A_WORD}"
_RUN = re.compile(rf"(?:{_CHANGING})(?:(?:[-_ .,:+]*|T|[-_ ]+(?:to|at)[-_ ]+)(?:{_CHANGING}))*")
_COPY = re.compile(r" ?\([0-9]+\)$")
_PART_OF_A_WORD = re.compile(r"(?i)(?<![a-z])(?!(?:q|w|wk|week|fy|h|p|part)[0-9])[a-z]+[0-9]{1,3}(?![0-9])")
_NAMELESS = ("part", "data", "file", "export", "c", "snappy", "part_c_snappy", "part_snappy", "zstd", "gz")
_DATE_FORMS = [
    mark.join(fields) + clock
    for fields in (("%Y", "%m", "%d"), ("%d", "%b", "%Y"), ("%b", "%d", "%Y"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"),
                   ("%Y", "%m"), ("%b", "%Y"), ("%Y", "%b"), ("%m", "%Y"), ("%Y",))
    for mark in ("", "_", "-", ".", " ", "/")
    for clock in (("_%H%M%S", "-%H%M%S", "T%H%M%S", "%H%M%S", "_%H%M", "-%H%M", "") if len(fields) == 3 else ("",))
]  # fmt: skip


def _split(path: str) -> tuple[list[str], str]:
    """Returns a path's folders and its stem, without a browser's ` (1)`, and its extension."""
    stem = stem_of(path)
    return [
        _COPY.sub("", part.removesuffix(".zip")) + ".zip" * part.endswith(".zip") for part in stem.split("/")
    ], path[len(stem) :]


def shape(path: str) -> str:
    """Returns what the paths of one table's files have in common."""
    parts, extension = _split(path)
    fixed = "/".join(_RUN.sub("*", re.sub("=.*", "=*", part)) for part in parts)
    return fixed + extension.lower().removesuffix(".gz")


def will_change(path: str) -> bool:
    """Whether the next delivery is likely to have another name. The 500 of `sp500` is part of a word."""
    return "=" in path.rpartition("/")[0] or bool(_RUN.search(_PART_OF_A_WORD.sub("", stem_of(path))))


def tells_a_time(path: str) -> bool:
    return bool(re.search(rf"(?:19|20)[0-9][0-9]|[0-9]{{6}}|{_STARTS_A_WORD}(?i:{MONTHS}){_ENDS_A_WORD}", path))


def literal(path: str) -> str:
    return _written(glob.escape(path))


def patterns(paths: Sequence[str]) -> Iterator[str]:
    """Yields globs for these files and those that will follow them, the loosest first. Each may miss some of the paths."""
    parts, extension = _split(paths[-1])
    if len({_split(path)[1] for path in paths}) > 1:
        extension = extension.removesuffix(".gz") + "*"

    def loose(run: re.Match[str]) -> str:
        return "[0-9]*" if run[0][0].isdigit() and not re.match(_RANDOM, run[0]) else "*"

    def tight(run: re.Match[str]) -> str:
        return re.sub(_CHANGING, lambda part: "[0-9]" * len(part[0]) if part[0].isdigit() else "*", run[0])

    for wildcard in (loose, lambda _: "*", tight):
        fixed = [re.sub("=.*", "=*", _RUN.sub(wildcard, glob.escape(part))) for part in parts]
        if not (len(paths) > 1 or will_change(paths[0])):
            fixed = list(map(glob.escape, parts))
        stem = "/".join(re.sub(r"(?<!\*)(?=\.zip$)", "*", part) for part in fixed)
        yield _written(stem + "*" * (not stem.endswith("*")) + extension)
        yield _written(f"{stem}[. (]*{extension[1:]}")


def _written(pattern: str) -> str:
    """Hides from dbt, and from `${NAME}`, a brace in a file's name."""
    return pattern.replace("{", "?")


def table_name(path: str, *, is_series: bool) -> list[str]:
    """Returns the words that stay in each part of the path, for those that have any."""
    parts = [part.removesuffix(".zip") for part in _split(path)[0] if "=" not in part]
    names = [name for part in parts if (name := snake_case(_RUN.sub(" ", part) if is_series else part))]
    return list(dict.fromkeys(names[:-1] if len(names) > 1 and names[-1] in _NAMELESS else names))


def date_form(paths: Sequence[str]) -> str | None:
    """Returns how the date is written in all of these names: a strptime pattern, "" for ISO's, or None if it is not plain."""
    if _all_have("", paths):
        return ""
    for form in _DATE_FORMS:
        rest = {re.sub(r"\([0-9]+\)", "", pattern_of(form).sub("", stem_of(path))) for path in paths}
        # With more digits left over, one date could stand for several deliveries.
        is_whole_date = "%d" in form or not any(will_change(f"{text}.x") for text in rest)
        swapped = form.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
        if is_whole_date and _all_have(form, paths):
            is_ambiguous = form[:2] in ("%d", "%m") and "%d" in form and "%m" in form and _all_have(swapped, paths)
            return None if is_ambiguous else form
    return None


def telling_number(paths: Sequence[str], form: str | None, name: str) -> str | None:
    """Returns a regular expression with a group of this name, for the one number that differs between paths of the same date."""
    if form is None:
        return None
    numbers, dates = [re.findall("[0-9]+", path) for path in paths], [written_date(path, form) for path in paths]
    places = {
        index
        for one, other in combinations(range(len(paths)), 2)
        if dates[one] == dates[other]
        for index, (a, b) in enumerate(zip(numbers[one], numbers[other], strict=False))
        if a != b
    }
    if len(places) != 1 or any(len(each) <= min(places) for each in numbers):
        return None
    return "^[^0-9]*" + "[0-9]+[^0-9]+" * places.pop() + f"(?P<{name}>[0-9]+)"


def _all_have(form: str, paths: Sequence[str]) -> bool:
    with suppress(ValueError):
        return all((date := written_date(path, form)) and 1970 <= date.year < 2100 for path in paths)
    return False
