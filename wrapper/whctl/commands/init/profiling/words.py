"""Guesses what a snake-case name means. Wherever the data can decide, it overrules these guesses."""

import re
from collections.abc import Callable


def _has(words: str) -> Callable[[str], bool]:
    pattern = re.compile(rf"(?:^|_)(?:{words})\d*(?:_|$)")
    return lambda name: bool(pattern.search(name))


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
is_deadline = _has(r"expir\w+|due")
is_moment = _ends(r"at|on|ts|time|timestamp|date|day|dt|\w*datum|fecha|buchungstag")
is_list_of_keys = _ends("ids|codes|keys|skus|refs")
is_contact = _has(r"\w*phone|tel|mobile|fax|e_?mail|extension|url|website|home_?page|contact|notes?|comments?")
is_counter = _has(
    r"count|stock|on_hand|on_order|balance|points|visits|views|logins|lifetime|total|score|\w+_to_date|ytd"
)
is_ratio = _has(
    r"price|discount$|rate|ratio|percent\w*|pct|avg|average|score|rating|unit_cost|per|temperature|pulse|pressure|height"
)
is_level = _has("balance|stock|on_hand|level")
is_not_a_quantity = _has(
    "year|month|week|day|hour|status|state|type|kind|flag|is|has|rank|priority|version|lat|lon|lng|latitude|longitude|age"
)
points_upward = _has("parent|manager|supervisor|boss|head|to|by")


def without_key_word(name: str) -> str:
    return re.sub(rf"(?:^|_)(?:{_KEY_WORDS})$|(?<=[a-z]{{3}})id$|(?<=[a-z]{{4}})key$", "", name)
