import hmac

import pytest

from privacy.searching import assert_gone, files_with, tables_with

KEY = "a key of more than sixteen characters"
CARD = "4111111111111111"
HASHED = ("varchar", {"mask": "hash"})


def hashed(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("WHCTL_HASH_KEY", KEY)


def payments(wh, card=HASHED, **settings):
    wh.declare(
        "payments",
        {"id": "integer", "card": card, "amount": "integer"},
        capture="append",
        from_="payments_*.csv",
        **settings,
    )


def test_only_the_hash_is_landed_and_it_joins_however_it_is_written(wh):
    payments(wh, key="id")
    bad = [f"3,{CARD},ten", f"4,{CARD},1,2", f"5,x,{CARD}"]
    wh.csv(
        "payments_1.csv",
        "id,card,amount",
        f"1,{CARD},5",
        "2,4111-1111-1111-1111,6",
        *bad,
        "6,,7",
        "7,Ann@Example.com,8",
    )
    wh.sqlite(
        f"create table cards (card integer primary key, at text); insert into cards values ({CARD}, '2025-01-01'), (5, '2025-01-02')"
    )
    wh.declare("cards", {"card": HASHED, "at": "timestamp"}, "db", capture="timestamp", key="card", changed_at="at")
    said = wh.run("extract")
    assert wh.log("files.payments", "card") == [(hashed(CARD),), (hashed(CARD),), (None,), (hashed("ann@example.com"),)]
    assert wh.landed("select sum(amount) from files.payments join db.cards using (card)") == [(11,)]
    assert [row[:2] for row in wh.rejects()] == [(4, "amount"), (5, None), (6, "amount")] and wh.rejects()[0][
        2
    ] == "ten"
    wh.sqlite("update cards set at = '2025-01-03' where card = 5")
    wh.run("extract")
    wh.run("extract", "--full")
    assert (len(wh.log("files.payments")), len(wh.log("db.cards")), len(wh.rejects())) == (4, 3, 3)
    wh.csv("payments_2.csv", f"8,{CARD},5", f"9,{CARD},5")
    wh.run("extract", status=1)
    assert CARD not in said.out + said.err
    for text in (CARD, "example.com", KEY):
        assert_gone(wh, text)


def test_masking_a_landed_column_rewrites_its_history(wh):
    payments(wh, "bigint")
    wh.csv("payments_1.csv", "id,card,amount", f"1,{CARD},5", f"2,{CARD},ten", f"3,{CARD},1,2")
    wh.stage("payments")
    wh.fact("payments", grain=["_row_id"], measures=["amount"])
    wh.model("latest", "select id, card, 'no. ' || card as label from {{ current_rows('stg_payments') }}")
    wh.write(
        "snapshots/stock.yml",
        "snapshots: [{name: stock, relation: ref('latest'), config: {strategy: check, check_cols: [card], unique_key: id}}]",
    )
    wh.run("refresh")
    gone = wh.csv("payments_2.csv", "id,card,amount", f"4,{CARD},7")
    wh.run("refresh")
    wh.run("undo", "--yes")
    gone.unlink()
    assert {"files.payments", "_whctl.rejects", "main.fct_payments"} < set(
        tables_with(wh, CARD)
    ) and "landing.duckdb" in files_with(wh, CARD)
    payments(wh)
    wh.run("refresh", "--accept-undone", "files.payments")
    assert_gone(wh, CARD)
    assert wh.query("select card, amount from fct_payments order by id") == [(hashed(CARD), 5), (hashed(CARD), 7)]
    assert wh.query("select id, card, label from snapshots.stock order by id") == [
        (1, hashed(CARD), None),
        (4, hashed(CARD), None),
    ]
    assert len(wh.log("files.payments")) == 2 and len(wh.rejects()) == 2
    wh.audit()


def test_a_missing_or_changed_key_and_unmasking_are_refused(wh, monkeypatch):
    payments(wh, key="id")
    wh.csv("payments_1.csv", "id,card,amount", f"1,{CARD},5")
    wh.run("extract")
    monkeypatch.setenv("WHCTL_HASH_KEY", KEY + "!")
    assert "another WHCTL_HASH_KEY" in wh.run("extract", status=2).err
    monkeypatch.delenv("WHCTL_HASH_KEY")
    assert "needs a secret" in wh.run("extract", status=2).err
    payments(wh, "varchar", key="id")
    assert "`mask: hash` on card" in wh.run("extract", status=2).err
    payments(wh, ("bigint", {"mask": "hash"}), key="id")
    assert "must be declared varchar" in wh.run("extract", status=2).err
    assert wh.log("files.payments", "card") == [(hashed(CARD),)]


def test_a_person_can_be_forgotten_by_a_masked_key(wh):
    wh.declare("cards", {"card": HASHED, "holder": ("varchar", {"personal": True})}, capture="compare", key="card")
    wh.csv("cards.csv", "card,holder", f"{CARD},Ann Zq9x", "5500005555555559,Bo")
    payments(wh, key="id")
    wh.csv("payments_1.csv", "id,card,amount", f"1,{CARD},5")
    wh.run("refresh")
    wh.run("forget", "files.cards", "card=4111 1111 1111 1111", "--yes")
    wh.run("extract", "--full")
    assert wh.landed("select holder, amount from files.payments join files.cards using (card)") == [(None, 5)]
    for text in ("Zq9x", hashed(CARD)):
        assert_gone(wh, text)
