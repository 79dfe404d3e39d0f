import gzip
import io

import duckdb
import openpyxl
import pytest

from whctl.landing.row_provenance import with_file_and_line

COLUMNS = {"id": "integer", "v": "varchar"}


def provenance(wh, columns="id"):
    wh.run("extract")
    return wh.landed(
        f"select {columns}, file, line from {with_file_and_line('from files.t')} order by _batch_id, id, _seq"
    )


def sheet():
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in (["Report"], [], ["id", "v"], [1, "a"], [], [2, "b"], [3, "c"]):
        book.active.append(row)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("clean.csv", "id,v\r\n1,a\r\n2,b\r\n3,c\r\n\r\n", [2, 3, 4]),
        ("breaks.csv", 'id,v\n1,"a\nb"\n\n2,"c\rd"\nbad,x\n3,e', [2, 5, 8]),
        ("packed.csv.gz", gzip.compress(b"id,v\n1,a\n\n2,b\n3,c\n", mtime=0), [2, 4, 5]),
        ("titled.csv", 'Report\n\nid,v\n1,a\nragged,x,y\n2,"b\n"\n3,c\n', [4, 6, 8]),
        ("t.jsonl", '{"id": 1, "v": "a"}\n\nnot json\n{"id": 2}\n{"id": 3}\n', [1, 4, 5]),
        ("t.json", '[{"id": 1, "v": "a"}, {"id": 2},\n\n{"id": 3}]', [1, 1, 3]),
        ("t.xlsx", sheet(), [4, 6, 7]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_row_keeps_its_file_and_line_after_the_file_is_gone(wh, name, content, lines):
    wh.declare("t", COLUMNS, capture="append", from_=name)
    file = wh.write(f"data/{name}", content)
    wh.run("extract")
    file.unlink()
    assert provenance(wh) == [(n, name, line) for n, line in enumerate(lines, 1)]


def test_each_part_is_one_run_and_deletes_and_parquet_rows_have_no_line(wh):
    wh.declare("t", COLUMNS, capture="compare", key="id", from_="t_*")
    wh.csv("t_1.csv", "id,v", "1,a", "2,a")
    wh.csv("t_2.csv", "id,v", "3,a", "4,a")
    wh.run("extract")
    assert wh.landed("select count(*) from _whctl.places") == [(2,)]
    wh.csv("t_2.csv", "id,v", "4,b")
    duckdb.connect().execute(f"copy (select 5 as id, 'a' as v) to '{wh.root}/data/t_3.parquet'")
    assert provenance(wh) == [
        *[(1, "t_1.csv", 2), (2, "t_1.csv", 3), (3, "t_2.csv", 2), (4, "t_2.csv", 3)],
        *[(3, None, None), (4, "t_2.csv", 2), (5, "t_3.parquet", None)],
    ]


def test_a_compensating_row_has_no_file_or_line(wh):
    wh.declare("t", COLUMNS, capture="append", key="id")
    wh.csv("t.csv", "id,v", "1,a", "2,a", "3,a", "4,a")
    wh.run("extract")
    wh.csv("t.csv", "id,v", "1,b", "3,a", "4,a")
    assert provenance(wh, "id, _op")[4:] == [(1, "upsert", "t.csv", 2), (2, "delete", None, None)]


def test_a_feed_with_its_own_sequence_has_lines_where_the_number_tells_them_apart(wh):
    wh.declare(
        "t", {"id": "integer", "at": "timestamp"}, capture="feed", key="id", changed_at="at", op="op", sequence="n"
    )
    events = [(1, 50), (2, 51), (1, 50), (3, 7), (4, 9), (5, 9), (6, 52)]
    wh.csv("t.csv", "id,at,op,n", *(f"{key},2025-01-01,u,{n}" for key, n in events))
    assert [line for *_, line in provenance(wh)] == [2, 3, 5, None, None, 8]
