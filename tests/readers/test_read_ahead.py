"""Each file of a series is read while the one before it lands."""

from whctl.sources.files import delimited

COLUMNS = {"id": "integer", "amount": "decimal(8,2)"}


def test_each_file_gives_its_own_rows_whatever_comes_before_it(wh, monkeypatch):
    in_turn, read = [], delimited.read
    monkeypatch.setattr(delimited, "read", lambda con, path, *rest: in_turn.append(path.stem) or read(con, path, *rest))
    wh.declare("sales", COLUMNS, capture="append", key="id", from_="s_*.csv")
    wh.csv("s_a.csv", "id,amount", "1,1.50")
    wh.csv("s_b.csv", "id,amount", "2,2.50", "3,3.50")
    wh.csv("s_c.csv", "id,amount", "2,2.50", "3,3.50")  # a copy, which is read early and then not wanted
    wh.csv("s_d.csv", "id,amount", "4,4.50")
    wh.csv("s_e.csv", "id,amount", "5,$5.50", "6,oops")
    wh.csv("s_f.csv", "Sales", "id,amount", "7,7.50")
    wh.csv("s_g.csv", "id,amount", "8,8.50")

    assert "line 3: amount 'oops'" in wh.run("extract").err
    assert wh.log("files.sales", "id, amount::double") == [(n, n + 0.5) for n in (1, 2, 3, 4, 5, 7, 8)]
    assert in_turn == ["s_a", "s_d", "s_f"]


def test_a_file_that_cannot_be_read_stops_the_series_at_its_turn(wh):
    wh.declare("sales", COLUMNS, capture="append", key="id", from_="s_*.csv")
    wh.csv("s_a.csv", "id,amount", "1,1.50")
    wh.csv("s_b.csv", "id,other", "2,2.50")
    wh.csv("s_c.csv", "id,amount", "3,3.50")

    assert "s_b.csv: " in wh.run("extract", status=1).err
    assert wh.log("files.sales", "id") == [(1,)]
