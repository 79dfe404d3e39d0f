"""Unless BANK_DATA names a folder of real files, writes a small made-up sample in the same layout to data/."""

import os
import random
from datetime import date, timedelta
from pathlib import Path

HEADERS = {
    "district": "A1;A2;A3;A4",
    "account": "account_id;district_id;frequency;date",
    "client": "client_id;birth_number;district_id",
    "disp": "disp_id;client_id;account_id;type",
    "card": "card_id;disp_id;type;issued",
    "loan": "loan_id;account_id;date;amount;duration;payments;status",
    "trans": "trans_id;account_id;date;type;operation;amount;balance;k_symbol",
}
LAST_DAY = date(1994, 12, 31)

Tables = dict[str, list[list[object]]]


def add(tables: Tables, name: str, *cells: object) -> int:
    """Returns the new row's id."""
    row = [f"{cell:%y%m%d}" if isinstance(cell, date) else cell for cell in cells]
    tables[name].append([len(tables[name]) + 1, *row])
    return len(tables[name])


def add_account(tables: Tables, rng: random.Random) -> None:
    district, opened = rng.randint(1, 6), date(1993, 1, 1) + timedelta(rng.randrange(300))
    account = add(tables, "account", district, "POPLATEK MESICNE", opened)
    holdings = []
    for role in ["OWNER", "DISPONENT"][: rng.choice([1, 1, 2])]:
        # A woman's birth number has 50 added to its month.
        birth_number = f"{rng.randint(30, 75)}{rng.randint(1, 12) + rng.choice([0, 50]):02}{rng.randint(1, 28):02}"
        holdings.append(add(tables, "disp", add(tables, "client", birth_number, district), account, role))
    card = rng.random() < 0.3 and add(tables, "card", holdings[0], rng.choice(["classic", "gold"]), opened)
    loan = rng.random() < 0.2 and add(tables, "loan", account, opened, 36_000, 36, 1000, "C")

    kinds = [("PRIJEM", "VKLAD", "", 9000), ("PRIJEM", "VKLAD", "", 7000), ("VYDAJ", "VYBER", "", 4000)]
    kinds += [("VYDAJ", "VYBER KARTOU", "", 1500)] * bool(card) + [("VYDAJ", "PREVOD NA UCET", "UVER", 1000)] * bool(
        loan
    )
    day, balance = opened, 0
    while day <= LAST_DAY:
        direction, operation, purpose, amount = rng.choice(kinds) if balance else kinds[0]
        balance += amount if direction == "PRIJEM" else -amount
        add(tables, "trans", account, day, direction, operation, amount, balance, purpose)
        day += timedelta(rng.randint(1, 40))


def write_sample(folder: Path) -> None:
    tables: Tables = {name: [] for name in HEADERS}
    rng = random.Random(1)
    for number in range(1, 7):
        add(tables, "district", f"District {number}", ["north", "south"][number % 2], rng.randint(40, 400) * 1000)
    for _ in range(60):
        add_account(tables, rng)
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        lines = [HEADERS[name], *(";".join(map(str, row)) for row in rows)]
        (folder / f"{name}.asc").write_text("\n".join(lines) + "\n", encoding="ascii")


if os.environ.setdefault("BANK_DATA", "data") == "data" and not Path("data/trans.asc").exists():
    write_sample(Path("data"))
