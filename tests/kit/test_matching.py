import json
import random
from datetime import datetime, timedelta

import pytest
import yaml

from harness import END, at

MATCH = """{{ match(
    sources={'crm': {'model': 'stg_crm', 'key': 'id'}, 'web': {'model': 'stg_web', 'key': ['site', 'login']}},
    id='person_id', overrides='decisions', most_alike=4, ARGUMENTS) }}"""
CRM = {"id": "integer", "email": "varchar", "name": "varchar", "town": "varchar", "stamp": "timestamp"}
WEB = {"site": "integer", "login": "varchar", "email": "varchar", "name": "varchar", "stamp": "timestamp"}
SALES = {"sale": "integer", "id": "integer", "site": "integer", "login": "varchar", "day": "date", "amount": "integer"}


def decide(wh, *rows):
    wh.write("seeds/decisions.csv", "\n".join(["source,source_key,other_source,other_source_key,decision", *rows, ""]))


def conform(wh, arguments, attributes, **history):
    feed = {"capture": "feed", "changed_at": "stamp", "op": "op"}
    wh.declare("crm", CRM, key="id", from_="crm_*", **feed)
    wh.declare("web", WEB, key=["site", "login"], from_="web_*", **feed)
    wh.stage("crm")
    wh.stage("web")
    wh.write("models/marts/xref.sql", MATCH.replace("ARGUMENTS", arguments))
    wh.write("models/marts/xref.yml", yaml.safe_dump({"models": [{"name": "xref", "data_tests": ["star"]}]}))
    wh.model("stg_person", f"{{{{ survivors('xref', {attributes}) }}}}")
    wh.dimension("person", "person_id", **history)
    decide(wh)


def ids(wh):
    return dict(wh.query("select source_key, person_id from xref"))


@pytest.mark.long
def test_history_and_facts_follow_a_merge_and_a_split_and_ids_stay(wh):
    rules = "exact={'same email': 'lower(email)', 'same name': {'same': 'name', 'and': 'one.town = other.town'}}"
    conform(wh, rules, {"name": ["web"], "email": "latest", "town": "priority"}, type_1=["email"])
    wh.declare("sales", SALES, capture="compare", key="sale")
    wh.stage("sales")
    roles = {"buyer_key": {"to": "dim_person", "source": "crm"}, "user_key": {"to": "dim_person", "source": "web"}}
    wh.fact("sales", grain="sale", occurred_at="day", dimensions=roles, measures=["amount"])
    wh.csv(
        "sales.csv",
        ",".join(SALES),
        "1,1,,,2025-01-15,1",
        "2,2,,,2025-03-15,10",
        "3,,1,007,2025-01-15,100",
        "4,3,,,2025-01-15,1000",
    )
    crm, web = "id,email,name,town,stamp,op", "site,login,email,name,stamp,op"
    nobodies = [f"{n},none@x,N{n},,2025-01-01,i" for n in range(10, 15)]
    wh.csv(
        "crm_1.csv",
        crm,
        "1,a@x,A Ash,Ayr,2025-01-01,i",
        "2,b@x,Ann Ash,Bath,2025-02-01,i",
        "3, ,A Ash,Cork,2025-01-01,i",
        *nobodies,
    )
    wh.csv("web_1.csv", web, "1,007,A@X,Ann,2025-03-01,i")
    assert 'the rule "same email" joins none of the 5 records with ["none@x"]' in wh.run("refresh").err
    login, first = '["1","007"]', ids(wh)
    assert first[login] == first["1"]
    assert len(set(first.values())) == 8
    assert wh.query("select score, reason, matched_source, matched_key from xref where source = 'web'") == [
        (1, "same email", "crm", "1")
    ]

    def by_person():
        return wh.query("""
            select person_id, name, town, sum(amount) from fct_sales join dim_person on person_key = greatest(buyer_key, user_key)
            group by all order by 4""")

    apart = by_person()
    assert apart == [
        (first["2"], "Ann Ash", "Bath", 10),
        (first["1"], "A Ash", "Ayr", 101),
        (first["3"], "A Ash", "Cork", 1000),
    ]

    wh.csv("crm_2.csv", crm, "0,b@x,Ann,,2020-01-01,i", "2,a@x,Ann Ash,Bath,2025-04-01,u")
    wh.run("refresh")
    assert wh.recomputed("stg_person") == 3
    assert wh.query(f"""
        select name, name_source, town, town_source, email, email_source, valid_from, valid_to
        from dim_person where person_id = '{first["1"]}' order by valid_from""") == [
        ("A Ash", "crm", "Ayr", "crm", "a@x", "crm", at("2025-01-01"), at("2025-02-01")),
        ("Ann Ash", "crm", "Bath", "crm", "a@x", "crm", at("2025-02-01"), at("2025-03-01")),
        ("Ann", "web", "Bath", "crm", "a@x", "crm", at("2025-03-01"), END),
    ]
    assert by_person() == [(first["1"], "Ann", "Bath", 10), (first["1"], "A Ash", "Ayr", 101), apart[2]]
    assert wh.query(f"select count(*) from dim_person where person_id = '{first['2']}'") == [(0,)]

    decide(wh, "crm,2,crm,1,apart", "crm,0,crm,2,Together", "crm,99,crm,1,together")
    assert "names crm 99 and crm 1, and one of those is not loaded" in wh.run("refresh").err
    assert ids(wh) == first | {"0": first["2"]}
    assert by_person() == apart

    wh.csv(
        "sales.csv",
        ",".join(SALES),
        "1,1,,,2025-01-15,1",
        "2,2,,,2025-03-15,10",
        "3,,1,007,2025-01-15,100",
        "4,3,,,2025-01-15,2000",
    )
    wh.run("refresh", "--write-json")  # which runs every model
    assert wh.recomputed("xref") == wh.recomputed("stg_person") == 0

    (wh.root / "warehouse.duckdb").unlink()
    wh.run("refresh", "--no-extract")
    assert ids(wh) == first | {"0": first["2"]}

    decide(wh, "crm,2,crm,1,apart", "crm,0,crm,2,together", "crm,0,crm,1,together")
    assert "both together and apart" in wh.run("refresh", status=1).err


def expected_people(events):
    """Day by day, for each group of records that now share an email."""
    timelines = {}
    for event in sorted(events, key=lambda event: event["stamp"]):
        timelines.setdefault(event["record"], []).append(event)
    groups = {}
    for record, timeline in timelines.items():
        if upserts := [event for event in timeline if event["op"] == "u"]:
            groups.setdefault(upserts[-1]["email"] or record, []).append(record)
    crowds = [groups.pop(email) for email in list(groups) if len(groups[email]) > 4]
    days = set()
    for records in [*groups.values(), *([record] for crowd in crowds for record in crowd)]:
        for day in range(12):
            now, live = datetime(2025, 1, 2) + timedelta(day), []
            for record in records:
                past = [event for event in timelines[record] if event["stamp"] <= now]
                if past and past[-1]["op"] == "u":
                    upserts = [event for event in past if event["op"] == "u"]
                    steps = [
                        e for e, before in zip(upserts, [{}, *upserts], strict=False) if e["name"] != before.get("name")
                    ]
                    live.append((past[-1], steps[-1]["stamp"] if steps else None))
            if live:
                names = [(since, event["name"]) for event, since in live if event["name"]]
                towns = [event["town"] for event, _ in live if event.get("town")]
                days.add((min(records), now, max(names)[1] if names else None, max(towns, default=None)))
    return days


@pytest.mark.long
def test_any_delivery_of_records_gives_the_models_members(wh):
    conform(wh, "exact={'same email': 'email'}", {"name": "latest", "town": {"order_by": "town desc"}})
    rng, events = random.Random(1), []
    for minute in rng.sample(range(10 * 1440), 700):
        number = rng.randrange(100)
        event = {
            "email": rng.choice([None, f"e{number // 3}", f"e{rng.randrange(40)}"]),
            "name": rng.choice([None, *"abc"]),
        }
        event |= {"stamp": datetime(2025, 1, 1) + timedelta(minutes=minute), "op": rng.choice("uuuud")}
        if event["op"] == "d":
            event |= {"email": None, "name": None}
        if rng.random() < 0.5:
            events.append(event | {"record": str(number), "id": number, "town": rng.choice([None, *"xyz"])})
        else:
            events.append(event | {"record": f'["1","{number}"]', "site": 1, "login": str(number)})
    for number, (start, end) in enumerate([(0, 500), (500, 680), (680, 700)]):
        for table, column in [("crm", "id"), ("web", "site")]:
            wh.csv(f"{table}_{number}.jsonl", *(json.dumps(e, default=str) for e in events[start:end] if column in e))
        wh.run("refresh")
        assert (wh.recomputed("stg_person") is None) == (number == 0)
        found = wh.query("""
            select record, day, name, town from dim_person
            join (select person_id, min(source_key) as record from xref group by all) using (person_id)
            join range(timestamp '2025-01-02', timestamp '2025-01-14', interval 1 day) as days (day)
                on valid_from <= day and day < valid_to""")
        assert sorted(found, key=str) == sorted(expected_people(events[:end]), key=str)
    incremental = wh.tables()
    wh.run("refresh", "--full-refresh")
    assert wh.tables() == incremental
