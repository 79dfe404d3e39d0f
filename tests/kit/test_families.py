"""Periodic and accumulating snapshots, bridges and the small dimensions, over random deliveries, against plain Python."""

import json
import random
import shutil
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from harness import Warehouse
from kit import model

FIRST = datetime(2024, 12, 25)
TABLES = {
    "towns": {"town": "integer", "mayor": "varchar"},
    "people": {"person": "integer", "town": "integer", "band": "varchar"},
    "holders": {"account": "integer", "person": "integer", "share": "integer"},
    "orders": {"order_id": "integer", "placed": "date"},
    "entries": {
        "entry": "integer",
        "account": "integer",
        "person": "integer",
        "order_id": "integer",
        "posted": "timestamp",
    }
    | {"amount": "integer", "reported": "integer", "flag": "boolean"},
}
KEYS = {name: list(columns)[: 2 if name == "holders" else 1] for name, columns in TABLES.items()}
MODELS = {
    "dim_flags": "junk_dimension('stg_entries', key='flags_key', columns=['flag', 'amount'])",
    "dim_band": "mini_dimension('bands_history', key='band_key', columns=['band'])",
    "dim_holders": """bridge('holding_history', key='holders_key', group='account', weight='share',
        member={'person_key': {'to': 'dim_person', 'on': 'person'}})""",
    "fct_days": """periodic_snapshot('fct_entries', 'account', 'day', 'posted', flows={'net': 'amount'}, balances={'balance': 'amount'},
        levels={'reported': 'reported'}, order_by='entry', dimensions={'holders_key': {'to': 'dim_holders'}})""",
    "fct_months": """periodic_snapshot('fct_entries', 'account', 'month', 'posted', flows={'net': 'amount'}, balances={'balance': 'amount'},
        drop_idle=true)""",
    "fct_even_months": """periodic_snapshot('fct_entries', 'account', 'month', 'posted', balances={'balance': 'amount'}, drop_idle=true,
        flows={'flagged': 'flag::int'}, where='account % 2 = 0', core={'fact': 'fct_months', 'where': 'account % 2 = 0'})""",
    "fct_pipeline": """accumulating_snapshot('stg_orders', 'order_id', milestones={
        'placed': 'placed',
        'begun': {'from': 'fct_entries', 'at': 'posted', 'sums': {'paid': 'amount'}},
        'ended': {'from': 'fct_entries', 'at': 'posted', 'take': 'last', 'where': 'flag'}})""",
}


def random_events(rng, days):
    def day():
        return FIRST + timedelta(days=rng.randrange(days))

    def entry():
        return [*map(rng.randrange, (250, 14, 22, 60)), day() + timedelta(hours=9), rng.randint(-2, 2)]

    makers = {
        "towns": (4, lambda: [rng.randrange(3), rng.choice("ab")]),
        "people": (25, lambda: [rng.randrange(20), rng.randrange(4), rng.choice(["low", "high", None])]),
        "holders": (25, lambda: [rng.randrange(12), rng.randrange(6), rng.choice([None, 0, 1, 1, 5])]),
        "orders": (25, lambda: [rng.randrange(50), day().date()]),
        "entries": (80, lambda: [*entry(), rng.choice([None, 7, 8]), rng.choice([True, False, None])]),
    }
    return [
        dict(zip(TABLES[table], make(), strict=True))
        | {"table": table, "op": rng.choice(["upsert"] * 5 + ["delete"]), "at": day()}
        for table, (count, make) in makers.items()
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """The warehouse after four deliveries, the last of them small and back-dated, and each table's timelines."""
    wh, rng, events = Warehouse.new(tmp_path_factory.mktemp("families")), random.Random(1), []
    for table, columns in TABLES.items():
        feed = {"capture": "feed", "changed_at": "at", "op": "op", "sequence": "n", "from_": f"{table}_*.jsonl"}
        wh.declare(table, columns | {"at": "timestamp"}, key=KEYS[table], **feed)
        wh.stage(table, 'select * exclude ("at") from {source}')
    wh.dimension("town", "town", "stg_towns")
    wh.dimension("person", "person", "stg_people", "outriggers={'town_key': {'to': 'dim_town'}}", type_1="band")
    wh.dimension("bands", "person", "stg_people", type_1="town")
    wh.dimension("holding", ["account", "person"], "stg_holders")
    roles = {f"{name}_key": {"to": f"dim_{name}"} for name in ("flags", "band", "holders")}
    wh.fact(
        "entries",
        grain="entry",
        occurred_at="posted",
        dimensions=roles,
        times={"time_key": "posted"},
        keep_superseded=True,
    )
    for name, call in MODELS.items():
        wh.model(name, f"{{{{ {call} }}}}")

    for number, (days, share) in enumerate([(30, 1), (50, 1), (75, 1), (20, 0.06)]):
        batch = [
            event | {"n": len(events) + n} for n, event in enumerate(random_events(rng, days)) if rng.random() < share
        ]
        events += batch
        for table in TABLES:
            wh.csv(f"{table}_{number}.jsonl", *(json.dumps(e, default=str) for e in batch if e["table"] == table))
        wh.run("refresh")
    return wh, {table: model.timelines([e for e in events if e["table"] == table], *key) for table, key in KEYS.items()}


def live(timelines):
    return [timeline[-1] for timeline in timelines.values() if timeline[-1]["op"] == "upsert"]


def in_force(timeline, column, instant):
    """By the rule for a fact's keys. Returns a list, which is empty when there is no version at all."""
    versions = {start: values for values, start, _ in model.periods(timeline, [column])}
    return list(versions.get(model.version_for(list(versions), instant), []))


def test_balances_and_levels_are_carried_through_quiet_days(loaded):
    wh, lines = loaded
    entries = sorted(live(lines["entries"]), key=lambda entry: (entry["posted"], entry["entry"]))
    expected = []
    for account in sorted({entry["account"] for entry in entries}):
        own = [entry for entry in entries if entry["account"] == account]
        for offset in range((entries[-1]["posted"] - own[0]["posted"]).days + 1):
            day = own[0]["posted"].date() + timedelta(offset)
            so_far = [entry for entry in own if entry["posted"].date() <= day]
            net, balance = (
                sum(e["amount"] for e in so_far if e["posted"].date() == day),
                sum(e["amount"] for e in so_far),
            )
            reported = [None, *(entry["reported"] for entry in so_far if entry["reported"])][-1]
            expected.append((account, day, balance - net, net, balance, reported))

    assert (
        wh.query("select account, period_end, opening_balance, net, balance, reported from fct_days order by all")
        == expected
    )
    assert 0 < wh.recomputed("fct_days") < 14


def test_a_month_closes_with_its_last_day_and_idle_ones_can_be_dropped(loaded):
    wh, lines = loaded
    active = {(entry["account"], entry["posted"].date().replace(day=1)) for entry in live(lines["entries"])}
    months = wh.query("""
        select account, date_trunc('month', period_end)::date, last_day(period_end), sum(net), arg_max(balance, period_end)
        from fct_days group by all order by all""")
    expected = [month for month in months if month[:2] in active or month[-1]]
    assert wh.query("select account, period_start, period_end, net, balance from fct_months order by all") == expected


def test_milestones_and_lags_follow_their_facts(loaded):
    wh, lines = loaded
    expected = []
    for order in sorted(live(lines["orders"]), key=lambda order: order["order_id"]):
        steps = [entry for entry in live(lines["entries"]) if entry["order_id"] == order["order_id"]]
        begun = min((step["posted"].date() for step in steps), default=None)
        ended = max((step["posted"].date() for step in steps if step["flag"]), default=None)
        lags = [
            (b - a).days if a and b else None
            for a, b in [(order["placed"], begun), (begun, ended), (order["placed"], ended)]
        ]
        expected.append(
            (order["order_id"], int(f"{ended:%Y%m%d}") if ended else -1, sum(step["amount"] for step in steps), *lags)
        )

    columns = "order_id, ended_date_key, paid, days_placed_to_begun, days_begun_to_ended, days_placed_to_ended"
    assert wh.query(f"select {columns} from fct_pipeline order by all") == expected
    assert 0 < wh.recomputed("fct_pipeline") < 20


def test_a_total_through_the_bridge_is_exactly_the_total(loaded):
    wh, _ = loaded
    through = "select sum(abs(amount) * weight) from fct_entries join dim_holders using (holders_key) join dim_person using (person_key)"
    assert wh.query(through) == wh.query("select sum(abs(amount)) from fct_entries")


def test_a_report_through_the_bridge_is_weighted(loaded):
    wh, _ = loaded

    def report(*arguments):
        found = wh.run("report", *arguments, "--format", "json").out
        return [tuple(row.values()) for row in json.loads(found, parse_float=Decimal)]

    bridged = "fct_days join dim_holders using (holders_key) join dim_person using (person_key)"
    asked = ["--measure", "fct_days.net", "--measure", "count", "--measure", "count(dim_person)"]
    figures = "sum(net * weight), sum(weight), count(distinct person)"
    by_town = wh.query(f"select town, null, {figures} from {bridged} group by 1 order by 1")
    total = wh.query(
        f"select null, 'all', sum(net), count(*), (select count(distinct person) from {bridged}) from fct_days"
    )
    assert len(by_town) > 2 and report(*asked, "--by", "town", "--subtotals") == by_town + total
    assert report(*asked, "--where", "town = 1") == wh.query(f"select {figures} from {bridged} where town = 1")
    # A column of the bridge itself must not multiply the facts either.
    assert sum(rows for _, rows in report("--measure", "count(fct_days)", "--by", "dim_holders.account")) == total[0][3]


def test_the_bridge_shares_each_fact_among_the_holders_of_its_time(loaded):
    wh, lines = loaded
    found = defaultdict(Counter)
    for entry, *member, weight in wh.query("""
        select entry, dim_person.person, town, weight from fct_entries
        join dim_holders using (holders_key) join dim_person using (person_key) where is_active"""):
        found[entry][tuple(member)] += weight

    checked = 0
    for entry in live(lines["entries"]):
        holders = {
            person: share or 0
            for (account, person), timeline in lines["holders"].items()
            for (share,), start, end in model.periods(timeline, ["share"])
            if account == entry["account"] and start <= entry["posted"] < end
        }
        expected = Counter()
        for person, share in holders.items():
            town = in_force(lines["people"].get((person,), []), "town", entry["posted"])
            part = Fraction(share, sum(holders.values())) if any(holders.values()) else Fraction(1, len(holders))
            expected[(person, *town) if town else (None, None)] += part
        starts = [
            start
            for (account, _), timeline in lines["holders"].items()
            for _, start, _ in model.periods(timeline, ["share"])
            if account == entry["account"]
        ]
        if not holders and min(starts, default=datetime.min) < entry["posted"]:
            assert found[entry["entry"]] == {(None, None): 1}
        if holders:
            checked += len(holders) > 1
            assert {k: float(v) for k, v in found[entry["entry"]].items()} == pytest.approx(
                {k: float(v) for k, v in expected.items()}, abs=1e-8
            )
    assert checked > 20


def test_junk_mini_and_time_keys_give_back_what_held(loaded):
    wh, lines = loaded
    expected = [
        (entry["entry"], entry["flag"], entry["amount"], bool(band), (band or [None])[0], "Morning")
        for entry in sorted(live(lines["entries"]), key=lambda entry: entry["entry"])
        for band in [in_force(lines["people"].get((entry["person"],), []), "band", entry["posted"])]
    ]
    assert wh.query("""
        select entry, dim_flags.flag, dim_flags.amount, band_key <> -1, band, part_of_day
        from fct_entries join dim_flags using (flags_key) join dim_band using (band_key) join dim_time using (time_key)
        where is_active order by entry""") == expected  # fmt: skip
    assert wh.query("select count(*) from dim_band") == [(3 + 1,)]


def test_a_version_points_to_its_outrigger_as_it_last_knew_it(loaded):
    wh, lines = loaded
    rows = wh.query(
        "select p.town, p.valid_to, mayor from dim_person as p join dim_town using (town_key) where person_key > 0"
    )
    expected = [
        [*in_force(lines["towns"].get((town,), []), "mayor", end - timedelta(seconds=1)), None][0]
        for town, end, _ in rows
    ]
    assert [mayor for *_, mayor in rows] == expected
    assert set(expected) == {"a", "b", None}


def test_incremental_equals_full_refresh(loaded, tmp_path):
    wh = Warehouse(shutil.copytree(loaded[0].root, tmp_path / "copy"))
    wh.run("refresh", "--full-refresh")
    assert wh.recomputed("fct_days") is None
    assert wh.tables() == loaded[0].tables()


def test_the_calendar_knows_fiscal_years_iso_weeks_and_holidays(wh):
    rules = ["Christmas,,12,25,,", "Thanksgiving,,11,,4,4", "Memorial Day,,5,,1,-1", "Opening,2024-12-25,,,,"]
    wh.write("seeds/holidays.csv", "\n".join(["name,date,month,day,weekday,nth", *rules]))
    wh.write("models/marts/calendar/dim_date.sql", "{{ date_dimension(fiscal_year_starts=10, holidays='holidays') }}")
    wh.declare("days", {"day": "date"}, capture="static")
    wh.csv("days.csv", "day", "2024-06-01")
    wh.stage("days")
    wh.fact("days", grain="_row_id", dates={"date_key": "day"})
    wh.run("refresh")

    assert wh.query("select date, holiday from dim_date where is_holiday order by 1") == [
        (date(2024, 5, 27), "Memorial Day"),
        (date(2024, 11, 28), "Thanksgiving"),
        (date(2024, 12, 25), "Christmas, Opening"),
    ]
    days = wh.query(
        "select date, iso_year, iso_week, fiscal_year, fiscal_quarter, fiscal_month from dim_date where date_key > 0"
    )
    assert len(days) == 366
    for day, *found in days:
        month = (day.month - 10) % 12
        assert found == [*day.isocalendar()[:2], 2025 if day.month >= 10 else 2024, month // 3 + 1, month + 1]
