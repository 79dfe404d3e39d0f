import gzip
import hashlib
import io
import zipfile

import pytest

N = {"n": "integer"}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def repack(wh, name, new_name, change):
    path = wh.root / "data" / name
    wh.write(f"data/{new_name}", change(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("settings", [{}, {"overwritten": True}, {"capture": "window", "period": "day"}], ids=str)
def test_a_landed_file_that_is_packed_or_unpacked_in_place_does_not_load_again(wh, settings):
    wh.declare("t", N | {"day": "date"}, **{"capture": "append", "from_": "t_*"} | settings)
    for day in "2025-01-01", "2025-01-02":
        wh.csv(f"t_{day}.csv", "n,day", f"1,{day}")
    wh.run("extract")
    name = "t_2025-01-01.csv"
    for old, new, change in [
        (name, f"{name}.gz", gzip.compress),
        (f"{name}.gz", name, gzip.decompress),
        (name, f"{name}.zip", lambda content: zipped({name: content})),
    ]:
        repack(wh, old, new, change)
        assert "Warning" not in wh.run("extract").err
        assert wh.log("files.t", "n") == [(1,), (1,)]


@pytest.mark.parametrize("name", ["t_1.csv.gz", "t_1.csv", "t_moved.csv.gz"])
def test_a_gzipped_file_that_an_older_format_knew_by_its_bytes_does_not_load_again(wh, name):
    packed = gzip.compress(b"n\n1\n")
    wh.declare("t", N, capture="append", from_="t_*")
    wh.write("data/t_1.csv.gz", packed)
    wh.run("extract")
    recorded = f"set digest = '{hashlib.sha256(packed).hexdigest()}'"
    wh.tamper(f"update _whctl.files {recorded}; update _whctl.batches {recorded}", "landing")
    (wh.root / "data/t_1.csv.gz").unlink()
    wh.write(f"data/{name}", packed if name.endswith("gz") else "n\n1\n")
    wh.run("extract")
    assert wh.log("files.t", "n") == [(1,)]


@pytest.mark.parametrize("capture", ["append", "static"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", ""), ("t.jsonl", "\n"), ("t.csv.gz", gzip.compress(b"\xef\xbb\xbf"))],
    ids=["csv", "jsonl", "gz"],
)
def test_an_empty_file_is_no_first_load(wh, capture, name, content):
    assert f"{name} is empty" in wh.read(name, content, N, status=1, capture=capture)
    wh.run("extract", "--accept-deletes", "files.t0")


def test_an_archive_is_read_as_a_folder(wh):
    content = zipped(
        {"a/s_1.csv": "n\n1\n", "a/s_2.csv": "n\n2\n", "other.csv": "m\n3\n", "__MACOSX/a/._s_1.csv": "\0"}
    )
    assert wh.read("x.zip", content, N, from_="*.zip/*/s_*.csv") == [(1,), (2,)]
    assert "y.zip/other.csv: none of its first" in wh.read("y.zip", content, N, status=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: zipped({"a.csv": "n\n1\n"})[:-10], "a.zip: it is damaged, cut short or not a zip archive"),
        (lambda: zipped({"a.csv": "n\n1\n"}, zipfile.ZIP_STORED).replace(b"n\n1", b"n\n2"), "Bad CRC"),
        (lambda: zipped({f"{n}.csv": b"0" * (90 << 20) for n in range(3)}), "past the limit"),
        (lambda: zipped({"a.csv": "n\n" + "," * 30_000}), "The limit is 20,000"),
    ],
)
def test_a_damaged_or_huge_archive_is_refused(wh, content, message):
    assert message in wh.read("a.zip", content(), N, status=1)


def test_partitions_are_columns_unless_the_file_has_its_own(wh):
    wh.declare("t", N | {"day": "date"}, capture="append", from_="t/**/*.csv")
    for day in "2025-01-01", "2025-01-02", "__HIVE_DEFAULT_PARTITION__":
        wh.csv(f"t/day={day}/0.csv", "n,x", "1,y")
    wh.csv("t/day=2025-01-03/0.csv", "n,day", "2,2024-12-31")
    wh.run("extract")
    assert sorted(wh.log("files.t", "n, coalesce(day::varchar, '')")) == [
        (1, ""),
        (1, "2025-01-01"),
        (1, "2025-01-02"),
        (2, "2024-12-31"),
    ]


def test_a_subfolder_that_cannot_be_listed_is_not_taken_for_empty(wh):
    wh.declare("t", N, capture="static", from_="**/*.csv")
    wh.csv("a/1.csv", "n", "1")
    (wh.root / "data/loop").symlink_to("loop")
    assert "cannot be listed" in wh.run("extract", status=1).err


def test_a_new_file_that_no_table_reads_is_mentioned_once(wh):
    wh.declare("t", N, capture="append", from_="sales_*.csv")
    wh.declare("u", N, source="other", capture="append", from_="u*.csv")
    for name in "sales_1.csv", "u1.csv", "was_there.csv":
        wh.csv(name, "n", "1")
    assert "Warning" not in wh.run("extract").err
    for name in "Sales 2.csv", "march/sales_3.csv", "u2.csv", "notes.pdf", ".hidden.csv":
        wh.csv(name, "n", "2")
    assert "files: no table reads Sales 2.csv, march/. " in wh.run("extract").err
    assert "Warning" not in wh.run("extract").err


def test_a_new_file_inside_an_archive_is_mentioned_once(wh):
    wh.declare("t", N, capture="append", from_="x_*.zip/t.csv")
    errors = []
    for month, others in enumerate([[], ["refunds_2.csv"], ["refunds_3.csv"]], 1):
        wh.write(f"data/x_{month}.zip", zipped(dict.fromkeys(["t.csv", *others], f"n\n{month}\n")))
        errors.append("no table reads *.zip/refunds_*.csv" in wh.run("extract").err)
    assert errors == [False, True, False]
