"""Writes a macro call, formatted as a person would. Strings are written with repr(), which Jinja can read."""

from typing import Any

_WIDTH = 116


def macro_call(macro: str, *positional: Any, **named: Any) -> str:
    arguments = [("", value) for value in positional] + [(f"{name}=", value) for name, value in named.items() if value]
    on_one_line = f"{{{{ {macro}({', '.join(label + _inline(value) for label, value in arguments)}) }}}}\n"
    if len(on_one_line) <= _WIDTH:
        return on_one_line
    return f"{{{{ {macro}(\n{''.join(_lines(label, value, 1) for label, value in arguments)}) }}}}\n"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return (
            repr(value[0]) if len(value) == 1 and isinstance(value[0], str) else f"[{', '.join(map(_inline, value))}]"
        )
    return repr(value)


def _lines(label: str, value: Any, depth: int) -> str:
    indent = "    " * depth
    if len(indent + label + _inline(value)) < _WIDTH or not isinstance(value, dict | list):
        return f"{indent}{label}{_inline(value)},\n"
    items = (
        [(f"{key!r}: ", item) for key, item in value.items()]
        if isinstance(value, dict)
        else [("", item) for item in value]
    )
    opening, closing = ("{", "}") if isinstance(value, dict) else ("[", "]")
    return f"{indent}{label}{opening}\n{''.join(_lines(*item, depth + 1) for item in items)}{indent}{closing},\n"
