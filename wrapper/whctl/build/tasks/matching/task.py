"""The Python side of the kit's match(): scores likely pairs, and turns all links into groups."""

from collections.abc import Iterator, Mapping

from whctl.build.tasks.matching.clusters import Groups, Link
from whctl.common import sql
from whctl.common.errors import ConfigError
from whctl.common.spool import spool


def match(
    con: sql.Connection, tables: Mapping[str, str], *, kinds: Mapping[str, str], threshold: float, review_from: float
) -> None:
    """Reads `records`, `exact` and `decisions`. Makes `groups`, with a row for each record, and `doubtful`."""
    decided = f"select one, other from {tables['decisions']} where decision = ? order by all"
    groups = Groups(con.execute(decided, ["apart"]).fetchall())
    for one, other in con.execute(decided, ["together"]).fetchall():
        if not groups.join(Link(one, other, 1, "decided")):
            named = (
                f"select string_agg(_source || ' ' || _source_key, ' and ' order by _record) from {tables['records']}"
            )
            pair = sql.value(con, f"{named} where _record in (?, ?)", one, other)
            raise ConfigError(f"its overrides put {pair} both together and apart. Remove one of those rows.")
    for link in _links(con, f"select one, other, 1, reason from {tables['exact']} order by rule_number, one, other"):
        groups.join(link)
    doubtful = []
    if kinds:
        _score(con, tables["records"], kinds, review_from)
        scored = "from whctl_scored where score {} order by score desc, one, other"
        for link in _links(con, scored.format(f">= {float(threshold)}")):
            groups.join(link)
        doubtful = list(groups.undecided(_links(con, scored.format(f"< {float(threshold)}"))))

    def rows(count: int) -> Iterator[tuple[object, ...]]:
        for record in range(1, count + 1):
            yield record, groups.root(record), *groups.best.get(record, (record, None, None, "no match"))[1:]

    judged = {"score": "double", "reason": "varchar"}
    count = sql.value(con, f"select count(*) from {tables['records']}")
    spool(con, tables["groups"], {"record": "bigint", "root": "bigint", "matched": "bigint"} | judged, rows(count))
    spool(con, tables["doubtful"], {"one": "bigint", "other": "bigint"} | judged, doubtful)


def _score(con: sql.Connection, records: str, kinds: Mapping[str, str], floor: float) -> None:
    from whctl.build.tasks.matching.probabilistic import score_pairs

    values = ", ".join(f"cast({sql.name(column)} as varchar) as {sql.name(column)}" for column in kinds)
    con.execute(f"create or replace temp view whctl_compared as select _record as record, {values} from {records}")
    score_pairs(con, "whctl_compared", kinds, floor)


def _links(con: sql.Connection, query: str) -> Iterator[Link]:
    result = con.execute(query)
    while page := result.fetchmany(50_000):
        yield from (Link(*row) for row in page)
