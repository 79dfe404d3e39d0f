"""Random histories, delivered in random order and random batches, against the model in `model.py`."""

from datetime import datetime, timedelta

from harness import END
from kit import model
from kit.deliveries import Feed

TABLES = {
    "regions": {"region_id": "integer", "region": "varchar"},
    "towns": {"town_id": "integer", "region_id": "integer"},
    "people": {
        "person_id": "integer",
        "town_id": "integer",
        "job": "varchar",
        "born": "integer",
        "phone": "varchar",
        "tier": "varchar",
    },
    "orders": {"order_id": "integer", "person_id": "integer", "placed": "timestamp", "status": "varchar"},
    "lines": {"order_id": "integer", "line": "integer", "units": "integer"},
    "plans": {"plan_id": "integer", "account": "integer", "starts": "date", "ends": "date", "plan": "varchar"},
}
KEYS = {"lines": ["order_id", "line"]} | {
    name: [next(iter(columns))] for name, columns in TABLES.items() if name != "lines"
}
PEOPLE = """
    select person_id, job, town_id, region_id, region, valid_from, valid_to, born, phone, tier, previous_tier, tier_changed_at
    from dim_person where person_key <> -1 and not is_inferred"""
SALES = """
    select order_id, line, units, fact.person_id, if(person_key = -1 or is_inferred, null, valid_from), is_inferred, date_key {}
    from {} as fact join dim_person using (person_key)"""


def random_events(rng):
    def day():
        return datetime(2025, 1, 1) + timedelta(days=rng.randrange(12))

    def maybe(*choices):
        return rng.choice([None, *choices, *choices])

    makers = {
        "regions": (25, lambda: [rng.randrange(6), maybe("north", "south")]),
        "towns": (50, lambda: [rng.randrange(15), maybe(*range(7))]),
        "people": (600, lambda: [k := rng.randrange(150), maybe(k % 17, k % 5), maybe(*"ab"), maybe(1, 2), maybe(*"xy"), maybe(*"pq")]),
        "orders": (500, lambda: [rng.randrange(250), maybe(*range(170)), maybe(day(), day()), maybe("open", "open", "cancelled")]),
        "lines": (900, lambda: [rng.randrange(270), rng.randrange(2), maybe(1, 2)]),
        "plans": (300, lambda: [rng.randrange(150), rng.randrange(40), day().date(), maybe(day().date()), maybe("a", "b")]),
    }  # fmt: skip
    return [
        dict(zip(TABLES[table], make(), strict=True)) | {"table": table, "op": rng.choice(["upsert"] * 5 + ["delete"]), "at": day(), "n": n}
        for table, (count, make) in makers.items()
        for n in rng.sample(range(count), count)
    ]  # fmt: skip


def declare(wh, technique):
    for table, columns in TABLES.items():
        wh.declare(table, columns | technique.columns, technique.source, key=KEYS[table], **technique.settings(table))
        wh.stage(
            table, f"select {', '.join(columns)}, _op, _changed_at, _batch_id, _seq from {{source}}", technique.source
        )
    lookups = [{"to": "stg_towns", "on": "town_id"}, {"to": "stg_regions", "on": "region_id"}]
    wh.model("stg_person", f"{{{{ flatten('stg_people', key='person_id', lookups={lookups}) }}}}")
    wh.model("stg_sales", "{{ header_lines('stg_orders', 'stg_lines', grain=['order_id', 'line'], on='order_id') }}")
    wh.model("stg_account", "{{ status_history('stg_plans', 'account', 'starts', ends_at='ends', row_key='plan_id') }}")
    wh.dimension(
        "person",
        "person_id",
        arguments="infer_from={'stg_orders': 'person_id'}",
        type_0="born",
        type_1="phone",
        type_3="tier",
    )
    wh.dimension("account", "account")
    star = {
        "grain": ["order_id", "line"],
        "occurred_at": "placed",
        "where": "status is distinct from 'cancelled'",
        "dimensions": {"person_key": {"to": "dim_person", "on": "person_id"}},
        "dates": {"date_key": "placed"},
    }
    wh.fact("sales", **star)
    wh.fact("kept", "stg_sales", keep_deleted=True, **star)
    wh.fact("states", "stg_sales", keep_superseded=True, **star)


def expected(events):
    line = {table: model.timelines([e for e in events if e["table"] == table], *key) for table, key in KEYS.items()}
    people, starts = set(), {}
    for (person,), timeline in line["people"].items():
        flat = model.joined(
            model.joined(timeline, "town_id", line["towns"], "region_id"), "region_id", line["regions"], "region"
        )
        for values, start, end in model.periods(flat, ["job", "town_id", "region_id", "region"]):
            people.add((person, *values, start, end, *model.overwritten(flat, "born", "phone", "tier")))
            starts.setdefault(person, []).append(start)

    def keyed(grain, units, person, placed):
        version = model.version_for(starts.get(person, []), placed)
        return (
            *grain,
            units,
            person,
            version,
            person is not None and not version,
            int(f"{placed:%Y%m%d}") if placed else -1,
        )

    sales, kept, states = set(), set(), set()
    for grain, timeline in line["lines"].items():
        for column in ("person_id", "placed", "status"):
            timeline = model.joined(timeline, "order_id", line["orders"], column, cascade=True)
        filtered = [event | ({"op": "delete"} if event["status"] == "cancelled" else {}) for event in timeline]
        for (units, person, placed, _), start, end in model.periods(
            filtered, ["units", "person_id", "placed", "status"]
        ):
            states.add((*keyed(grain, units, person, placed), start, end, end == END))
            if end == END:
                sales.add(keyed(grain, units, person, placed))
        last = next((event for event in reversed(timeline) if event["op"] == "upsert"), None)
        if last and last["status"] != "cancelled":
            kept.add(keyed(grain, last["units"], last["person_id"], last["placed"]))
    return {
        "people": people,
        "sales": sales,
        "kept": kept,
        "states": states,
        "accounts": expected_accounts(line["plans"]),
    }


def expected_accounts(plans):
    # A row counts as written when it last came to differ.
    rows = [
        timeline[-1] | {"at": model.periods(timeline, TABLES["plans"])[-1][1]}
        for timeline in plans.values()
        if timeline[-1]["op"] == "upsert"
    ]
    rows = sorted(
        (r for r in rows if not r["ends"] or r["ends"] > r["starts"]),
        key=lambda r: (r["starts"], r["at"], r["plan_id"]),
    )
    versions = set()
    for account in {row["account"] for row in rows}:
        timeline = []
        for day in (datetime(2025, 1, 1) + timedelta(days=n) for n in range(13)):
            started = {r["starts"]: r for r in rows if r["account"] == account and r["starts"] <= day.date()}
            row = next((r for r in reversed(started.values()) if not r["ends"] or day.date() < r["ends"]), None)
            timeline.append({"at": day, "op": "upsert" if row else "delete", "plan": row and row["plan"]})
        versions |= {(account, *values, start, end) for values, start, end in model.periods(timeline, ["plan"])}
    return versions


def actual(wh):
    queries = {
        "people": PEOPLE,
        "sales": SALES.format("", "fct_sales"),
        "kept": SALES.format("", "fct_kept"),
        "states": SALES.format(", active_from, active_to, is_active", "fct_states"),
        "accounts": "select account, plan, valid_from, valid_to from dim_account where account_key <> -1",
    }
    found = {name: wh.query(query) for name, query in queries.items()}
    assert all(len(rows) == len(set(rows)) for rows in found.values())
    return {name: set(rows) for name, rows in found.items()}


def deliver(wh, rng, shares, technique=Feed):
    """Refreshes after each share of the events, and checks the warehouse against the model."""
    source = technique(wh, rng, random_events(rng), TABLES, KEYS)
    declare(wh, source)
    keys, used = {}, set()
    for number, share in enumerate(sorted(shares)):
        seen = source.deliver(share)
        wh.run("refresh", *source.options)

        found = actual(wh)
        for name, rows in expected(seen).items():
            assert found[name] == rows, name
        assert (wh.recomputed("fct_sales") is None) == (wh.recomputed("person_history") is None) == (number == 0)
        now = {row[:2]: row[2] for row in wh.query("select person_id, valid_from, person_key from dim_person")}
        assert {version: key for version, key in keys.items() if version in now}.items() <= now.items()
        owners = {(key, person) for (person, _), key in now.items()} | used
        assert len({key for key, _ in owners}) == len(owners), "a key passed from one member to another"
        keys, used = now, owners
