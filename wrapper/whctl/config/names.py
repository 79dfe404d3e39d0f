"""Matches a declared name to a source's own spelling of it."""

import difflib
import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """The name without case, accents, blanks or punctuation: `Customer Id` and `customer_id` fold alike."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    return "".join(c for c in letters if c.isalnum() or (c > "\u036f" and unicodedata.category(c)[0] == "M")) or name


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid word, or all of them when none is near."""
    choices = list(valid)
    near = difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    return f"Did you mean `{near[0]}`?" if near else f"Choose from: {', '.join(choices) or '(none)'}."
