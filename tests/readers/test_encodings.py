import pytest

COLUMNS = {"id": "integer", "name": "varchar"}


@pytest.mark.parametrize("name", ["José", "Åsa", "Čapek", "¥5", "Жук", "東京", "a’b"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_one_line_in_another_encoding_is_refused_by_its_number(wh, name, kind):
    line = ("{0},{1}\n" if kind == "csv" else '{{"id": {0}, "name": "{1}"}}\n').format
    start = "id,name\n" if kind == "csv" else line(0, "x")
    content = (start + line(1, name)).encode() + line(2, "Renée").encode("cp1252")
    assert "line 3 is not UTF-8, though line 2 has" in wh.read(f"a.{kind}", content, COLUMNS, status=1)
    assert "line 3 is not utf-8 text" in wh.read(f"b.{kind}", content, COLUMNS, status=1, encoding="utf-8")


def test_a_file_wholly_in_windows_1252_loads(wh):
    names = ["Renée €", "CAFÉ’S", "„Groß“", "«\u00a0café\u00a0»", "NESTLÉ®", "SÃO JOÃO"]
    content = "id,name\n" + "".join(f"1,{name}\n" for name in names)
    assert [name for _, name in wh.read("a.csv", content.encode("cp1252"), COLUMNS)] == names


def test_a_utf_8_file_is_not_garbled_by_the_encoding_of_earlier_ones(wh):
    assert wh.read("a.csv", "id,name\n1,José\n", COLUMNS, encoding="windows-1252") == [(1, "José")]


def test_init_shows_what_it_chose_and_takes_another_encoding(here):
    here.write("data/towns.csv", "id,name\n1,Plzeň\n".encode("cp1250"))
    here.write("data/goods.csv", "id,name\n1,大米\n")
    guess = " ".join(here.run("init", "wh", "--from", "data", "--dry-run").out.split())
    assert "towns.csv windows-1252 Plzeò" in guess
    assert "not a text encoding" in here.run("init", "wh", "--from", "data", "--encoding", "czech", status=2).err

    wh = here.propose("--encoding", "cp1250")
    wh.run("extract")
    assert "towns.csv cp1250 Plzeň" in wh.proposal
    assert wh.rows("towns") + wh.rows("goods") == [(1, "Plzeň"), (1, "大米")]
