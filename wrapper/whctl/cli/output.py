"""Prints results to stdout, and progress and warnings to stderr."""

import csv
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from decimal import Decimal
from itertools import count, islice
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from whctl.cli.options import Format
from whctl.common.rows import Rows

_MOST_TABLE_ROWS = 1000


def printable(text: str) -> str:
    """Escapes control characters, so that text from a source cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def print_rows(result: Rows, output: Format) -> None:
    if output == Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(result.columns)
        writer.writerows(map(_as_text, row) for row in result.rows)
    elif output == Format.json:
        names = _distinct(list(result.columns))
        print("[", end="")
        for index, row in enumerate(result.rows):
            print("," if index else "", _as_json(dict(zip(names, row, strict=True))), sep="\n", end="")
        print("\n]")
    else:
        _print_table(result)


def save_rows(result: Rows, path: Path) -> None:
    """Writes the format that the name ends in. A file that is there stays until the new one is whole."""
    from whctl.common.spreadsheet import write_sheet

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        if path.suffix.lower() == ".xlsx":
            write_sheet(result, draft, _as_text)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file, redirect_stdout(file):
                print_rows(result, Format(path.suffix.lower()[1:]))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    print(f"Wrote {printable(str(path))}.", file=sys.stderr)


def print_sections(sections: dict[str, Rows]) -> None:
    for title, result in sections.items():
        if result.rows:
            print(title, end="\n\n")
            _print_table(result)
            print()


def print_earlier_months(by_fact: dict[str, list[str]]) -> None:
    if months := sorted({month for months in by_fact.values() for month in months}):
        named = ", ".join(months) if len(months) <= 4 else f"{len(months)} months from {months[0]} to {months[-1]}"
        print(f"This changed an earlier month: {named}, in {', '.join(by_fact)}. `whctl diff` says why.")


def terminal_width() -> int | None:
    """A pipe has no width to fold to, unless COLUMNS gives one."""
    console = Console()
    return console.width if console.is_terminal or os.environ.get("COLUMNS", "").isdecimal() else None


def _print_table(result: Rows) -> None:
    rows = list(islice(result.rows, _MOST_TABLE_ROWS + 1))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(result.columns):
        is_number = any(type(row[index]) in (int, float, Decimal) for row in rows)
        table.add_column(Text(printable(name)), justify="right" if is_number else "left", overflow="fold")
    for row in rows[:_MOST_TABLE_ROWS]:
        table.add_row(*(Text(printable(_as_text(cell))) for cell in row))
    console = Console()
    if not terminal_width():
        console.width = Measurement.get(console, console.options.update_width(1_000_000), table).maximum
    console.print(table)
    if len(rows) > _MOST_TABLE_ROWS:
        print(f"Only the first {_MOST_TABLE_ROWS:,} rows are shown. --format csv gives them all.", file=sys.stderr)


def _as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool() | list() | dict() | tuple():
            return _as_json(value)
        case Decimal():
            return format(value, "f")
        case bytes():
            return value.hex()
    return str(value)


def _as_json(value: Any) -> str:
    """Returns the value as JSON. Decimals are written as exact numbers, which the json module cannot do."""
    match value:
        case dict():
            return (
                "{"
                + ", ".join(
                    f"{json.dumps(str(key), ensure_ascii=False)}: {_as_json(item)}" for key, item in value.items()
                )
                + "}"
            )
        case list() | tuple():
            return "[" + ", ".join(map(_as_json, value)) + "]"
        case Decimal():
            return format(value, "f")
        case float() if not math.isfinite(value):
            return json.dumps(str(value))
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def _distinct(names: list[str]) -> list[str]:
    """Numbers repeated names, since a JSON object would lose one of two columns with the same name."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{n}" for n in count(1) if f"{name}_{n}" not in names)
        distinct.append(next(each for each in numbered if each not in distinct) if name in distinct else name)
    return distinct


class _Progress:
    """On a terminal, one line that shows the current step. In a log, a line per table and model."""

    def __init__(self) -> None:
        self.console = Console(stderr=True)
        self.spinner = self.console.status("") if self.console.is_terminal else None

    def step(self, text: str) -> None:
        if self.spinner:
            self.spinner.update(Text(printable(text)))
        elif not text.startswith(("Reading", "Testing")):
            print(f"{printable(text)}\n", end="", file=sys.stderr, flush=True)  # in one write, since dbt has threads

    def warn(self, text: str) -> None:
        self.console.print(Text.assemble(("Warning: ", "yellow"), printable(text)), soft_wrap=True)


@contextmanager
def showing_progress() -> Iterator[_Progress]:
    progress = _Progress()
    with progress.spinner or nullcontext():
        yield progress
