import pytest

SOURCE = """
sources:
  - name: crm
    database: landing
    config:
      meta:
        whctl:
          url: data
    tables:
      - name: people
        config:
          meta:
            whctl:
              capture: compare
              key: [id]
        columns:
          - {name: id, data_type: bigint}
"""
FILE = "models/staging/_sources.yml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("key: [id]", "keys: [id]", "crm.people: unknown key `keys`. Did you mean `key`?"),
        ("url: data", "uri: data", "crm: unknown key `uri`. Did you mean `url`?"),
        ("        whctl:\n          url", "        whclt:\n          url", "unknown key `whclt` under `meta:`"),
        ("compare", "compair", "`capture:` should be 'compare', 'timestamp'"),
        ("compare", "timestamp", "`capture: timestamp` needs `changed_at:`"),
        ("key: [id]", "key: [ids]", "`key: ids` is not a declared column. Did you mean `id`?"),
        ("key: [id]", "key: [id]\n              key: [id]", "`key` is given twice"),
        ("url: data", "url: \"{{ env_var('X') }}\"", "Write ${NAME}"),
        ("url: data", "url: data\n          timezone: Mars/Olympus", "'Mars/Olympus' is not a time zone"),
        ("    database: landing\n", "", "needs `database: landing`"),
        (", data_type: bigint", "", "crm.people.id: needs a `data_type:`"),
        ("bigint", "bigint; drop table x", "is not a type that whctl lands"),
        ("bigint", "decimal(10,2)", "quote the type"),
        ("{name: id,", "{name: _seq,", "the change log's own"),
        ("key: [id]", "key: [id", "not valid YAML"),
    ],
)
def test_a_mistake_names_its_file_and_the_way_out(wh, old, new, message):
    wh.write(FILE, SOURCE.replace(old, new))
    error = wh.run("extract", status=2).err
    assert FILE in error
    assert message in error


def test_every_mistake_is_reported_in_one_pass(wh):
    wh.write(FILE, SOURCE.replace("key:", "kee:").replace("bigint", "number"))
    assert len(wh.run("status", status=2).err.splitlines()) == 2


def test_the_environment_is_read_at_run_time_and_never_shown(wh, monkeypatch):
    wh.write(FILE, SOURCE.replace("url: data", "url: ${CRM_FOLDER}"))
    assert "needs the environment variable CRM_FOLDER" in wh.run("extract", status=2).err

    for secret in ("s3cret", "sqlite:///s3cret.db", "oracle://app:s3cret@localhost/db"):
        monkeypatch.setenv("CRM_FOLDER", secret)
        result = wh.run("refresh", status=None)
        assert result.status != 0
        assert "s3cret" not in result.out + result.err

    monkeypatch.setenv("CRM_FOLDER", "s3cret")
    wh.write("s3cret/people.csv", "id\n1\n")
    wh.run("refresh")
    assert [path for path in wh.root.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()] == []


def test_any_name_stays_a_name(wh):
    odd = {"select": "integer", 'Größe "x"': "varchar", "it's; --": "varchar", "rowid": "varchar", "c0": "varchar"}
    wh.declare("order items", odd, capture="compare", key="select", from_="a [1]'s.csv")
    wh.csv("a [1]'s.csv", 'c0,rowid,"it\'s; --","Größe ""x""",SELECT', "a,b,c,d,1")
    wh.run("extract")
    assert wh.log('files."order items"', "*")[0][:5] == (1, "d", "c", "b", "a")


def test_an_unknown_table_on_the_command_line_is_named(wh):
    wh.write(FILE, SOURCE)
    assert "Did you mean `crm.people`?" in wh.run("extract", "crm.peple", status=2).err
