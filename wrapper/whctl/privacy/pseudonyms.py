"""The SQL of a personal key's pseudonym.

It depends only on the value and the landing's salt, so it is the same in every table and at every later reading. The pseudonym
of a pseudonym is itself, so landed rows and a source's rows can be compared alike.
"""

import hashlib

from whctl.common import sql

_BITS = {"tinyint": 7, "smallint": 15, "integer": 31, "bigint": 63}
TYPES = ("varchar", "uuid", "date", *_BITS)
"""The types that have pseudonyms."""


def pseudonym(value: str, kind: str) -> str:
    """Returns the SQL of a value's pseudonym, in that type. The connection needs `define_pseudonyms`."""
    return f"whctl_{kind}_pseudonym(try_cast({value} as {kind}))"


def is_pseudonym(text: str) -> str:
    return rf"regexp_full_match({text}, '(?i)(forgotten-[a-p]{{20}}(@example\.invalid)?|-9[0-9]{{17}}) *')"


def define_pseudonyms(con: sql.Connection, landing: str = "landing") -> str:
    """Creates the temporary macros that `pseudonym` calls, and returns the salt."""
    salt: str = sql.value(con, f"select salt from {landing}._whctl.landing")
    digest = f"sha256('{salt}' || lower(trim(cast(x as varchar))))"
    number = f"cast('0x' || left({digest}, 14) as bigint)"
    bodies = {
        "varchar": _of_text(salt, digest, number),
        "uuid": f"if(starts_with(cast(x as varchar), 'f0490773-0000'), x, cast('f04907730000' || left({digest}, 20) as uuid))",
        "date": f"if(x < date '0300-01-01', x, date '0002-01-01' + cast({number} % 100000 as integer))",
        **{kind: _of_integer(salt, kind, bits) for kind, bits in _BITS.items()},
    }
    con.execute(
        ";".join(f"create or replace temp macro whctl_{kind}_pseudonym(x) as {body}" for kind, body in bodies.items())
    )
    return salt


def _of_text(salt: str, digest: str, number: str) -> str:
    """Staging may join two tables by `lower`, `upper` or `trim`, or cast digits to a number, and that must still work.

    So a text with no letters gives digits, and one with letters gives letters in a case that follows from its own.
    """
    word = f"'forgotten-' || translate(left({digest}, 20), '0123456789', 'ghijklmnop') || if(contains(x, '@'), '@example.invalid', '')"
    mixed = f"""array_to_string(list_transform(
        string_split({word}, ''),
        lambda letter, place: if(substr(sha256('{salt}' || trim(x)), place, 1) > '7', upper(letter), letter)), '')"""
    return f"""if({is_pseudonym("x")}, x, case
        when lower(x) = upper(x) then '-9' || lpad(cast({number} as varchar), 17, '0')
        when x = lower(x) then {word}
        when x = upper(x) then upper({word})
        else {mixed} end || repeat(' ', length(x) - length(trim(x))))"""


def _of_integer(salt: str, kind: str, bits: int) -> str:
    """Maps the type's other numbers one to one onto its negative ones, since a hash this short would give two people the same."""
    constants = [int(hashlib.sha256(f"{salt}{step}".encode()).hexdigest(), 16) % 2**bits | 1 for step in range(4)]
    product = f"(xor(mixed, constant >> 1) * constant % {2**bits})"
    step = f"lambda mixed, constant: xor({product}, {product} >> {bits // 2})"
    shuffled = f"list_reduce(cast({constants} as hugeint[]), {step}, cast(x as hugeint))"
    return f"if(x < 0, x, cast(-1 - {shuffled} as {kind}))"
