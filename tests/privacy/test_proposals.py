import gzip
import os
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import Warehouse
from privacy.searching import assert_gone
from servers import PASSWORD, on

CARDS = ["4111111111111111", "5500 0055 5555 5559", "378282246310005"]
SECRETS = {
    "PasswordHash": ["a", "b", "c"],
    "passwordsalt": ["a", "b", "c"],
    "APIKEY": ["a", "b", "c"],
    "NationalIDNumber": ["295847284", "245797967", "509647174"],
    "cardnumber": ["33332664695310", "55552127249722", "77778344838353"],
    "SSN": ["1", "2", "3"],
    "field_1": CARDS,
    "field_2": ["GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00", "NL91ABNA0417164300"],
    "field_3": ["536-90-4399", "457-55-5463", "212-09-7694"],
    "field_4": [f"$2b$12${letter * 53}" for letter in "abc"],
    "field_5": [letter * 63 + "1" for letter in "abc"],
    "field_6": [f"paid with {card} today" for card in CARDS],
    "field_8": ["paid w/ 4111619813779480 12/27", "ok", "ok"],
    "field_9": ["my ssn is 219-09-9999", "ok", "ok"],
    "prefs": ['"{""password"": ""Sw0rdfish""}"', "{}", "{}"],
    "callback": ["https://bob:s3cr3t@example.com/x", "", ""],
    "temp_pw": ["a", "b", "c"],
    "tax_id": ["219091001", "219091002", "219091003"],
}
PERSONAL = {
    "FirstName": ["Ann", "Bo", "Cy"],
    "lastname": ["A", "B", "C"],
    "field_7": ["a@example.com", "b@example.com", "c@example.com"],
    "HomePhone": ["555 0100", "555 0101", "555 0102"],
    "addressline1": ["1 Road", "2 Road", "3 Road"],
    "ship_to": ["Ann", "Bo", "Cy"],
    "shipping_line1": ["1 Road", "2 Road", "3 Road"],
    "birthdate": ["1980-01-02", "1981-02-03", "1982-03-04"],
}
PLAIN = {
    "customer_id": ["1", "2", "3"],
    "secretary": ["x", "y", "z"],
    "password_changed_at": ["2025-01-02", "2025-01-03", "2025-01-04"],
    "emailpromotion": ["0", "1", "2"],
    "session_id": [letter * 31 + "1" for letter in "abc"],
    "tracking": ["4111111111111112", "4111111111111113", "4111111111111114"],
    "salt": ["0.5", "1.5", "2.5"],
    "city": ["Oslo", "Rome", "Bern"],
}


def settings(wh, table):
    return {
        column["name"].replace("_", ""): column.get("config", {}).get("meta", {}).get("whctl", {})
        for column in wh.declared[table]["columns"]
    }


def test_secrets_are_left_out_and_personal_columns_declared(here):
    columns = PLAIN | PERSONAL | SECRETS
    rows = [",".join(row) for row in zip(*columns.values(), strict=True)]
    here.csv("customers.csv", ",".join(columns), *rows, rows[0].replace("1", "4", 1) + ",stray")
    here.csv(
        "stores.csv", "store_id,name,address,phone,secret,pin,token,tax_id", "1,North,1 High St,555 0199,true,8,BTC,12"
    )
    profiled = here.run("profile", "data", "--format", "csv").out
    wh = here.propose()
    found = settings(wh, "customers")
    assert set(found) == {name.lower().replace("_", "") for name in PLAIN | PERSONAL}
    assert {name for name, own in found.items() if own.get("personal")} == {
        name.lower().replace("_", "") for name in PERSONAL
    }
    assert [own.get("personal") for own in settings(wh, "stores").values()] == [None] * 8
    assert (
        "customers.field_2 a bank account" in wh.proposal and "customers first_name, lastname, field_7," in wh.proposal
    )
    wh.run("extract")
    assert len(wh.rejects()) == 1
    for values in (values for values in SECRETS.values() if len(values[0]) > 5):
        assert values[0] not in profiled + wh.proposal
        assert_gone(wh, values[0])


def test_a_secret_key_is_masked_in_every_table(here, monkeypatch):
    here.csv("patients.csv", "ssn,name", "536-90-4399,Ann", "457-55-5463,Bo")
    here.csv("visits.csv", "visit_id,patient_ssn,day,fee", "1,536-90-4399,2025-01-02,5", "2,457-55-5463,2025-01-03,6")
    wh = here.propose()
    assert "Set WHCTL_HASH_KEY" in wh.proposal
    monkeypatch.setenv("WHCTL_HASH_KEY", "k" * 16)
    wh.run("extract")
    assert wh.landed("select name, fee from data.visits join data.patients on ssn = patient_ssn order by all") == [
        ("Ann", 5),
        ("Bo", 6),
    ]
    assert_gone(wh, "536-90-4399")


@pytest.mark.long
@on("postgres")
def test_adventureworks_lands_no_hash_card_number_or_national_id(wh, db, public_data):
    url = urlsplit(db.url)
    client = ["psql", "-q", "-h", url.hostname, "-p", str(url.port), "-U", db.name, db.name]
    dump = gzip.decompress((public_data / "adventureworks/adventureworks.sql.gz").read_bytes())
    subprocess.run(client, input=dump, env=os.environ | {"PGPASSWORD": PASSWORD}, check=True, capture_output=True)
    wh.run("init", "made", "--from", db.url)
    made = Warehouse(wh.root / "made")
    made.run("extract")
    landed = (made.root / "landing.duckdb").read_bytes()
    assert db.run("select max(emailaddress) from person.emailaddress")[0][0].encode() in landed
    secrets = {
        "passwordhash": "person.password",
        "cardnumber": "sales.creditcard",
        "nationalidnumber": "humanresources.employee",
    }
    for column, table in secrets.items():
        [(value,)] = db.run(f"select max({column}) from {table} where length({column}) > 8")
        assert value.encode() not in landed
        assert made.landed(f"from duckdb_columns() where column_name = '{column}'") == []
