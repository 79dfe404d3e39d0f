import csv
from collections import defaultdict
from decimal import Decimal

import pytest

from harness import Warehouse


def check_balances(wh, path):
    """Against credits less debits, added up here. Returns how far each is from the nearest that the bank printed."""
    accounts = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file, delimiter=";"):
            accounts[int(row["account_id"])].append(row)
    months, distances = (
        wh.query("select account_id, strftime(period_end, '%y%m%d'), balance from fct_account_months"),
        [],
    )
    for account, month_end, balance in months:
        so_far = [row for row in accounts[account] if row["date"] <= month_end]
        assert balance == sum(Decimal(row["amount"]) * (1 if row["type"] == "PRIJEM" else -1) for row in so_far)
        last_day = max(row["date"] for row in so_far)
        distances.append(min(abs(balance - Decimal(row["balance"])) for row in so_far if row["date"] == last_day))
    assert {account for account, *_ in months} == accounts.keys()

    through_bridge = "fct_account_months join bridge_holders using (holders_key) join dim_client using (client_key)"
    assert wh.query(f"select sum(balance * weight) from {through_bridge}") == [
        (sum(balance for *_, balance in months),)
    ]
    assert wh.query("select count(*) from dim_account where household_key = -1") == [(1,)]
    return distances


@pytest.mark.long
def test_it_runs_at_once_on_its_own_sample(tmp_path):
    wh = Warehouse.example(tmp_path, "bank")
    wh.spawn("refresh")
    assert set(check_balances(wh, wh.root / "data/trans.asc")) == {0}
    assert wh.query("select sum(repayments) > 0 from fct_loan_account_months") == [(True,)]


@pytest.mark.long
def test_the_real_files_give_the_known_figures(tmp_path, public_data):
    wh = Warehouse.example(tmp_path, "bank")
    wh.spawn("refresh", BANK_DATA=str(public_data / "berka"))

    assert wh.query("select count(*) from dim_account where account_key <> -1") == [(4500,)]
    assert wh.query("select count(*), sum(principal) from fct_loans") == [(682, 103_261_740)]
    assert wh.query("select count(*), sum(credits + debits) from fct_transactions") == [
        (42_945, Decimal("278182537.90"))
    ]
    distances = check_balances(wh, public_data / "berka/trans_199301_199402.asc")
    assert (len(distances), distances.count(0), max(distances)) == (9729, 6347, Decimal("0.70"))
