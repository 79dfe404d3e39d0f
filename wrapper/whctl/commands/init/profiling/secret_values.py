"""Recognises card numbers, IBANs, national ids, hashes and emails by their form and their check digits."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from stdnum import iban, luhn

CARD = "a card number"
NATIONAL_ID = "a national id"
BANK_ACCOUNT = "a bank account"
HASH = "a hash"
CREDENTIAL = "a password or token"
EMAIL = "contact details"

_CARD_IN_TEXT = (
    r"(?:^|[^0-9A-Za-z.-])([2-6]\d{12,18}|[2-6]\d{3}(?:(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?:$|[^0-9A-Za-z])"
)
_SSN_IN_TEXT = r"(?i)(?:ssn|social sec\w*)\D{0,16}(\d{3}[ -]?\d\d[ -]?\d{4})(?:$|\D)"
_PASSWORD_IN_TEXT = (
    r"""(?i)(://[^/\s:@]+:[^/\s@]+@|(?:password|passwd|pwd|api_?key|secret|access_?token)(?:"\s*:\s*"|=)[^\s"&;]{3})"""
)
_CARD = re.compile(r"4\d{15}(\d{3})?|(5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_CREDENTIAL = re.compile(
    r"\$(2[abxy]|argon2\w*|scrypt|pbkdf2[\w-]*|[1567PHy])\$.{20,}|(pbkdf2|scrypt|bcrypt|argon2|sha\d+|md5)[\w:]*\$.+\$.+"
    r"|\{S?(SHA|MD5)\d*\}.{20,}|AQAAAA[\w+/=]{60,}"
    r"|eyJ[\w-]+\.[\w-]+\.[\w-]+|[sr]k_(live|test)_\w{10,}|AKIA[0-9A-Z]{16}|gh[pousr]_\w{30,}|-----BEGIN [A-Z ]*PRIVATE KEY.*",
    re.DOTALL,
)
_HASH = re.compile(
    r"(?i:(0x|\\x|\*)?(?=.*[a-f])([0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}))|[\w+/]{27}=|[\w+/]{43}=|[\w+/]{86}=="
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_NINO = re.compile(r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]")
_BY_FORM = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "es.dni": r"\d{8}-?[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\w{10}",
    "se.personnummer": r"\d{6}(\d\d)?[-+]\d{4}",
    "fi.hetu": r"\d{6}[-+A]\d{3}\w",
    "cz.rc": r"\d{6}/\d{4}",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "mx.curp": r"[A-Z]{4}\d{6}[HM]\w{7}",
    "cn.ric": r"\d{17}[\dX]",
}
"""The national ids whose form is their own, each with its module in python-stdnum."""
_BY_CHECK_DIGIT = (
    "nl.bsn",
    "pl.pesel",
    "br.cpf",
    "in_.aadhaar",
    "fr.nir",
    "no.fodselsnummer",
    "ro.cnp",
    "za.idnr",
    "tr.tckimlik",
    "de.idnr",
)
_FEWEST_TELLING = 8
"""One number in ten has the right check digit by chance."""


def kind_of(values: Sequence[str]) -> str | None:
    """Returns what most of these distinct values are, if that is known."""

    def share(is_one: Callable[[str], object]) -> float:
        return sum(bool(is_one(value)) for value in values) / len(values)

    if not values:
        return None
    if share(_CREDENTIAL.fullmatch) >= 0.3:
        return CREDENTIAL
    if share(is_card) >= 0.6:
        return CARD
    if share(iban.is_valid) >= 0.5:
        return BANK_ACCOUNT
    if (
        share(_NINO.fullmatch) >= 0.9
        or share(lambda value: any(_is_id(name, value) for name, form in _BY_FORM.items() if re.fullmatch(form, value)))
        >= 0.7
    ):
        return NATIONAL_ID
    is_digits = len(values) >= _FEWEST_TELLING and share(re.compile(r"[\d ]{9,21}").fullmatch) >= 0.95
    if is_digits and any(share(partial(_is_id, name)) >= 0.95 for name in _BY_CHECK_DIGIT):
        return NATIONAL_ID
    return HASH if share(_HASH.fullmatch) >= 0.9 else EMAIL if share(_EMAIL.fullmatch) >= 0.5 else None


def is_card(value: str) -> bool:
    return has_form_of_a_card(value) and luhn.is_valid(re.sub("[ -]", "", value))


def has_form_of_a_card(value: str) -> bool:
    return bool(_CARD.fullmatch(re.sub("[ -]", "", value)))


def _is_id(module: str, value: str) -> bool:
    return bool(import_module(f"stdnum.{module}").is_valid(value))


IN_TEXT: dict[str, tuple[str, Callable[[str], object], Callable[[str], object]]] = {
    "card numbers": (_CARD_IN_TEXT, has_form_of_a_card, is_card),
    "national ids": (_SSN_IN_TEXT, bool, bool),
    "passwords": (_PASSWORD_IN_TEXT, bool, bool),
}
"""What is sought in free text: a pattern for DuckDB with one group, whether a match has the form, and whether it is valid."""
