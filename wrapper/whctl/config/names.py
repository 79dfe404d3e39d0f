"""Matches a declared name to a source's own spelling of it."""

import difflib
import re
import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """Returns the name without case, accents, blanks or punctuation: `Customer Id` and `customer_id` fold alike."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    return "".join(c for c in letters if c.isalnum() or (c > "\u036f" and unicodedata.category(c)[0] == "M")) or name


def snake_case(name: str) -> str:
    """Turns `InvoiceLine`, `Invoice Line` or `INVOICE-LINE` into `invoice_line`. The result folds as the name does."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not "\u0300" <= c <= "\u036f")
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", letters).casefold()
    spaced = "".join(c if c.isalnum() or unicodedata.category(c)[0] == "M" else " " for c in words)
    return unicodedata.normalize("NFC", "_".join(spaced.split()))


def unique_name(wanted: str, taken: Iterable[str]) -> str:
    """Returns the name, with a number after it if it is taken."""
    taken = set(taken)
    return next(name for n in range(1, len(taken) + 2) if (name := wanted if n == 1 else f"{wanted}_{n}") not in taken)


def suggestion(name: str, valid: Iterable[str], most: int = 1) -> str:
    """Returns a sentence that names the nearest valid words, or all of them when none is near."""
    choices = list(valid)
    near = " or ".join(f"`{each}`" for each in _nearest(name, choices, most))
    return f"Did you mean {near}?" if near else f"Choose from: {', '.join(choices) or '(none)'}."


def stem(name: str) -> str:
    """Strips separators and plural endings, so that the singular and plural of a name compare equal."""
    return re.sub(
        "(?:ies|y|is|(?<=[sxh])es|(?<!s)s)$", "", name.replace("_", "").replace("people", "person")
    ).removesuffix("e")


def _nearest(name: str, choices: list[str], most: int) -> list[str]:
    """A word that is only a slip away has no rivals."""
    slips = difflib.get_close_matches(name, choices, n=most, cutoff=0.85)
    return slips or difflib.get_close_matches(name, choices, n=most, cutoff=0.5)
