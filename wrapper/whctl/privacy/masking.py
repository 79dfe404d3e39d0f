"""`mask: hash`: the SQL of a value's keyed hash, which is HMAC-SHA-256 in hexadecimal."""

import hashlib
import hmac
import os
from collections.abc import Collection

from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.privacy.editing import Cells, Edit
from whctl.privacy.pseudonyms import is_pseudonym

KEY_VARIABLE = "WHCTL_HASH_KEY"
_SHORTEST_KEY = 16
_BLOCK = 64


def define_hash(con: sql.Connection, needed_by: str) -> str:
    """Gives the connection the key, as a variable so that no error can quote it. Returns a hash that identifies the key."""
    key = os.fsencode(os.environ.get(KEY_VARIABLE, ""))
    if len(key) < _SHORTEST_KEY:
        raise ConfigError(
            f"{needed_by} has `mask: hash`, which needs a secret of at least {_SHORTEST_KEY} characters in the environment "
            f"variable {KEY_VARIABLE}. `openssl rand -hex 32` makes one. Keep it for as long as the landing."
        )
    block = (hashlib.sha256(key).digest() if len(key) > _BLOCK else key).ljust(_BLOCK, b"\0")
    for name, pad in (("inner", 0x36), ("outer", 0x5C)):
        con.execute(f"set variable whctl_{name}_key = ?", [bytes(byte ^ pad for byte in block)])
    return hmac.new(key, b"the key of mask: hash", "sha256").hexdigest()[:16]


def keyed_hash(text: str) -> str:
    return f"sha256(getvariable('whctl_outer_key') || unhex(sha256(getvariable('whctl_inner_key') || encode({text}))))"


def masked(value: str) -> str:
    """Returns the SQL of a value as it is landed.

    Staging cannot tidy a hash, so an email is put in lower case first, and a card's digits are closed up.
    """
    text = f"trim(cast({value} as varchar))"
    tidied = f"""case when contains({text}, '@') then lower({text})
        when regexp_full_match({text}, '(?:[0-9][ -]?){{12,19}}') then translate({text}, ' -', '') else {text} end"""
    return f"if({text} = '', '', {keyed_hash(tidied)})"


def is_hidden(text: str) -> str:
    return f"({is_pseudonym(text)} or regexp_full_match({text}, '[0-9a-f]{{64}}'))"


def masking(names: Collection[str], cells: Cells) -> Edit:
    return Edit({name: (f"{cells[name]} is not null", masked(cells[name])) for name in names if name in cells})


def masking_history(names: Collection[str], cells: Cells, *, may_be_hashes: bool) -> Edit:
    """Masks values that were landed in clear. The id of a row with no key was made from them, so it is made anew."""

    def is_clear(cell: str) -> str:
        return f"coalesce(not {(is_hidden if may_be_hashes else is_pseudonym)(cell)}, false)"

    changes = {name: (is_clear(cells[name]), masked(cells[name])) for name in names if name in cells}
    if row_id := cells.get("_row_id"):
        changes["_row_id"] = "true", f"cast(left({keyed_hash(f'cast({row_id} as varchar)')}, 32) as uuid)"
    return Edit(changes)
