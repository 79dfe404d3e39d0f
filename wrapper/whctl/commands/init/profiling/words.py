"""Guesses what a snake-case name means. Wherever the data can decide, it overrules these guesses."""

import re
from collections.abc import Callable

_ENDINGS = re.compile(
    "(?<=[a-z]{2})(price|discount|rate|pct|percent|qty|quantity|ytd|date|number|cost|amt|amount|level|time|hours|lastyear|year|sequence|frequency|guid)$"
)
_BEGINNINGS = re.compile(
    "^(last|min|max|per(?=assembly|unit|day|hour)|average|unit(?=[pc])|standard|scheduled|planned)(?=[a-z]{3})"
)
_WHOLE_WORDS = re.compile(
    "(?:corpo|sepa|accu|gene|mode|ope|ibe)rate$|(?:up|candi|vali|man)date$|^min(?:ute|us)|lifetime|overtime|^last_"
)


def spaced(name: str) -> str:
    """Puts apart the common words that a name has run together, as `unitprice` and `salesytd` do."""

    def split(word: str) -> list[str]:
        if _WHOLE_WORDS.search(word) or not (found := _ENDINGS.search(word) or _BEGINNINGS.search(word)):
            return [word]
        return [*split(word[: found.start()]), found[0], *split(word[found.end() :])]

    return "_".join(part for word in name.split("_") for part in split(word) if part)


def _has(words: str) -> Callable[[str], bool]:
    pattern = re.compile(rf"(?:^|_)(?:{words})\d*(?:_|$)")
    return lambda name: bool(pattern.search(name) or pattern.search(spaced(name)))


def _ends(words: str) -> Callable[[str], bool]:
    pattern = re.compile(rf"(?:^|_)(?:{words})$")
    return lambda name: bool(pattern.search(name))


_KEY_WORDS = "id|key|code|no|nr|num|number|ref|sku|uuid|guid"

is_fractional = _has("hours?|weight|duration|distance|km|kg|miles|rate|height|temperature")
is_picture = _has("photo|picture|image|img|logo|thumbnail|avatar|blob|attachment")
is_key_like = _ends(_KEY_WORDS + r"|[a-z]{3,}(?<!pa)(?<!val)(?<!vo)id|[a-z]{4,}key")
is_position = _ends("line|linenumber|position|pos|seq|sequence|item|row|index")
is_digits_as_text = _has(
    r"zip|\w*code|\w*phone|fax|mobile|tel|extension|iban|isbn|ean|upc|gtin|ssn|(?:account|card)_(?:number|no)"
    r"|plz|postal|postleitzahl|blz|bsb|fips|geoid|mcc|sic|naics|sku|cusip"
)
is_code = _ends(
    "no|nr|num|\\w*number|\\w*nummer|ref|reference|account|acct|\\w*konto|version|cheque|check|invoice|card"
)
is_whole = _has(
    r"qty|quantity|count|units|items|number_of|num|n|year|month|week|day|days|age|rank|visits|views|clicks|stock|on_hand|\w*anzahl"
)
is_money = _has(
    "price|amount|cost|total|subtotal|fee|tax|revenue|salary|balance|payment|charge|refund|sales|paid|debit|credit|betrag|bedrag|montant|importe|saldo"
)
is_event = _has(
    r"trans\w*|txn?|order|invoice|payment|receipt|sale|entry|record|row|line|event|booking|ticket|transfer|doc\w*|item|charge|unique"
)
is_described = _has(
    r"\w*name|id|code|no|number|ref\w*|type|status|method|date|at|on|currency|note|card|by|reason|description|terms"
)
is_name = _ends(r"\w*name|title|label")
is_label = _ends(r"\w*name|title|label|description|email|subject")
is_stamp = _has(r"(?:last_?)?(?:updated?|modified|changed|edited)(?:at|on|date)?")
is_about_signing_in = _has(r"pass\w*|pwd?|pin|token|login|e_?mail")
is_audit = _has(
    r"(?:last_?)?(?:updated?|modified|changed|edited|created?|inserted|loaded|synced)|last_(?:log|seen|visit|activ|purchas|order|sign)\w*|row_?version"
)
is_personal_date = _has(r"birth\w*|born|dob|hired?|founded")
is_deadline = _has(r"expir\w+|due|deadline|required|promised|expected")
is_effective = _has(r"effective\w*|valid_?(?:from|since)")
is_end = _has(r"end(?:s|ed|date)?|until|till|thru|through|(?:valid|effective|date)_?to|to_?date|expir\w+")
is_line = _ends(r"\w*(?:line|item|detail)s?")
is_moment = _ends(r"at|on|ts|time|timestamp|date|day|dt|\w*datum|fecha|buchungstag")
is_list_of_keys = _ends("ids|codes|keys|skus|refs")
is_contact = _has(r"\w*phone|tel|mobile|fax|e_?mail|extension|url|website|home_?page|contact|notes?|comments?")
is_counter = _has(
    r"count|stock|on_hand|on_order|balance|points|visits|views|logins|lifetime|total|score|\w+_to_date|[ymq]td|last_?year|hours|leave|bonus"
)
is_ratio = _has(
    r"price|discount$|rate|ratio|percent\w*|pct|avg|average|score|rating|unit_cost|per|temperature|pulse|pressure|height"
    r"|min|max|standard|last|factor|\w*preis|prix|precio|prijs|\w*kurs|taux|tasa"
)
is_level = _has("balance|stock|on_hand|level")
is_not_a_quantity = _has(
    "year|month|week|day|hour|status|state|type|kind|flag|is|has|rank|priority|version|lat|lon|lng|latitude|longitude|age"
    "|bin|shelf|aisle|floor|revision|sequence|frequency|number$"
)
is_size = _has(
    "weight|size|length|width|height|depth|area|capacity|volume|lat|lon|lng|latitude|longitude|cost|salary|limit|population"
)
"""It describes a thing, however much it varies from one to the next."""
points_upward = _has("parent|manager|supervisor|boss|head|to|by")


def without_key_word(name: str) -> str:
    return re.sub(rf"(?:^|_)(?:{_KEY_WORDS})$|(?<=[a-z]{{3}})id$|(?<=[a-z]{{4}})key$", "", name)
