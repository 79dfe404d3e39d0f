"""Scoring by Splink: accuracy on public data, the same answer every time, and no merging of different people."""

import csv
import logging
import random
import runpy
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb
import pytest

from whctl.build.tasks.matching.probabilistic import score_pairs
from whctl.common import sql
from whctl.common.errors import ConfigError

PEOPLE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "people.py"))
FEBRL = {
    "given_name": "given_name",
    "surname": "family_name",
    "street_number": "street_number",
    "address_1": "address",
    "address_2": "address",
    "suburb": "city",
    "postcode": "postcode",
    "state": "state",
    "date_of_birth": "birth_date",
    "soc_sec_id": "identifier",
}
SHOP = {kind: kind for kind in ("given_name", "family_name", "birth_date", "email", "phone", "address")}


def load(con, kinds, numbered):
    columns = [
        [number for number, _ in numbered],
        *([row[i] or None for _, row in numbered] for i in range(len(kinds))),
    ]
    values = sql.listed(f"unnest(?::varchar[]) as {sql.name(column)}" for column in kinds)
    con.execute(f"create temp table records as select unnest(?::bigint[]) as record, {values}", columns)


def scored(kinds, rows, order=list):
    with duckdb.connect() as con:
        load(con, kinds, order(enumerate(rows)))
        score_pairs(con, "records", kinds, 0.5)
        return con.execute("from whctl_scored").fetchall()


def merged(pairs):
    """The sets of more than one record that the pairs join at 0.9."""
    groups = {}
    for one, other, score, _ in pairs:
        if score >= 0.9:
            both = groups.get(one, frozenset([one])) | groups.get(other, frozenset([other]))
            groups.update(dict.fromkeys(both, both))
    return sorted(sorted(group) for group in set(groups.values()))


def accuracy(pairs, truth):
    def among(sizes):
        return sum(size * (size - 1) // 2 for size in sizes)

    groups = merged(pairs)
    right = sum(among(Counter(truth[record] for record in group).values()) for group in groups)
    return right / among(map(len, groups)), right / among(Counter(truth).values())


@pytest.mark.parametrize(
    ("file", "kinds", "person", "least"),
    [
        ("febrl/dataset3.csv", FEBRL, lambda row: row["rec_id"].split("-")[1], 0.98),
        (
            "splink_fake_1000/fake_1000.csv",
            {
                "first_name": "given_name",
                "surname": "family_name",
                "dob": "birth_date",
                "city": "city",
                "email": "email",
            },
            lambda row: row["cluster"],
            0.90,
        ),
    ],
    ids=["febrl", "fake_1000"],
)
def test_finds_the_people_in_public_data(public_data, file, kinds, person, least):
    rows = list(csv.DictReader((public_data / file).read_text().splitlines(), skipinitialspace=True))
    random.Random(1).shuffle(rows)
    pairs = scored(kinds, [[row[column] for column in kinds] for row in rows])
    precision, recall = accuracy(pairs, [person(row) for row in rows])
    assert 2 * precision * recall / (precision + recall) >= least
    assert precision >= 0.99


def test_order_of_rows_and_threads_change_nothing(monkeypatch):
    rows = list(islice(PEOPLE["records"](random.Random(1), 0.5, 3), 400))
    kinds = {column: FEBRL[column] for column in ("given_name", "surname", "street_number", "address_1")}
    first = scored(kinds, [row[1:] for row in rows])
    connect = duckdb.connect
    monkeypatch.setattr(duckdb, "connect", lambda *where, config=(): connect(*where, config=dict(config, threads=7)))
    assert scored(kinds, [row[1:] for row in rows], lambda numbered: list(numbered)[::-1]) == first
    assert len(first) > 100


def test_households_dummies_and_useless_columns_merge_nobody():
    people = islice(PEOPLE["people"](random.Random(2)), 1500)
    rows = [
        [
            person["given_name"],
            person["surname"],
            "1900-01-01" if n % 3 == 0 else "1980-01-01" if n % 3 == 1 else person["date_of_birth"],
            "none@shop.example" if n % 2 else "",
            "",
            f"{person['street_number']} {person['address_1']}",
            "Leeds",
        ]
        for n, person in enumerate(people)
    ]
    # With no birth date, relatives of one given name would be one person to anybody.
    rows = list({(row[0], row[1], row[5]): row for row in rows}.values())
    rows += [["", "", "1900-01-01", "none@shop.example", "", "", "Leeds"]] * 300
    assert merged(scored(SHOP | {"city": "city"}, rows)) == []


def test_a_few_records_merge_despite_spelling_but_not_within_a_household():
    lee = ["lee@home.example", "555 010 2233", "4 Mill Road"]
    roy = ["roy@home.example", "555 017 9911", "18 Quay Street"]
    rows = [
        ["José", "O'Neill", "1965-04-12", "jo@one.example", "", "9 High Street"],
        ["JOSE", "oneill", "19651204", "", "", "9 high st."],
        ["Oneil", "Jose", "1965-04-12", "", "", ""],
        ["Ingrid", "Vance", "1990-13-45", "ingrid@two.example", "+1 (555) 014-7788", ""],
        ["", "", "", "Ingrid@Two.example ", "555-014-7788", ""],  # from a source with no names
        ["John", "Lee", "1960-02-03", *lee],
        ["Joan", "Lee", "1961-07-21", *lee],  # his wife
        ["John", "Lee", "1990-02-03", *lee],  # his son
        ["Paul", "Lee", "1993-05-06", *lee],
        ["Paula", "Lee", "1993-05-06", *lee],  # twins
        ["", "Lee", "", *lee],  # any of them
        ["John", "Lee", "", *lee],  # father or son
        ["Omar", "Roy Jr.", "", *roy],
        ["Omar", "Roy Sr.", "", *roy],
        ["Tess", "Roy", "", *roy],
        ["Mary", "Smith", "", "mary.smith1@mail.example", "", ""],
        ["Mary", "Smith", "", "mary.smith7@mail.example", "", ""],  # a namesake
        ["Иван", "Петров", "1984-03-09", "", "", "Ленина 5"],
        ["Инна", "Петрова", "1984-03-09", "", "", "Ленина 5"],
        ["ИВАН", "ПЕТРОВ", "1984-03-09", "", "", ""],
    ]
    pairs = scored(SHOP, rows)
    assert merged(pairs) == [[0, 1, 2], [3, 4], [17, 19]]
    told = {(one, other): (score, reason) for one, other, score, reason in pairs}
    assert told[0, 1][1] == "given_name same, family_name same, birth_date close, address same"
    assert told[8, 9][0] == 0.5
    assert told[8, 9][1].endswith("address same; may be two people")


def test_full_names_a_regular_guest_and_a_phone_in_either_column():
    kinds = {'Who\'s "it" {0}': "name", "record; --": "email", "card": "identifier", "home": "phone", "mobile": "phone"}
    rows = [["Dr. Ann B. Weiß", "ann@one.example", ""], ["Weiss, Ann", "ann@one.example", ""]]
    rows += [["Tom Hart", "hart@home.example", "70012345"], ["Eve Hart", "hart@home.example", "70012346"]]
    rows += [["Raj Patel", "raj@two.example", ""]] * 80
    rows = [[*row, "", ""] for row in rows] + [
        ["Ida Voss", "", "", "5550102233", ""],
        ["I. Vos", "", "", "", "5550102233"],
    ]
    pairs = scored(kinds, rows)
    assert merged(pairs) == [[0, 1], list(range(4, 84)), [84, 85]]
    assert pairs[0][3] == 'Who\'s "it" {0} (given) same, Who\'s "it" {0} (family) same, record; -- same'


def test_two_records_leave_the_connection_as_it_was_and_say_nothing(capfd, caplog):
    caplog.set_level(logging.INFO)
    with duckdb.connect() as con:
        con.begin()
        load(con, SHOP, list(enumerate([["Ann", "Lee", "1970-05-06", "", "", ""]] * 2)))
        settings = con.execute("from duckdb_settings()").fetchall()
        score_pairs(con, "records", SHOP, 0.5)
        assert merged(con.execute("from whctl_scored").fetchall()) == [[0, 1]]
        assert con.execute("show tables").fetchall() == [("records",), ("whctl_scored",)]
        assert con.execute("from duckdb_settings()").fetchall() == settings
        con.rollback()
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize("rows", [[], [["Ann", "Lee", "", "", "", ""]], [[""] * 6] * 3])
def test_nothing_to_compare_gives_no_pairs(rows):
    assert scored(SHOP, rows) == []


def test_a_configuration_error_says_how_to_fix_it(monkeypatch):
    with pytest.raises(ConfigError, match=r"born is of the unknown kind 'dob'.*birth_date"):
        scored({"born": "dob"}, [])
    monkeypatch.setitem(sys.modules, "splink", None)
    with pytest.raises(ConfigError, match=r"pip install 'whctl\[matching\]'"):
        scored(SHOP, [])


def test_a_title_or_a_suffix_in_a_column_of_its_own_holds_relatives_apart():
    kinds = {
        "title": "title",
        "given": "given_name",
        "family": "family_name",
        "suffix": "title",
        "email": "email",
        "home": "address",
    }
    smiths, browns = ["smiths@mail.example", "4 Elm St"], ["browns@mail.example", "9 Mill Rd"]
    rows = [
        ["", "John", "Smith", "Sr", *smiths],
        ["", "John", "Smith", "Jr.", *smiths],
        ["Mr.", "Alan", "Brown", "", *browns],
        ["Mrs.", "", "Brown", "", *browns],
        ["Mr", "Ken", "Adams", "", "ken@mail.example", "1 Lake Ave"],
        ["", "Ken", "Adams", "III", "ken@mail.example", "1 Lake Ave"],
    ]
    assert merged(scored(kinds, rows)) == [[4, 5]]
