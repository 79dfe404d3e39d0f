"""Looks for a text in all that whctl has written."""

import duckdb

OWN = ("data", "models", "snapshots", "seeds", "macros", "sources")


def files_with(wh, text):
    files = (path for path in wh.root.rglob("*") if path.is_file() and path.relative_to(wh.root).parts[0] not in OWN)
    return sorted(
        str(path.relative_to(wh.root)) for path in files if text.lower().encode() in path.read_bytes().lower()
    )


def tables_with(wh, text):
    """Names each table of either file that has the text in a live row."""
    found = []
    for file in ("landing", "warehouse"):
        if (wh.root / f"{file}.duckdb").exists():
            with duckdb.connect(wh.root / f"{file}.duckdb", read_only=True) as con:
                for schema, name in con.execute("select schema_name, table_name from duckdb_tables()").fetchall():
                    rows = f'select 1 from "{schema}"."{name}" as own where contains(lower(cast(own as varchar)), lower(?))'
                    found += [f"{schema}.{name}"] * bool(con.execute(rows, [text]).fetchall())
    return sorted(found)


def assert_gone(wh, text):
    assert tables_with(wh, text) == []
    assert files_with(wh, text) == []
