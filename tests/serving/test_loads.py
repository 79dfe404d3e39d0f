"""Each transaction sees one whole load, and the next sees the newest."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from serving.served import serving


@pytest.mark.parametrize("refreshes", [1, pytest.param(10, marks=pytest.mark.long)])
def test_twenty_clients_query_through_refreshes(wh, refreshes):
    wh.declare("loads", {"n": "integer"}, capture="append", from_="loads_*.csv")
    wh.stage("loads")
    for name in ("first", "second"):
        wh.model(name, "{{ config(materialized='table') }} select max(n) as n from {{ current_rows('stg_loads') }}")
    published, stop = [0], threading.Event()

    def refresh(n):
        wh.csv(f"loads_{n}.csv", "n", n)
        wh.spawn("refresh")
        published[0] = n

    def client(number):
        seen = set()
        with served.connect() as con:
            while True:
                is_last, known = stop.wait(0.2), published[0]
                with con.transaction():
                    [(one,)] = con.execute('select n from "first"', binary=number % 2 == 0)
                    stop.wait(0.05)
                    [(other,)] = con.execute('select n from "second"')
                assert one == other >= known
                seen.add(one)
                if is_last:
                    return seen

    refresh(0)
    with serving(wh) as served, served.connect() as held, ThreadPoolExecutor(20) as pool:
        held.execute('begin; select n from "first"')
        clients = [pool.submit(client, number) for number in range(20)]
        try:
            for n in range(1, refreshes + 1):
                refresh(n)
        finally:
            stop.set()
        assert [each.result() for each in clients] == [set(range(refreshes + 1))] * 20
        assert held.execute('select n from "second"').fetchone() == (0,)
        held.execute("commit")
        assert held.execute('select n from "second"').fetchone() == (refreshes,)
