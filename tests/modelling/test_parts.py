"""Tables that are part of another's rows, or pair it with others, give the figures that the source's own SQL does."""

import csv
from datetime import UTC, datetime, timedelta

import pytest

from harness import Warehouse

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("parts")]

SOURCE = """
    create table client (client_id integer primary key, name text);
    create table client_discount (client_id int references client, start_date date, end_date date, discount_rate decimal(4, 2),
        primary key (client_id, start_date));
    create table client_plan (client_id int references client, start_date date, end_date date, plan text,
        primary key (client_id, start_date));
    create table client_tariff (id integer primary key, client_id int references client, effective_date date, hourly_rate decimal(6, 2));
    create table client_hold (client_id integer primary key references client, hold_reason text);
    create table tag (tag_id integer primary key, tag_name text);
    create table client_tag (client_id int references client, tag_id int references tag, primary key (client_id, tag_id));
    create table depot (depot_id integer primary key, depot_name text);
    create table job (job_id integer primary key, client_id int references client, origin_depot_id int references depot,
        final_depot_id int references depot, done_on date, fee decimal(8, 2));
    create table job_line (job_id int references job, line_no int, cover_from date, pieces int, primary key (job_id, line_no));
    create table job_customs (job_id integer primary key references job, duty_amount decimal(8, 2));
    create table job_survey (job_id integer primary key references job, verdict text);
    create table reason (reason_id integer primary key, reason_name text);
    create table job_reason (job_id int references job, reason_id int references reason, primary key (job_id, reason_id));
    insert into client values (1, 'Ash'), (2, 'Birch'), (3, 'Cedar');
    insert into client_discount values (1, '2025-03-01', '2025-03-15', 0.1), (1, '2025-09-01', '2025-09-30', 0.2);
    insert into client_plan values (1, '2020-01-01', null, 'basic'), (1, '2025-03-01', '2025-03-31', 'trial'),
        (2, '2020-01-01', null, 'pro');
    insert into client_tariff values (1, 1, '2025-01-01', 5), (2, 1, '2025-06-01', 6), (3, 2, '2025-01-01', 7);
    insert into client_hold values (1, 'arrears');
    insert into tag values (1, 'vip'), (2, 'risky');
    insert into client_tag values (1, 1), (2, 1);
    insert into depot values (1, 'Leeds'), (2, 'York');
    insert into job values (1, 1, 1, 2, '2025-01-15', 1), (2, 1, 2, 1, '2025-03-15', 2), (3, 1, 1, 2, '2025-06-15', 4),
        (4, 2, 1, 2, '2025-12-15', 8), (5, 3, 1, 2, '2025-12-16', 16);
    insert into job_line values (1, 1, '2025-04-01', 1), (1, 2, '2025-05-01', 2), (2, 1, '2025-08-01', 4);
    insert into job_customs values (1, 30), (4, 70);
    insert into job_survey values (2, 'good'), (3, 'good'), (4, 'good');
    insert into reason values (1, 'fire'), (2, 'flood');
    insert into job_reason values (1, 1), (2, 1), (2, 2), (3, 2), (4, 2)"""
CHANGES = """
    delete from client_hold;
    insert into client_hold values (2, 'fraud');
    delete from client_tag where client_id = 1;
    insert into client_tag values (3, 2);
    insert into job values (6, 1, 1, 2, '{later}', 32), (7, 2, 1, 2, '{later}', 64), (8, 3, 1, 2, '{later}', 128);
    insert into client values (4, 'Damson');
    insert into client_hold values (4, 'new');
    insert into client_tag values (4, 2);
    insert into client_plan values (4, '2025-01-01', null, 'pro');
    insert into job values (9, 4, 1, 2, '2025-12-20', 256);
    update job_reason set reason_id = 1 where job_id = 3;
    delete from job_reason where job_id in (1, 4);
    delete from job where job_id = 4"""


@pytest.fixture(scope="module")
def wh(tmp_path_factory):
    wh = Warehouse(tmp_path_factory.mktemp("parts"))
    wh.sqlite(SOURCE)
    wh.run("init", ".", "--from", "sqlite:///data/app.db")
    fact = wh.root / "models/marts/fct_job.sql"
    fact.write_text(fact.read_text().replace("    grain=", "    keep_deleted=true,\n    grain="))
    wh.run("refresh")
    wh.sqlite(CHANGES.format(later=datetime.now(UTC).date() + timedelta(days=2)))
    wh.run("refresh", "--accept-deletes", "app.client_hold")
    return wh


@pytest.mark.parametrize(
    ("measure", "by", "expected"),
    [
        ("fee", "discount_rate", {"0.10": 2, "": 509}),
        ("fee", "plan", {"basic": 1 + 4 + 32, "trial": 2, "pro": 8 + 64 + 256, "": 16 + 128}),
        ("fee", "hourly_rate", {"5.00": 1 + 2, "6.00": 4 + 32, "7.00": 8 + 64, "": 16 + 128 + 256}),
        ("fee", "hold_reason", {"arrears": 1 + 2 + 4, "fraud": 64, "new": 256, "": 8 + 16 + 32 + 128}),
        ("fee", "tag_name", {"vip": 1 + 2 + 4 + 8 + 64, "risky": 128 + 256, "": 16 + 32}),
        ("fee", "reason_name", {"fire": 1 + 4, "flood": 1 + 8, "": 511 - 14}),
        ("fee", "verdict", {"good": 14, "": 511 - 14}),
        ("duty_amount", "dim_client.name", {"Ash": 30}),
        ("pieces", "origin_depot_key.depot_name", {"Leeds": 3, "York": 4}),
        ("pieces", "month", {"2025-01": 3, "2025-03": 4}),
    ],
)
def test_each_fact_gets_what_held_at_its_time(wh, measure, by, expected):
    _, *rows = csv.reader(wh.run("report", "--measure", measure, "--by", by, "--format", "csv").out.splitlines())
    assert {name: float(figure) for name, figure in rows} == expected


def test_a_rebuild_gives_the_same_rows_and_the_audit_agrees(wh):
    before = wh.tables()
    wh.run("refresh", "--full-refresh")
    assert wh.tables() == before
    wh.audit()
