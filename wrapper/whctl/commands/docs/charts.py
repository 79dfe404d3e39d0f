"""Bar charts of the loads. Positions are percentages, so that a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from whctl.commands.docs.loads import Bar, Loads
from whctl.common.progress import counted

_FEWEST_POSITIONS = 12


@dataclass(frozen=True)
class Mark:
    x: float
    width: float
    height: float
    label: str
    has_failed: bool


@dataclass(frozen=True)
class Chart:
    title: str
    summary: str
    top: str
    marks: list[Mark]


def charts(loads: Loads) -> list[Chart]:
    rows, rejects = sum(bar.rows for bar in loads.bars), sum(bar.rejects for bar in loads.bars)
    timed = [bar.seconds for bar in loads.bars if bar.seconds is not None]
    longest = f"at most {duration(max(timed))}" if timed else "not recorded"
    return [
        _chart(loads, "Rows landed", f"{rows:,} in all", lambda bar: bar.rows, "{:,.0f}".format),
        _chart(loads, "Rows rejected", f"{rejects:,} in all", lambda bar: bar.rejects, "{:,.0f}".format),
        _chart(
            loads, "Duration" if loads.period == "load" else "Longest load", longest, lambda bar: bar.seconds, duration
        ),
    ]


def duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{round(seconds / size, 1):g} {unit}"


def _chart(
    loads: Loads, title: str, summary: str, figure: Callable[[Bar], float | None], spell: Callable[[float], str]
) -> Chart:
    top = _round_up(max(figure(bar) or 0 for bar in loads.bars))
    pitch = 100 / (loads.bars[-1].position + 1)
    width = 0.8 * min(pitch, 100 / _FEWEST_POSITIONS)
    marks = []
    for bar in loads.bars:
        value = figure(bar)
        label = f"{bar.starts:%Y-%m-%d %H:%M}: {'not recorded' if value is None else spell(value)}"
        label += f", {counted(bar.loads, 'load')}" * (bar.loads > 1) + f", {bar.failed:,} failed" * (bar.failed > 0)
        height = max(100 * value / top, 1.5) if value and value > 0 else 0  # a small value must still show
        marks.append(Mark((bar.position + 0.5) * pitch - width / 2, width, height, label, bar.failed > 0))
    return Chart(title, summary, spell(top), marks)


def _round_up(value: float) -> float:
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return float(next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= value))
