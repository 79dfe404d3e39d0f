"""Reads a COBOL copybook into a layout. A clause that would move fields in a way not understood here is refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from whctl.common.errors import ConfigError
from whctl.sources.files import limits
from whctl.sources.files.fixed.layout import Field, Layout
from whctl.sources.files.fixed.pictures import LONGEST_RECORD, USAGES, Picture, Usage, picture

_TOKEN = re.compile(r"""[A-Z]?'[^']*'|[A-Z]?"[^"]*"|\.(?=\s|$)|\S+?(?=[.,;]?(?:\s|$))""")
_NO_EFFECT = {"USAGE", "IS", "SIGN", "LEADING", "TRAILING", "CHARACTER", "JUST", "JUSTIFIED", "RIGHT", "BLANK", "WHEN"}
_NO_EFFECT |= {"ZERO", "ZEROS", "ZEROES", "GLOBAL", "EXTERNAL", "TIMES", ",", ";"}
_NAMING = {"VALUE", "VALUES", "INDEXED", "ASCENDING", "DESCENDING"}
_UNSUPPORTED = {"SYNC", "SYNCHRONIZED", "POINTER", "INDEX", "NATIONAL", "DISPLAY-1", "COMP-6", "COMP-X", "GROUP-USAGE"}
_CLAUSES = {
    "PIC",
    "PICTURE",
    "REDEFINES",
    "OCCURS",
    "DEPENDING",
    "SEPARATE",
    *USAGES,
    *_NO_EFFECT,
    *_NAMING,
    *_UNSUPPORTED,
}


@dataclass
class _Item:
    level: int
    name: str
    pic: str | None = None
    usage: Usage | None = None
    sign_is_separate: bool = False
    redefines: str | None = None
    occurs: int | None = None
    depending_on: str | None = None
    children: list["_Item"] = field(default_factory=list)


def parse_copybook(text: str) -> Layout:
    open_items = [_Item(0, "")]
    for words in _sentences(text):
        if not re.fullmatch("[0-9]{1,2}", words[0]):
            raise ConfigError(f"{words[0]} is not supported: expected a level number")
        if int(words[0]) in (66, 88):  # other names for the same bytes, or for values
            continue
        item = _item(int(words[0]), words[1:])
        while open_items[-1].level >= item.level:
            open_items.pop()
        parent = open_items[-1]
        if item.level == 1 and parent.children:  # each 01 is another view of the record
            item.redefines = parent.children[0].name
        item.usage = item.usage or parent.usage
        item.sign_is_separate |= parent.sign_is_separate and (item.pic or "S").startswith("S")
        parent.children.append(item)
        open_items.append(item)
    if not open_items[0].children:
        raise ConfigError("it declares no fields")
    layout = _lay_out(open_items[0], "")
    _check_counted(layout)
    return layout


def _check_counted(layout: Layout) -> None:
    """Refuses an OCCURS DEPENDING ON that is not last in the record, or whose count is not a number field.

    Any field after a table of varying size would have no fixed position.
    """
    counters = {found.counted_by[0] for found in layout.fields if found.counted_by}
    fixed = [found for found in layout.fields if not found.counted_by]
    table_start = min((found.start for found in layout.fields if found.counted_by), default=layout.length)
    if len(counters) > 1 or any(found.start >= table_start for found in fixed):
        raise ConfigError("OCCURS DEPENDING ON is supported only once, at the end of the record")
    if unknown := counters - {found.name for found in fixed if found.picture.is_number}:
        raise ConfigError(f"OCCURS DEPENDING ON {unknown.pop()} names no number in the record")


def _sentences(text: str) -> Iterator[list[str]]:
    lines = [line for line in text.upper().replace("\x1a", "").splitlines() if line.strip()]
    # In the fixed format, columns 1 to 6 and 73 on hold no code, and column 7 marks a comment.
    is_fixed = all(re.match(r".{0,6}$|\s*\t|\s*\*|(?:[ 0-9]{6}|\S{6})[ */D-]", line) for line in lines)
    is_fixed = is_fixed and not any(re.match(r" {0,4}[0-9]{1,2} +[A-Z]", line) for line in lines)
    code = []
    for line in lines:
        if is_fixed and "\t" not in line:
            line = "" if line[6:7] in ("*", "/", "D") else line[7:72]
        if not re.match(r"\s*(?:\*|(?:EJECT|SKIP[123])\.?\s*$)", line):
            code.append(line.partition("*>")[0])
    words: list[str] = []
    for token in [*_TOKEN.findall("\n".join(code)), "."]:
        if token != ".":
            words.append(token)
        elif words:
            yield words
            words = []


def _item(level: int, words: list[str]) -> _Item:
    item = _Item(level, words.pop(0) if words and words[0] not in _CLAUSES else "FILLER")
    if not 1 <= level <= 49:
        raise ConfigError(f"{item.name}: level {level} is not supported")

    def argument(*optional: str) -> str:
        while words and words[0] in optional:
            words.pop(0)
        if not words:
            raise ConfigError(f"{item.name}: a clause is cut short")
        return words.pop(0)

    while words:
        word = words.pop(0)
        if word in ("PIC", "PICTURE") and not item.pic:
            item.pic = argument("IS")
        elif word == "REDEFINES":
            item.redefines = argument()
        elif word == "OCCURS":
            count = argument()
            count = argument("TO") if words[:1] == ["TO"] else count
            if not re.fullmatch("[1-9][0-9]{0,8}", count):
                raise ConfigError(f"{item.name}: OCCURS {count} is not supported")
            item.occurs = int(count)
        elif word == "DEPENDING":
            item.depending_on = argument("ON")
        elif word == "SEPARATE":
            item.sign_is_separate = True
        elif word in USAGES:
            item.usage = USAGES[word]
        elif word in _NAMING:
            while words and words[0] not in _CLAUSES:
                words.pop(0)
        elif word not in _NO_EFFECT:
            raise ConfigError(f"{item.name}: {word} is not supported, or a full stop is missing before it")
    return item


def _lay_out(item: _Item, group: str) -> Layout:
    """Returns the layout of one item's fields, with offsets from 0."""
    if item.children and item.pic:
        raise ConfigError(f"{item.name}: a group cannot have a picture")
    one = _lay_out_group(item) if item.children else _lay_out_elementary(item, group)
    if item.children and item.name and all(f.picture.usage == "display" and not f.counted_by for f in one.fields):
        one.fields.append(Field(item.name, 0, Picture(one.length), group))  # a date in three parts can be read whole
    if not item.occurs:
        return one
    if item.occurs * one.length > LONGEST_RECORD or item.occurs * len(one.fields) > limits.COLUMNS:
        raise ConfigError(f"{item.name}: past the limit of {LONGEST_RECORD:,} bytes or {limits.COLUMNS:,} fields")
    if any(found.counted_by for found in one.fields):
        raise ConfigError(f"{item.name}: OCCURS DEPENDING ON inside another OCCURS is not supported")
    fields = [
        replace(
            found,
            name=re.sub(r"((?:_[0-9]+)*)$", rf"_{nth}\1", found.name, count=1),
            start=found.start + (nth - 1) * one.length,
            counted_by=(item.depending_on, nth) if item.depending_on else None,
        )
        for nth in range(1, item.occurs + 1)
        for found in one.fields
    ]
    return Layout(fields, item.occurs * one.length)


def _lay_out_elementary(item: _Item, group: str) -> Layout:
    try:
        shape = picture(item.pic, item.usage or "display", sign_is_separate=item.sign_is_separate)
    except ConfigError as error:
        raise ConfigError(f"{item.name}: {error}") from None
    return Layout([Field(item.name, 0, shape, group)], shape.size)


def _lay_out_group(item: _Item) -> Layout:
    layout, starts, placed, count = Layout(), dict[str, int](), [], 0
    for child in item.children:
        if child.redefines and child.redefines not in starts:
            raise ConfigError(f"{child.name}: it REDEFINES {child.redefines}, which is not before it at its level")
        starts[child.name] = starts[child.redefines] if child.redefines else layout.length
        placed.append((child, starts[child.name], _lay_out(child, item.name)))
        layout.length = max(layout.length, starts[child.name] + placed[-1][2].length)
        if layout.length > LONGEST_RECORD or (count := count + len(placed[-1][2].fields)) > limits.COLUMNS:
            raise ConfigError(f"past the limit of {LONGEST_RECORD:,} bytes or {limits.COLUMNS:,} fields")
    group_starts = [start for child, start, _ in placed if child.children]
    for child, start, part in placed:
        record_type = child.name if child.children and group_starts.count(start) > 1 else None
        layout.fields += [
            replace(f, start=start + f.start, record_type=f.record_type or record_type) for f in part.fields
        ]
    return layout
