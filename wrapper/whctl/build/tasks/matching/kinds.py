"""The kinds of column, and the levels at which two values of each kind can agree."""

from dataclasses import dataclass

KINDS = (
    "given_name",
    "family_name",
    "name",
    "title",
    "birth_date",
    "email",
    "phone",
    "address",
    "street_number",
    "city",
    "state",
    "postcode",
    "identifier",
    "other",
)


@dataclass(frozen=True)
class Level:
    """A level of agreement. `m` is its chance between two records of one person, and `u` between two strangers."""

    label: str
    condition: str  # SQL on the values {a} and {b}
    m: float
    u: float


@dataclass(frozen=True)
class Field:
    column: str  # in the table of cleaned records
    kind: str
    label: str  # in a reason


def edits(most: int, shortest: int = 4) -> str:
    # The distance is slow, and the lengths alone rule out most pairs.
    possible = f"abs(length({{a}}) - length({{b}})) <= {most} and greatest(length({{a}}), length({{b}})) >= {shortest}"
    return f"(case when {possible} then damerau_levenshtein({{a}}, {{b}}) <= {most} else false end)"


def alike(least: float) -> str:
    # DuckDB compares bytes, and the letters of a non-Latin alphabet share half of theirs. So only ASCII is compared.
    return f"(strlen({{a}}) = length({{a}}) and strlen({{b}}) = length({{b}}) and jaro_winkler_similarity({{a}}, {{b}}) >= {least})"


SAME = "{a} = {b}"
PREFIX = "(starts_with({a}, {b}) or starts_with({b}, {a}))"
SHORTER = "least(length({a}), length({b}))"
JUMBLED = "(length({a}) = length({b}) and list_sort(string_split({a}, '')) = list_sort(string_split({b}, '')))"
# Endings that make a different name, not a typo: Paul and Paula, Mario and Maria, Daniel and Danielle.
ENDING = "substr(greatest({a}, {b}), length(least({a}, {b})) + 1) in ('e', 'le', 'ne', 'te', 'ine', 'ette')"
OTHER_ENDING = (
    f"left({{a}}, 3) = left({{b}}, 3) and (ends_with({{a}}, 'a') <> ends_with({{b}}, 'a') or ({PREFIX} and {ENDING}))"
)
# A changed letter that is as likely a different name as a typo: John and Joan, Jayden and Kayden.
OTHER_LETTER = (
    f"(length({{a}}) = length({{b}}) and not {JUMBLED} and"
    " (length({a}) <= 5 or left({a}, 1) <> left({b}, 1) or right({a}, 1) <> right({b}, 1)))"
)
DAY_FOR_MONTH = "{a} = left({b}, 4) || substr({b}, 7, 2) || substr({b}, 5, 2)"
# A parent and a child of one name are further apart than this, however alike the digits are.
ONE_GENERATION = "abs(try_cast(left({a}, 4) as integer) - try_cast(left({b}, 4) as integer)) <= 14"
DAYS_APART = "abs(date_diff('day', try_strptime({a}, '%Y%m%d'), try_strptime({b}, '%Y%m%d')))"
# ann.lee1@ and ann.lee7@ are namesakes, and cards that were issued in a row went to different people.
RENUMBERED = "regexp_replace({a}, '[0-9]', '', 'g') = regexp_replace({b}, '[0-9]', '', 'g')"
IN_A_ROW = "left({a}, -2) = left({b}, -2)"

# Best level first; what meets none of them "differs". The chances are round figures for a business's customers,
# and only a start: training moves them as far as the data warrants.
LEVELS = {
    "given_name": (
        Level("same", SAME, 0.8, 5e-3),
        Level("initial", f"{SHORTER} = 1 and {PREFIX}", 0.02, 5e-3),
        Level("ends differently", OTHER_ENDING, 0.01, 1e-3),
        Level(
            "close",
            f"({edits(1)} or ({SHORTER} >= 3 and {PREFIX}) or ({SHORTER} >= 5 and {JUMBLED})) and not {OTHER_LETTER}",
            0.08,
            2e-3,
        ),
        Level("similar", f"{edits(1, 3)} or {edits(2, 5)} or {alike(0.85)}", 0.04, 1e-2),
    ),
    "family_name": (
        Level("same", SAME, 0.8, 1e-3),
        Level("close", f"{edits(1)} or {alike(0.93)}", 0.1, 1e-3),
        Level("similar", f"{edits(2, 5)} or {alike(0.85)}", 0.03, 5e-3),
    ),
    "birth_date": (
        Level("same", SAME, 0.85, 5e-5),
        Level("close", f"{DAY_FOR_MONTH} or ({ONE_GENERATION} and {edits(1)})", 0.08, 1.5e-3),
        Level("similar", f"{ONE_GENERATION} and ({edits(2)} or {DAYS_APART} <= 366)", 0.03, 4e-2),
        Level("years apart", ONE_GENERATION, 0.015, 0.35),
    ),
    "email": (
        Level("same", SAME, 0.7, 1e-7),
        Level("close", f"{edits(2, 10)} and not {RENUMBERED}", 0.08, 1e-4),
        Level("similar", f"{edits(4, 16)} or split_part({{a}}, '@', 1) = split_part({{b}}, '@', 1)", 0.04, 2e-3),
    ),
    "phone": (
        Level("same", SAME, 0.7, 1e-6),
        Level("close", f"{edits(1)} or ends_with({{a}}, {{b}}) or ends_with({{b}}, {{a}})", 0.08, 1e-4),
    ),
    "address": (
        Level("same", SAME, 0.6, 1e-4),
        Level("close", f"{edits(2, 8)} or {edits(1)}", 0.15, 5e-4),
        Level("similar", alike(0.88), 0.05, 5e-3),
    ),
    "street_number": (Level("same", SAME, 0.8, 2e-2),),
    "city": (
        Level("same", SAME, 0.75, 5e-2),
        Level("close", f"{edits(1)} or {edits(2, 6)} or {alike(0.9)}", 0.1, 5e-3),
    ),
    "state": (Level("same", SAME, 0.93, 0.3),),
    "postcode": (Level("same", SAME, 0.8, 5e-3), Level("close", edits(1), 0.08, 3e-2)),
    "identifier": (
        Level("same", SAME, 0.85, 1e-7),
        Level("close", f"{edits(1, 6)} and not {IN_A_ROW}", 0.05, 2e-5),
        Level("similar", edits(2, 6), 0.02, 2e-3),
    ),
    # Ms, Mr, Jr or Sr, taken from a name or a title. A Mr may be either of the last two.
    "generation": (
        Level("same", SAME, 0.9, 0.4),
        Level("close", "'mr' in ({a}, {b}) and 'ms' not in ({a}, {b})", 0.05, 0.05),
    ),
    "other": (Level("same", SAME, 0.8, 0.1), Level("close", edits(1, 5), 0.05, 2e-2)),
}
NAMES = ("given_name", "family_name")
PERSONAL = ("email", "phone", "identifier")  # a value belongs to one person, or one household
