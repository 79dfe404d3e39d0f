import duckdb

from whctl.privacy.pseudonyms import define_pseudonyms, pseudonym


def test_pseudonyms_are_distinct_stable_and_survive_the_usual_tidying(wh):
    wh.declare("t", {"id": "integer"}, capture="static")
    wh.csv("t.csv", "id", "1")
    wh.run("extract")
    with duckdb.connect(wh.root / "landing.duckdb") as con:
        define_pseudonyms(con)
        small = pseudonym("range", "smallint")
        figures = f"count(distinct {small}), max({small}) < 0, bool_and({pseudonym(small, 'smallint')} = {small})"
        assert con.execute(f"select {figures} from range(32768)").fetchall() == [(32768, True, True)]
        texts = "(select unnest(['ann@x.org', 'ANN@X.ORG', 'Ann@x.org', 'aNN@x.org ', '0042', '42']) as text)"
        own = pseudonym("text", "varchar")
        same = [f"{pseudonym(f'{tidy}(text)', 'varchar')} = {tidy}({own})" for tidy in ("lower", "upper", "trim")]
        figures = f"count(distinct {own}), bool_and({pseudonym(own, 'varchar')} = {own} and {' and '.join(same)})"
        assert con.execute(f"select {figures} from {texts}").fetchall() == [(6, True)]
