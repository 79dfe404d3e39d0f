"""Guesses from a name whether a column holds a secret or personal data, and whether a table holds people.

A long word is looked for anywhere in the name, so that `PasswordHash` and `passwordhash` are alike. A short one must stand alone.
"""

import re
from collections.abc import Callable

from whctl.config.names import snake_case

_PEOPLE = (
    "person|people|customer|client|user|member|employee|staff|patient|student|pupil|teacher|doctor|guest|donor|subscriber|"
    "lead|candidate|applicant|driver|passenger|tenant|resident|citizen|buyer|shopper|holder|worker|volunteer|contact|"
    "kunde|mitarbeiter|cliente|klant|usuario|utilisateur"
)
_OTHER_PARTIES = (
    f"{_PEOPLE}|ship|shipping|shipto|bill|billing|billto|delivery|recipient|sender|payer|beneficiary|card|cust"
)
_NAME_PARTS = (
    "(?:first|last|middle|given|family|full|maiden|nick|sur|fore|legal|preferred|birth|vor|nach|familien)names?"
    "|prenom|apellido|cognome|achternaam|voornaam"
)
_BIRTH = "birthda(?:te|y)|dateofbirth|birthdt|bornon|geburts(?:datum|tag)|geboortedatum|datedenaissance|fecha(?:de)?nacimiento"


def _matching(anywhere: str, alone: str = "(?!)") -> Callable[[str], bool]:
    apart = rf"(?:^|_)(?:{alone})\d*(?:_|$)"
    return lambda name: bool(
        re.search(anywhere, snake_case(name).replace("_", "")) or re.search(apart, snake_case(name))
    )


is_about_a_value = _matching(
    "(?:count|limit|used|type|typeid|changed|updated|expiry|expires|expired|required|verified|confirmed|enabled|status"
    "|length|policy|promotion|optin|optout|consent|changedat|updatedat|expiresat|sentat|resetdate|changedate)$",
    "(?:at|on|date)$|^(?:is|has)",
)
"""It says something about a password or an address, and is not one."""
is_credential = _matching(
    "passw(?:or)?[dt]|pass(?:hash|phrase|code|salt)|(?:hashed|encrypted|user)p(?:ass|wd?)$|pwd(?:hash|salt|$)|^pw(?:hash|salt)"
    "|.secret(?!ar)|secret(?!ar|s?$)|credential|(?:api|private|access|auth|session|signing|encryption|licen[cs]e)key"
    "|(?:access|refresh|auth|api|reset|session|bearer|csrf|oauth|remember|verification|confirmation)token|tokenhash"
    "|security(?:answer|stamp|code)|(?:recovery|backup|reset)codes?$|totp|cv[vc]2?$|kennwort|contrasena|motdepasse|wachtwoord",
    "pwd|cvv|cvc|otp|(?:temp|tmp|user|admin|initial)_pw",
)
may_be_a_credential = _matching("(?:token|salt)$", "token|salt|^secrets?$|^pass$|pw|pin$|pin_hash")
is_card_number = _matching(
    "card(?:number|num|no|nr)$|cc(?:number|num|no)$|(?:credit|debit|payment)card$|kartennummer", "pan|^card$"
)
is_national_id = _matching(
    "national(?:id|insurance|identi|number)|social(?:security|insurance)|taxpayerid|passport(?:$|n[ou]|id)|aadhaa?r"
    "|drivers?licen[cs]e(?:$|n[ou]|id)|drivinglicen[cs]e|personnummer|codicefiscale|birthnumber|rodnecislo|steuerid"
    "|^(?:employee|customer|emp|cust)?ssn(?:no|number)?$|nhs(?:no|number)|govern?mentid|personal(?:id|identity)(?:number|code)",
    "ssn|nino|bsn|dni|cpf|pesel|nric|itin|ni_(?:no|number)",
)
is_tax_id = _matching("tax(?:id|no|number|ref)$", "tin|utr")
"""It is a national id if it is a person's."""
is_bank_account = _matching("iban$|^iban|bankaccount(?:$|n[ou])", "iban")

is_own_name = _matching(f"^(?:{_NAME_PARTS}|{_BIRTH}|[fl]name|dob|born)$|^(?:display|contact|person)?name$")
"""It names the row's own subject, if that is a person."""
is_persons_name = _matching(
    f"{_NAME_PARTS}|(?:{_OTHER_PARTIES}|manager|owner|reviewer|author|spouse|guardian|screen|login)names?$|^(?:(?:ship|bill|deliver)to|recipient|addressee|attention)$|nameoncard|^login(?:id)?$|^[fl]name$"
)
is_birth_date = _matching(_BIRTH, "dob|born")
is_contact = _matching(
    "email|mailaddress|phone|telefon|^mobile(?:n[ou].*)?$|(?:^|client|remote|last|login)ip(?:addr.*)?$|ipaddress",
    "tel|fax|mobile|cell|mail|ip",
)
is_address = _matching(
    "address(?!id|key)|(?:ship|bill|deliver|mail|home)(?:ping|ing|y|to)?line[0-9]$|street|post(?:al)?code|zipcode|housen[ou]|strasse|adresse|direccion|postleitzahl",
    "addr|zip|plz",
)
is_about_a_person = _matching("^(?:notes?|comments?|bio|resume|photo(?:path|url)|avatar(?:url)?|latitude|longitude)$")
is_another_partys = _matching(f"^(?:{_OTHER_PARTIES.replace('employee|staff|', '')}).+")
"""It starts with the name of a party who is not on the staff, as `ship_name` does."""

is_staff = _matching(
    "employee|staff|sales(?:rep|person|man)|manager|supervisor|agent|clerk|cashier|assign|approver|referr|reportsto|mitarbeiter",
    "rep|emp|by$",
)
"""It names someone who handles a row, which need not be about them."""
_SIDES = {
    "from": _matching("^(?:sender|payer|originator|giver|caller)", "^from|^source"),
    "to": _matching("^(?:recipient|receiver|payee|beneficiary|destination|callee)", "^to|^target"),
}


def side_of(name: str) -> str | None:
    """Returns which of a transfer's or a message's two parties it names, if either."""
    return next((side for side, is_named in _SIDES.items() if is_named(name)), None)


holds_people = _matching(f"(?:{_PEOPLE})[sn]?$")
holds_details = _matching("(?:address|phone|email|location|adresse|profile|detail|card|device)(?:e?s|n|numbers?)?$")
"""The table holds a part of someone's record, such as an address."""
holds_organisations = _matching(
    "(?:store|shop|supplier|vendor|compan(?:y|ie)|warehouse|branche?|office|shipper|carrier|product|site|plant|bank|"
    "publisher|department|organi[sz]ation|region|territor(?:y|ie)|cit(?:y|ie)|countr(?:y|ie)|district|propert(?:y|ie))s?$"
)
