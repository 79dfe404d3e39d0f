"""Readies a catalog for a load. The caller holds the project's lock."""

from collections.abc import Iterable

from whctl.catalog.kit_tables import KIT_TABLES
from whctl.common import sql
from whctl.engines.trino.cluster import PUBLISHED, SCRATCH, Cluster, Place
from whctl.engines.trino.transfer import clear_staging


def prepare(cluster: Cluster) -> set[Place]:
    """Returns the tables of records that were there."""
    cluster.stop_leftovers()
    clear_staging(cluster)
    listed = cluster.rows(f"""
        select schema_name, '' from information_schema.schemata
        union all
        select table_schema, table_name from information_schema.tables where table_schema in ('_whctl', 'landing__whctl', '{SCRATCH}')""")
    found = {(schema, name) for schema, name in listed if name}
    for schema in {"_whctl", "landing__whctl", SCRATCH, PUBLISHED} - {schema for schema, _ in listed}:
        cluster.rows(f"create schema {sql.name(cluster.catalog, schema)}")
    for name, columns in KIT_TABLES.items():
        if ("_whctl", name) not in found:
            cluster.rows(f"create table {cluster.name('_whctl', name)} ({columns})")
    clear_scratch(cluster, found)
    return found


def clear_scratch(cluster: Cluster, relations: Iterable[Place]) -> None:
    """Drops the kit's working tables, if any of these is one."""
    if any(schema == SCRATCH for schema, _ in relations):
        cluster.rows(f"drop schema {sql.name(cluster.catalog, SCRATCH)} cascade")
        cluster.rows(f"create schema {sql.name(cluster.catalog, SCRATCH)}")
