"""Decides which columns must not be landed, and which are personal, by their names and their values."""

import re

from whctl.commands.init.profiling import secret_values, words
from whctl.commands.init.profiling.inventory import ColumnProfile, Inventory, TableProfile, relation
from whctl.commands.init.profiling.secret_values import BANK_ACCOUNT, CARD, CREDENTIAL, EMAIL, HASH, NATIONAL_ID
from whctl.common import sql
from whctl.common.rows import Rows
from whctl.config import sensitive_names as names
from whctl.config.types import data_type

_SAMPLE = 200
_SHORT_CODE = re.compile("[A-Z]{2,5}|[0-9]{1,3}")
"""A currency's token, or a connector's number of pins."""
_MOST_OWN_ACCOUNTS = 10


def is_named_as_a_credential(table: TableProfile, column: ColumnProfile) -> bool:
    """Whether its name is enough, so that it is never read."""
    is_a_key = column in table.linked and words.is_key_like(column.name)
    is_of_a_session = names.may_be_a_credential(column.name) and re.search("session|login|reset", table.name)
    return bool(names.is_credential(column.name) or is_of_a_session) and not (
        names.is_about_a_value(column.name) or is_a_key
    )


def classify(con: sql.Connection, inventory: Inventory) -> None:
    """Call it once keys and references are known, since a secret that is one is masked, so that it still joins."""
    for table in inventory.tables:
        found = {column: secret_values.kind_of(_sample(con, table, column)) for column in table.kept}
        has_people = _has_people(table, found)
        for column, kind in found.items():
            column.secret = _secret(con, table, column, kind, has_people=has_people)
            column.personal = None if column.secret else _personal(table, column, kind, has_people=has_people)
    pairs = [
        pair
        for table in inventory.tables
        for reference in table.references
        for pair in zip(reference.columns, reference.parent.key, strict=True)
    ]
    for _ in inventory.tables:  # a key is the same in every table that has it
        for column, key in pairs:
            column.secret = key.secret = key.secret or column.secret
            column.personal = column.personal or key.personal
    for table in list(inventory.tables):
        for column in (column for column in table.kept if column.secret):
            column.least = column.middle = column.greatest = column.personal = None
            column.remarks = []
            if column in table.linked or not table.settings.get(
                "header", True
            ):  # with no header, it keeps the others in place
                column.type, column.spelling = data_type("varchar"), {}
            else:
                column.left_out = column.secret
        if table.files and any(column.secret for column in table.columns):
            table.settings["reject_text"] = False
            table.samples = {}
        if not table.kept:
            inventory.leave_out(table, "it has only columns that are left out")


def personal_columns(inventory: Inventory) -> Rows:
    rows = []
    for table in inventory.tables:
        if personal := [column.name for column in table.kept if column.personal]:
            rows.append([table.name, ", ".join(personal), "personal: true"])
        rows += [
            [table.name, column.name, f"mask: hash, since it is {column.secret}"]
            for column in table.kept
            if column.secret
        ]
    return Rows(["table", "columns", "declared"], rows)


def _sample(con: sql.Connection, table: TableProfile, column: ColumnProfile, value: str = "{}") -> list[str]:
    if column.type.kind not in ("text", "integer", "decimal"):
        return []
    text = f"trim(cast({table.slot(column)} as varchar))"
    text = value.replace("{}", rf"regexp_replace({text}, '\.0*$', '')" if column.type.kind == "decimal" else text, 1)
    query = f"select text from (select distinct {text} as text from {relation(table)}) where text <> '' order by hash(text) limit {_SAMPLE}"
    return [text for (text,) in con.execute(query).fetchall()]


def _secret(
    con: sql.Connection, table: TableProfile, column: ColumnProfile, kind: str | None, *, has_people: bool
) -> str | None:
    name, is_linked = column.name, column in table.linked
    is_plain = not names.is_about_a_value(name) and column.type.kind in ("text", "integer", "decimal")
    is_surrogate = is_linked and name.endswith("id") and not names.is_national_id(name)
    if kind == CREDENTIAL or (kind == HASH and not is_linked and not words.is_key_like(name)):
        return kind
    if (
        is_plain
        and not (is_linked and words.is_key_like(name))
        and names.may_be_a_credential(name)
        and (column.type.kind == "text" or name.endswith("pin"))
        and (has_people or not all(map(_SHORT_CODE.fullmatch, _sample(con, table, column))))
    ):
        return CREDENTIAL
    is_named_as_one = names.is_national_id(name) or (has_people and names.is_tax_id(name))
    if (is_plain and is_named_as_one) or (kind == NATIONAL_ID and not is_surrogate):
        return NATIONAL_ID
    if kind == BANK_ACCOUNT or (is_plain and names.is_bank_account(name) and not is_surrogate):
        is_own = column.distinct <= _MOST_OWN_ACCOUNTS and table.rows - column.nulls >= 3 * column.distinct
        return None if is_own else BANK_ACCOUNT  # a statement's own account tells its rows from another's
    if re.search("loyalty|member|gift|library|bonus", f"{table.name} {name}") and is_linked:
        return None
    if kind == CARD and not (is_surrogate and column.distinct < 5):
        return CARD
    if (
        is_plain
        and names.is_card_number(name)
        and any(len(re.sub(r"\D", "", value)) >= 12 for value in _sample(con, table, column))
    ):
        return CARD
    return _secret_inside(con, table, column) if column.type.kind == "text" and not is_linked else None


def _secret_inside(con: sql.Connection, table: TableProfile, column: ColumnProfile) -> str | None:
    """Searches every row, since one is enough. Numbers that mostly fail their check are of some other kind."""
    for what, (pattern, has_form, is_valid) in secret_values.IN_TEXT.items():
        found = list(filter(has_form, _sample(con, table, column, f"regexp_extract({{}}, {sql.text(pattern)}, 1)")))
        if found and sum(bool(is_valid(value)) for value in found) >= 0.6 * len(found):
            return f"text with {what} in it"
    return None


def _has_people(table: TableProfile, kinds: dict[ColumnProfile, str | None]) -> bool:
    own = [
        column.name
        for column in kinds
        if column.type.kind in ("text", "date", "timestamp") and not column.name.endswith("id")
    ]
    has_a_persons_own = EMAIL in kinds.values() or any(
        names.is_birth_date(name) or names.is_contact(name) for name in own
    )
    return names.holds_people(table.name) or (has_a_persons_own and not names.holds_organisations(table.name))


def _personal(table: TableProfile, column: ColumnProfile, kind: str | None, *, has_people: bool) -> str | None:
    name, is_text = column.name, column.type.kind == "text"
    if names.is_birth_date(name) and not words.is_stamp(name):
        return "a birth date"
    if kind == EMAIL and not names.holds_organisations(table.name):
        return EMAIL
    if names.is_about_a_value(name) or (name.endswith("id") and not names.is_persons_name(name)):
        return None
    if kind == BANK_ACCOUNT or (is_text and (names.is_bank_account(name) or names.is_card_number(name))):
        return "an account or a card"
    if is_text and (names.is_persons_name(name) or (has_people and names.is_own_name(name))):
        return "a name"
    if names.holds_organisations(table.name) and not names.is_another_partys(name):
        return None
    if names.is_contact(name) and (is_text or column.type.kind == "integer") and len(column.greatest or "12345") > 4:
        return EMAIL
    if names.is_address(name) and column not in table.key and column.type.kind in ("text", "integer"):
        return "an address"
    return (
        "notes on a person"
        if names.is_about_a_person(name) and (has_people or names.holds_details(table.name))
        else None
    )
