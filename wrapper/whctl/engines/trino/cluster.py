"""A connection to Trino, with the catalog and credentials of the profile's output."""

import logging
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar

from whctl.build.dbt_compat import read_output
from whctl.common import sql
from whctl.common.errors import ConfigError, WhctlError
from whctl.config.project import Project

PUBLISHED, SCRATCH = "published", "_whctl_scratch"
"""The schemas of the views that readers use, and of working tables."""

STATEMENTS_AT_ONCE = 4

_STAGING_KEYS = {"staging_catalog", "staging_location"}
_KEEP = "keep_snapshots_days"
_STAGES = 75
"""Half of what Trino allows a statement by default."""
Key = TypeVar("Key")
Place = tuple[str, str]
"""A schema and a name, in lower case as Trino has them."""

logging.getLogger("trino.auth").setLevel(logging.WARNING)  # or it remarks at each start that there is no keyring


class ClusterError(WhctlError):
    """Trino refused a statement, or could not be reached."""


class MissingError(ClusterError):
    """A statement named a schema or a table that is not there."""


class Cluster:
    def __init__(self, project: Project, source: str = "whctl") -> None:
        """`source` is the client name under which Trino lists the queries."""
        if not all(map(find_spec, ("trino", "pyarrow"))):
            raise ConfigError(
                "A Trino target needs dbt-trino and pyarrow. Install them with: pip install 'whctl[trino]'"
            )
        self._credentials, staging = _read_output(project)
        self._source = source
        self.catalog, self.schema = str(self._credentials.database).lower(), str(self._credentials.schema).lower()
        self.staging_catalog, self.staging_location = (
            str(staging["staging_catalog"]),
            str(staging["staging_location"]).rstrip("/"),
        )
        self.keep_snapshots_days = float(staging.get(_KEEP, 7))
        if self.schema == PUBLISHED:
            raise ConfigError(
                f"profiles.yml: dbt cannot build in the schema `{PUBLISHED}`, which is the readers'. Use `main`."
            )

    def name(self, schema: str, table: str) -> str:
        return sql.name(self.catalog, schema.lower(), table.lower())

    def landed(self, schema: str, table: str) -> str:
        """Returns the name of a change log's Iceberg table, as the kit's `whctl_landed` does."""
        return self.name(f"landing_{schema}", table)

    @contextmanager
    def cursor(self, query: str, *, schema: str | None = None, as_text: bool = False) -> Iterator[Any]:
        """Runs a statement on a connection of its own, which any thread can afford, since it is only an HTTP session."""
        import trino

        given = self._credentials
        try:
            with trino.dbapi.connect(  # type: ignore[no-untyped-call]
                host=given.host,
                port=given.port,
                user=getattr(given, "impersonation_user", None) or given.user,
                catalog=self.catalog,
                schema=schema or self.schema,
                http_scheme=given.http_scheme.value,
                auth=given.trino_auth(),
                verify=True if given.cert is None else given.cert,
                roles=given.roles,
                client_tags=given.client_tags,
                http_headers=given.http_headers,
                session_properties=given.session_properties,
                max_attempts=given.retries,
                source=self._source,
                timezone="UTC",
            ) as connection:
                yield connection.cursor(legacy_primitive_types=as_text).execute(query)
        except trino.exceptions.TrinoQueryError as error:
            kind = MissingError if error.error_name in ("SCHEMA_NOT_FOUND", "TABLE_NOT_FOUND") else ClusterError
            raise kind(f"Trino says: {error.message}") from None
        except trino.exceptions.HttpError as error:
            raise ClusterError(f"Trino at {given.host}:{given.port} refused the request: {str(error)[:200]}") from None
        except trino.exceptions.Error:  # its message may quote a header
            raise ClusterError(
                f"Cannot reach Trino at {given.host}:{given.port}. Is it running? See profiles.yml."
            ) from None

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.cursor(query) as cursor:
            return list(map(tuple, cursor.fetchall()))

    def row_of_each(self, queries: Mapping[Key, str], stages_each: int = 3) -> dict[Key, tuple[Any, ...]]:
        """Runs many queries of at most one row, all with the same columns, in few statements."""
        keys, in_one = list(queries), _STAGES // stages_each
        numbered = [f"select {n}, * from ({query})" for n, query in enumerate(queries.values())]
        statements = (" union all ".join(numbered[n : n + in_one]) for n in range(0, len(keys), in_one))
        return {keys[row[0]]: row[1:] for statement in statements for row in self.rows(statement)}

    def columns(self, relation: str) -> dict[str, str]:
        with self.cursor(f"select * from {relation} limit 0") as cursor:
            cursor.fetchall()
            return columns_of(cursor)

    def columns_of_each(self, places: Collection[Place]) -> dict[Place, dict[str, str]]:
        if not places:
            return {}
        schemas, names = (sql.listed(map(sql.text, set(parts))) for parts in zip(*places, strict=True))
        found = dict[Place, dict[str, str]]()
        for schema, name, column, kind in self.rows(f"""
            select table_schema, table_name, column_name, data_type from information_schema.columns
            where table_schema in ({schemas}) and table_name in ({names}) order by ordinal_position"""):
            found.setdefault((schema, name), {})[column] = _plain_type(kind)
        return found

    def relations(self, *schemas: str) -> dict[Place, str]:
        """Maps the schema and name of each relation in these schemas to `table` or `view`."""
        found = self.rows(f"""
            select table_schema, table_name, if(table_type = 'VIEW', 'view', 'table') from information_schema.tables
            where table_schema in ({sql.listed(map(sql.text, schemas))})""")
        return {(schema, name): kind for schema, name, kind in found}

    def stop_leftovers(self) -> None:
        """Kills the writes that an earlier load left running.

        Trino goes on with a write whose client was killed, and would commit it in the middle of this load.
        """
        catalog = re.escape(sql.name(self.catalog))
        writes_here = rf"(table|view|into|delete\s+from|update)\s+({catalog}|_whctl)\."
        names_it = rf"{catalog}(\.| \*/)"  # a statement on the kit's records names the catalog in a comment
        running = f"""
            select query_id from system.runtime.queries
            where state not in ('FINISHED', 'FAILED') and "user" = current_user and (source = 'whctl' or source like 'dbt-trino%')
                and regexp_like(lower(query), {sql.text(writes_here)}) and regexp_like(lower(query), {sql.text(names_it)})"""
        while found := self.rows(running):
            try:
                self.rows(f"call system.runtime.kill_query({sql.text(found[0][0])}, 'left over from an earlier load')")
            except ClusterError:
                time.sleep(1)
                if found[0] in self.rows(running):
                    raise


def place_of(parts: Sequence[str]) -> Place:
    """The parts may start with a catalog."""
    return parts[-2].lower(), parts[-1].lower()


def columns_of(cursor: Any) -> dict[str, str]:
    return {name: _plain_type(kind) for name, kind, *_ in cursor.description}


def _plain_type(kind: str) -> str:
    return re.sub(r"^(var)?char\(.*", "varchar", kind.replace(", ", ","))


def _read_output(project: Project) -> tuple[Any, dict[str, Any]]:
    """Returns the credentials and the staging settings.

    dbt's own code reads them, so every method of logging in that dbt-trino has works here too.
    """
    where = f"profiles.yml, output {project.target.name}"
    credentials, staging = read_output(project.target.output, where)
    if (
        not isinstance(staging, dict)
        or staging.keys() - {_KEEP} != _STAGING_KEYS
        or "://" not in str(staging["staging_location"])
    ):
        raise ConfigError(
            f"{where} needs `whctl: {{staging_catalog: …, staging_location: …}}`: a Hive catalog, and a folder that it can "
            "read and this machine can write, such as s3://bucket/staging."
        )
    if not re.fullmatch(r"\d+(\.\d+)?", str(staging.get(_KEEP, 0))):
        raise ConfigError(f"{where}: `{_KEEP}` must be a number of days.")
    return credentials, staging
