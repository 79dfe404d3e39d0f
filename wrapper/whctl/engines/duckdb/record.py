"""Keeps the record of a publish in the warehouse file, as one JSON value in `_whctl.build`."""

import json
from dataclasses import asdict, dataclass, field

import duckdb

from whctl.catalog.record import Record
from whctl.common import sql
from whctl.landing.seals import seals_up_to


@dataclass
class FileRecord(Record):
    seals: dict[str, str] = field(default_factory=dict)
    """Those of each change log, up to the last batch."""
    models: str = ""
    """What `models_built` gave."""
    declarations: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each source table's declaration."""


def models_built(con: sql.Connection, database: str | None = None) -> str:
    """Returns a digest that changes whenever dbt builds one of the kit's histories, logs or facts."""
    progress = sql.name(*filter(None, [database]), "_whctl", "progress")
    return str(sql.value(con, f"select md5(coalesce(string_agg(state, '' order by node), '')) from {progress}"))


def write_record(con: sql.Connection, record: Record) -> FileRecord:
    """Stores the record in the warehouse. The landing must be attached."""
    own = FileRecord(
        **vars(record),
        seals=seals_up_to(con, record.last_batch_id),
        models=models_built(con),
        declarations=_declarations(con),
    )
    con.execute("create or replace table _whctl.build as select ? as record", [json.dumps(asdict(own))])
    return own


def as_published(con: sql.Connection, database: str) -> FileRecord | None:
    """Returns the record of the last publish, unless plain dbt has built in the file since."""
    record = read_record(con, database)
    return record if record and record.models == models_built(con, database) else None


def was_built_in(con: sql.Connection, database: str) -> bool:
    """Whether plain dbt has run in the file since it was published. That empties the record of its columns."""
    is_described = sql.value(
        con,
        "from duckdb_tables() where database_name = ? and schema_name = '_whctl' and table_name = 'columns'",
        database,
    )
    return not (
        as_published(con, database) and is_described and sql.count(con, sql.name(database, "_whctl", "columns"))
    )


def unchanged_tables(con: sql.Connection, record: FileRecord) -> set[str]:
    """Returns the ids of the source tables whose logs and declarations are as the record has them. The landing must be attached."""
    seals = seals_up_to(con, 1 << 62)
    return {
        table_id
        for table_id, declared in _declarations(con).items()
        if (declared, seals.get(table_id)) == (record.declarations.get(table_id), record.seals.get(table_id))
    }


def restamp(con: sql.Connection) -> None:
    """Records that each star agrees with those it is made from, as after a partial build that was found to be consistent."""
    stars = con.execute("select node, stamp, inputs from _whctl.stars").fetchall()
    stamps = {node: stamp for node, stamp, _ in stars}
    for node, _, inputs in stars:
        now = json.dumps({other: stamps.get(other, stamp) for other, stamp in json.loads(inputs).items()})
        con.execute("update _whctl.stars set inputs = ? where node = ?", [now, node])


def _declarations(con: sql.Connection) -> dict[str, str]:
    return dict(con.execute("select table_id, coalesce(read_with, '') from landing._whctl.tables").fetchall())


def read_record(con: sql.Connection, database: str) -> FileRecord | None:
    """Returns None for a warehouse that no refresh of this format has published."""
    try:
        return FileRecord(**json.loads(sql.value(con, f"select record from {sql.name(database)}._whctl.build")))
    except (duckdb.CatalogException, duckdb.BinderException):
        return None
