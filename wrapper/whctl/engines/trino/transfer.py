"""Moves rows between a DuckDB connection and the cluster: up through Parquet files, and down as pages of text."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from whctl.common import sql
from whctl.common.spool import spool
from whctl.engines.trino.cluster import SCRATCH, Cluster, ClusterError, MissingError, columns_of

_FILE_SIZE = "256MB"
# Trino plans a long VALUES slowly, and by default takes a statement of a million characters at most.
_MOST_WRITTEN_ROWS, _LONGEST_WRITTEN = 100, 200_000
# DuckDB's types that Iceberg lacks, or that Trino names otherwise.
_ICEBERG = {
    **dict.fromkeys(("tinyint", "smallint", "utinyint", "usmallint"), "integer"),
    **dict.fromkeys(("ubigint", "hugeint"), "decimal(38,0)"),
    **{"uinteger": "bigint", "float": "real", "blob": "varbinary", "json": "varchar"},
    **{"timestamp": "timestamp(6)", "time": "time(6)"},
}
# Hive has no such types, so they travel as text.
_AS_TEXT = ("uuid", "time(6)")
# Iceberg has no infinity.
_FINITE = {"date": ("0001-01-01", "9999-12-31"), "timestamp(6)": ("0001-01-01", "9999-12-31 23:59:59.999999")}


def iceberg_columns(con: sql.Connection, query: str) -> dict[str, str]:
    described = con.execute(f"describe {query}").fetchall()
    return {name.lower(): _ICEBERG.get(kind.lower(), kind.lower()) for name, kind, *_ in described}


def duckdb_type(kind: str) -> str:
    return "time" if kind.startswith("time(") else kind


@contextmanager
def staged(cluster: Cluster, con: sql.Connection, query: str) -> Iterator[str]:
    """Uploads the rows of a DuckDB query, and yields a Trino query that reads them until the block ends."""
    from pyarrow import ArrowException, fs

    columns, name = iceberg_columns(con, query), f"{cluster.catalog}_{uuid.uuid4().hex}"
    carried = {f"c{n}": "varchar" if kind in _AS_TEXT else kind for n, kind in enumerate(columns.values())}
    table, location = sql.name(cluster.staging_catalog, SCRATCH, name), f"{cluster.staging_location}/{name}"
    values = sql.listed(f"{_carried(slot, kind)} as {slot}" for slot, kind in carried.items())
    try:
        storage, folder = fs.FileSystem.from_uri(location)
        with tempfile.TemporaryDirectory(prefix="whctl-") as local:
            rows = f"select {values} from ({query}) as given ({sql.listed(carried)})"
            con.execute(f"copy ({rows}) to {sql.text(local)} (format parquet, file_size_bytes '{_FILE_SIZE}')")
            storage.create_dir(folder)
            for file in Path(local).iterdir():
                fs.copy_files(str(file), f"{folder}/{file.name}", destination_filesystem=storage)
    except (OSError, ArrowException) as error:
        raise ClusterError(f"Cannot write to the `staging_location` of profiles.yml: {error}") from None
    try:
        cluster.rows(f"""
            create table {table} ({sql.listed(f"{slot} {kind}" for slot, kind in carried.items())})
            with (format = 'PARQUET', external_location = {sql.text(location)})""")
        typed = (
            f"cast({slot} as {kind}) as {sql.name(name)}"
            for slot, (name, kind) in zip(carried, columns.items(), strict=True)
        )
        yield f"select {sql.listed(typed)} from {table}"
    finally:
        with suppress(ClusterError):  # the next load clears what is left
            cluster.rows(f"drop table if exists {table}")
            storage.delete_dir(folder)


def _carried(slot: str, kind: str) -> str:
    value = f"cast({slot} as {kind})"
    if kind not in _FINITE:
        return value
    first, last = (f"cast('{bound}' as {kind})" for bound in _FINITE[kind])
    return f"case when {slot} = '-infinity' then {first} when {slot} = 'infinity' then {last} else {value} end"


def upload(cluster: Cluster, con: sql.Connection, query: str, table: str) -> None:
    with staged(cluster, con, query) as rows:
        cluster.rows(f"create or replace table {table} as {rows}")


def upload_records(cluster: Cluster, con: sql.Connection, query: str, table: str) -> None:
    """As `upload`, but in one statement where they are few. Trino keeps its statements, so these must be no user's rows."""
    columns = iceberg_columns(con, query)
    rows = con.execute(f"select cast(columns(*) as varchar) from ({query}) limit {_MOST_WRITTEN_ROWS}").fetchall()
    values = sql.listed(
        f"row({sql.listed('null' if cell is None else sql.text(cell) for cell in row)})"
        for row in rows or [(None,) * len(columns)]
    )
    if len(rows) == _MOST_WRITTEN_ROWS or len(values) > _LONGEST_WRITTEN:
        return upload(cluster, con, query, table)
    names = list(map(sql.name, columns))
    typed = sql.listed(f"cast({name} as {kind}) as {name}" for name, kind in zip(names, columns.values(), strict=True))
    cluster.rows(
        f"create or replace table {table} as select {typed} from (values {values}) as given ({sql.listed(names)}) where {bool(rows)}"
    )


def download(
    cluster: Cluster, query: str, con: sql.Connection, table: str, types: Mapping[str, str] | None = None
) -> None:
    """Copies a Trino query's rows into a temporary DuckDB table. `types` overrides the types of its columns."""
    with cluster.cursor(query, as_text=True) as cursor:
        first = cursor.fetchmany(1)
        columns = columns_of(cursor)
        spool(
            con,
            table,
            {sql.name(name): "varchar" for name in columns},
            (row for page in (first, cursor) for row in page),
        )
    values = (
        f"from_base64({sql.name(name)}) as {sql.name(name)}"
        if kind == "varbinary"
        else f"cast({sql.name(name)} as {(types or {}).get(name, duckdb_type(kind))}) as {sql.name(name)}"
        for name, kind in columns.items()
    )
    con.execute(f"create or replace temp table {table} as select {sql.listed(values)} from {table}")


def clear_staging(cluster: Cluster) -> None:
    """Deletes the staging tables and files that a killed load left."""
    from pyarrow import fs

    schema = sql.name(cluster.staging_catalog, SCRATCH)
    try:
        tables = cluster.rows(f"show tables from {schema}")
    except MissingError:
        cluster.rows(f"create schema if not exists {schema}")
        return
    for (name,) in tables:
        if name.rpartition("_")[0] == cluster.catalog:
            cluster.rows(f"drop table {schema}.{sql.name(name)}")
            storage, folder = fs.FileSystem.from_uri(f"{cluster.staging_location}/{name}")
            with suppress(FileNotFoundError):
                storage.delete_dir(folder)
