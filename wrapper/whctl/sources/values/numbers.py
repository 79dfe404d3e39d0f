"""Numbers as people type them. The first convention is a decimal point, the second a decimal comma."""

import re
from decimal import Context, Decimal

from whctl.config.types import DataType
from whctl.sources.values.reading import Reading, certain, unreadable

_EXACT = Context(prec=800)
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD"
_CURRENCY = re.compile(rf"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[¢-¥₠-₿]|kr\.?|Fr\.|zł|Kč|Ft|{_CODES}")
_SIGNED = re.compile(r"\((?P<bracketed>.*)\)|-(?P<leading>.*)|(?P<trailing>.*)-|\+?(?P<positive>.*)", re.DOTALL)
_EXPONENT = re.compile(r"(.*?)(?:[eE]([+-]?[0-9]{1,3}))?", re.DOTALL)
_LOOK_ALIKES = str.maketrans({"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_LOOK_ALIKES |= {ord(mark) + 0xFEE0: mark for mark in "0123456789+-.,"}  # their full-width forms
_SHORTENED_FROM = Decimal("1e11")  # a spreadsheet shows, and saves, 12 digits or more as 1.23457E+11


def _digits(point: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?P<group>[{group} '])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    return re.compile(rf"(?=.*[0-9])(?P<whole>[0-9]*|{thousands}{lakhs})(?:[{point}](?P<fraction>[0-9]*))?")


_CONVENTIONS = (_digits(".", ","), _digits(",", "."))


def read_written(text: str, declared: DataType) -> Reading:
    text = text.translate(_LOOK_ALIKES)
    if text.endswith("%"):
        return unreadable("a percentage could mean 5 or 0.05: declare the column varchar, and convert it in staging")
    currency = _CURRENCY.search(text)
    text = _CURRENCY.sub("", text, count=1).strip()
    if currency and text == "-":  # how an accounting format shows zero
        return certain("0")
    signed = _SIGNED.fullmatch(re.sub("(?<=[0-9][.,])--?$", "00", text))  # 12,- is a whole price, not a negative one
    assert signed and signed.lastgroup
    parts = _EXPONENT.fullmatch(signed[signed.lastgroup].strip())
    assert parts
    sign = "" if signed.lastgroup == "positive" else "-"
    plain: list[str | None] = []
    for convention in _CONVENTIONS:
        if not (digits := convention.fullmatch(parts[1])):
            plain.append(None)
            continue
        whole, fraction = re.sub("[^0-9]", "", digits["whole"]), digits["fraction"] or ""
        number = Decimal(f"{sign}0{whole}.{fraction}e{parts[2] or 0}")
        if int(parts[2] or 0) > len(fraction) and number.copy_abs() >= _SHORTENED_FROM and declared.kind != "float":
            return unreadable("its last digits were lost when a spreadsheet saved it with an exponent")
        plain.append(_plain(number))
    if plain == [None, None]:
        return unreadable("not a number")
    return Reading(plain[0], plain[1], unit=currency[0] if currency else None)


def read_stored(text: str, declared: DataType) -> Reading | None:
    """Parses a number that a machine stored, or returns None when the text is something else.

    Binary floating point cannot hold 0.3, so 0.30000000000000004 is 0.3 with noise, not a value that does not fit.
    """
    if re.fullmatch(r"-?(?:inf(?:inity)?|nan)", text, re.IGNORECASE):
        return certain(text) if declared.kind == "float" else unreadable("not a finite number")
    if not re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?", text):
        return None
    number = Decimal(text)
    if declared.kind != "float" and ("e" in text.lower() or len(number.normalize(_EXACT).as_tuple().digits) >= 14):
        last_place = Decimal(1).scaleb(-declared.scale)
        nearest = number.quantize(last_place, context=_EXACT) if number.adjusted() < 40 else number
        noise = min(max(last_place.scaleb(-6), number.copy_abs().scaleb(-15)), last_place.scaleb(-2))
        if _EXACT.subtract(number, nearest).copy_abs() <= noise:
            number = nearest
    return certain(_plain(number))


def _plain(number: Decimal) -> str:
    return format(number.normalize(_EXACT), "f") if number else "0"
