import pytest

from whctl.common import sql


@pytest.mark.parametrize(("given", "shown"), [("512MiB", "512.0 MiB"), ("1.5 gib", "1.5 GiB"), ("4GB", "3.7 GiB")])
def test_the_memory_limit_reaches_duckdb(tmp_path, monkeypatch, given, shown):
    monkeypatch.setenv("WHCTL_MEMORY_LIMIT", given)
    with sql.connect(tmp_path / "any.duckdb") as con:
        assert sql.value(con, "select current_setting('memory_limit')") == shown


@pytest.mark.parametrize("given", ["4", "lots", "-1GB", "0GB", "5MB", "80%", "4GB'; select 1"])
def test_a_memory_limit_that_is_no_size_is_refused(wh, monkeypatch, given):
    wh.csv("t.csv", "a,b", "1,2")
    wh.declare("t", {"a": "integer"}, capture="static")
    monkeypatch.setenv("WHCTL_MEMORY_LIMIT", given)
    assert f"WHCTL_MEMORY_LIMIT is {given!r}. Give a size" in wh.run("extract", status=2).err


def test_the_lower_of_the_users_limit_and_a_callers_own_applies(monkeypatch):
    for given, kept in [("", "1500MB"), ("4GB", "1500MB"), ("1GiB", "1GiB")]:
        monkeypatch.setenv("WHCTL_MEMORY_LIMIT", given)
        assert sql.memory_limit(at_most="1500MB") == kept
