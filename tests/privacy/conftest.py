import duckdb
import pytest


@pytest.fixture(autouse=True)
def uncompressed(monkeypatch):
    """Compression could hide a value from a search of a file's bytes."""
    connect = duckdb.connect

    def connecting(*arguments, **options):
        con = connect(*arguments, **options)
        con.execute("set global force_compression = 'uncompressed'")
        return con

    monkeypatch.setattr(duckdb, "connect", connecting)
