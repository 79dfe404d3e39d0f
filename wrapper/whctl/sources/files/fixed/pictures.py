"""COBOL pictures and usages: how many bytes a field takes, and what they mean."""

import math
import re
import struct
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from whctl.common.errors import ConfigError

Usage = Literal["display", "packed", "binary", "native binary", "float", "double"]

USAGES: dict[str, Usage] = {
    "DISPLAY": "display",
    **dict.fromkeys(("COMP-3", "COMPUTATIONAL-3", "PACKED-DECIMAL", "PACKED"), "packed"),
    **dict.fromkeys(
        ("COMP", "COMPUTATIONAL", "COMP-0", "COMPUTATIONAL-0", "COMP-4", "COMPUTATIONAL-4", "BINARY"), "binary"
    ),
    **dict.fromkeys(("COMP-5", "COMPUTATIONAL-5"), "native binary"),
    **dict.fromkeys(("COMP-1", "COMPUTATIONAL-1"), "float"),
    **dict.fromkeys(("COMP-2", "COMPUTATIONAL-2"), "double"),
}
LONGEST_RECORD = 1_000_000

# In a zoned decimal, the sign shares a byte with a digit. The last run is how ASCII compilers write a minus.
_OVERPUNCHED = {
    mark: (sign, str(digit))
    for sign, marks in (("", "{ABCDEFGHI"), ("-", "}JKLMNOPQR"), ("-", "pqrstuvwxy"))
    for digit, mark in enumerate(marks)
}


@dataclass(frozen=True)
class Picture:
    size: int
    usage: Usage = "display"
    is_number: bool = False
    scale: int = 0
    """Digits after the implied point. Negative when the picture ends in P."""
    signed: bool = False
    digits: int = 0


def picture(text: str | None, usage: Usage = "display", *, sign_is_separate: bool = False) -> Picture:
    if usage in ("float", "double"):
        return Picture(4 if usage == "float" else 8, usage, is_number=True)
    if not text:
        raise ConfigError("it has no picture")
    if sum(int(count) for count in re.findall(r"\(([0-9]{1,9})\)", text)) > LONGEST_RECORD:
        raise ConfigError(f"PIC {text} is longer than the limit of {LONGEST_RECORD:,}")
    symbols = re.sub(r"(.)\(([0-9]{1,9})\)", lambda found: found[1] * int(found[2]), text.upper())
    if re.fullmatch("[XA9B0/]+", symbols) and re.search("[XA/]", symbols) and usage == "display":
        return Picture(len(symbols))
    is_plain = re.fullmatch("S?(?:9*V?9*|V?P+9+|9+P+V?)", symbols)
    is_edited = re.fullmatch(r"S?[-+$9Z*B0,]*[.V]?[-+9Z*B0]*(?:CR|DB)?", symbols) and usage == "display"
    if not (is_plain or is_edited) or not re.search("[9Z*$+-]", symbols) or len(symbols) > 80:
        raise ConfigError(f"PIC {text}{'' if usage == 'display' else f' as {usage}'} is not supported")
    digits, bare = symbols.count("9"), symbols.lstrip("S")
    if "P" in bare:
        scale = len(bare.lstrip("V")) if bare.endswith("9") else -bare.count("P")
    else:
        scale = len(re.findall("[9Z*]", bare.partition("V")[2]))
    if usage == "display":
        size = len(re.sub("[SVP]", "", symbols)) + sign_is_separate
    elif usage == "packed":
        size = digits // 2 + 1
    else:
        size = (
            2
            if digits <= 4
            else 4
            if digits <= 9
            else 8
            if digits <= 18
            else math.ceil((digits * math.log2(10) + 1) / 8)
        )
    return Picture(
        size,
        usage,
        is_number=True,
        scale=scale,
        signed=sign_is_separate or bool(re.search("[-+SCD]", symbols)),
        digits=digits,
    )


def display_number(text: str, picture: Picture) -> str | None:
    """Returns a zoned or an edited number in plain form. Raises ValueError when the characters are not one."""
    written, text = text, text.strip(" \0")
    if not text:
        return None
    if picture.scale and picture.size == picture.digits and written.endswith(" ") and "." not in text:
        raise ValueError(f"{written!r} ends in blanks, so its decimal point has no place")
    sign = ""
    if text.endswith(("CR", "DB")):
        sign, text = "-", text[:-2]
    elif text[-1] in _OVERPUNCHED:
        sign, text = _OVERPUNCHED[text[-1]][0], text[:-1] + _OVERPUNCHED[text[-1]][1]
    elif text[0] in _OVERPUNCHED:
        sign, text = _OVERPUNCHED[text[0]][0], _OVERPUNCHED[text[0]][1] + text[1:]
    parts = re.fullmatch(r"([-+]?)[ $*]*((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)(?:\.[0-9]+)?) *([-+]?)", text)
    if not parts or not parts[2] or (parts[1] and parts[3]):
        raise ValueError(f"{text!r} is not a zoned decimal")
    if not picture.signed and "-" in (sign, parts[1], parts[3]):
        raise ValueError(f"{written!r} is negative, and its picture has no sign")
    digits = parts[2].replace(",", "")
    return _plain(sign or parts[1] or parts[3], digits, 0 if "." in digits else picture.scale)


def stored_number(data: bytes, picture: Picture, floats: str | None) -> str | None:
    """Returns a packed, binary or floating-point number in plain form. Raises ValueError when the bytes are not one."""
    if picture.usage == "packed":
        if set(data) in ({0x00}, {0x20}, {0x40}):  # never written: low values or blanks
            return None
        nibbles = data.hex()
        if not nibbles[:-1].isdigit() or nibbles[-1].isdigit():
            raise ValueError(f"x'{nibbles}' is not a packed decimal")
        return _plain("-" if nibbles[-1] in "bd" else "", nibbles[:-1], picture.scale)
    if picture.usage in ("float", "double"):
        if floats == "ieee":
            return repr(struct.unpack(">f" if len(data) == 4 else ">d", data)[0])
        # IBM's hexadecimal form: a sign bit, a power of 16 in excess of 64, and a fraction.
        size = math.ldexp(int.from_bytes(data[1:]), 4 * ((data[0] & 0x7F) - 64) - 8 * (len(data) - 1))
        return repr(-size if data[0] & 0x80 else size)
    number = int.from_bytes(data, signed=picture.signed)
    if set(data) in ({0x20}, {0x40}) and number >= 10**picture.digits:  # blanks, not a number that the picture allows
        return None
    return _plain("", str(number), picture.scale)


def _plain(sign: str, digits: str, scale: int) -> str:
    return format(Decimal(f"{sign}{digits}e{-scale}"), "f")
