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


def models_built(con: sql.Connection) -> str:
    """Returns a digest that changes whenever dbt builds one of the kit's histories, logs or facts."""
    return str(sql.value(con, "select md5(coalesce(string_agg(state, '' order by node), '')) from _whctl.progress"))


def write_record(con: sql.Connection, record: Record) -> None:
    """Stores the record in the warehouse. The landing must be attached."""
    own = FileRecord(**vars(record), seals=seals_up_to(con, record.last_batch_id), models=models_built(con))
    con.execute("create or replace table _whctl.build as select ? as record", [json.dumps(asdict(own))])


def read_record(con: sql.Connection, database: str) -> FileRecord | None:
    """Returns None for a warehouse that no refresh of this format has published."""
    try:
        return FileRecord(**json.loads(sql.value(con, f"select record from {sql.name(database)}._whctl.build")))
    except (duckdb.CatalogException, duckdb.BinderException):
        return None
