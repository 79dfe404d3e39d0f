"""The rows behind a change in a figure, each with the landed change that made it so."""

from collections.abc import Iterator, Sequence

from whctl.catalog.nodes import Fact, Log, Node, Survivors
from whctl.changes.explaining import Step
from whctl.changes.figures import ROWS, figure_name
from whctl.changes.pairing import NOW, WAS, Differences
from whctl.commands.diff.report import COLUMNS, Filter
from whctl.commands.diff.run import Diff
from whctl.commands.log_queries import names
from whctl.common import sql
from whctl.common.errors import WhctlError
from whctl.common.rows import Rows
from whctl.engines.published import Published
from whctl.landing.row_provenance import with_file_and_line

_PAGE = 10_000


def rows_behind(found: Diff, wanted: Filter, by: Sequence[str]) -> Rows:
    """Returns a line for each row and each figure that it changes. They add up to the change in that figure."""
    assert found.published
    for step in found.steps:
        if not step.differences and any(wanted.accepts(each.name, each.period, each.cause) for each in step.figures()):
            raise WhctlError(
                f"Of {step.fact} as it was then, only the totals are on record. Leave out the cause `code`, with --cause."
            )
    lines = (line for step in found.steps if step.differences for line in _lines(found, step, step.differences, wanted))
    return Rows([*COLUMNS, *by, "row", "batch", "file", "line"], lines)


def _lines(found: Diff, step: Step, differences: Differences, wanted: Filter) -> Iterator[list[object]]:
    con, grain = step.after.con, differences.grain
    key = [f"coalesce({sql.name(NOW + name)}, {sql.name(WAS + name)}) as {sql.name(name)}" for name in grain]
    is_wanted = f"_cause in ({sql.listed(map(sql.text, wanted.causes))})" if wanted.causes else "true"
    rows = sql.temp_table(
        con,
        "rows",
        f"select {sql.listed([*key, '*', 'rowid as _id'])}, {step.cause_of_row()} as _cause from {differences.table} where {is_wanted}",
    )
    sources = _sources(found, step, rows, grain)
    label = (
        f"concat_ws(', ', {sql.listed(f'{sql.text(name + chr(61))} || {sql.name(name)}' for name in grain)})"
        if grain
        else "null"
    )
    attributes = [f"_attribute_{index}" for index in range(len(step.by))]
    for figure in dict.fromkeys([ROWS, *map(figure_name, (*differences.after.measures, *differences.before.measures))]):
        if wanted.figures and figure not in wanted.figures:
            continue
        groups = sql.listed(["_id", "_row", "_period", "_cause", *attributes])
        # A row that changes no figure is listed once, under `rows`.
        is_shown = f"_change <> 0{' or _cause = ' + sql.text('re-keyed') if figure == ROWS else ''}"
        listed = sql.temp_table(
            con,
            "lines",
            f"""select {sql.listed(["_period", "_cause", "_change", *attributes, "_row", "_batch_id", "_file", "_line"])}
            from (select {groups}, sum(_amount) as _change from ({_signed(step, differences, rows, figure, label)}) group by {groups})
            left join {sources} using (_id)
            where ({is_shown}) and {f"_period in ({sql.listed(map(sql.text, wanted.periods))})" if wanted.periods else "true"}
            order by _period, _cause, abs(_change) desc, _row""",
        )
        for start in range(0, sql.count(con, listed), _PAGE):
            page = con.execute(f"from {listed} where rowid >= {start} and rowid < {start + _PAGE}").fetchall()
            yield from ([step.fact, figure, *line] for line in page)


def _signed(step: Step, differences: Differences, rows: str, figure: str, label: str) -> str:
    """Returns a query of what each row takes out of a figure, and of what it puts in."""
    parts = []
    for state, shape, prefix, is_there, sign in (
        (step.before, differences.before, WAS, "_was_there", "-"),
        (step.after, differences.after, NOW, "_is_there", ""),
    ):
        measure = next((name for name in shape.measures if figure_name(name) == figure), None)
        if step.fact in state.shapes and (figure == ROWS or measure):
            found = [
                each.of(prefix, f"dimension_{index}") for index, each in enumerate(state.attributes(step.fact, step.by))
            ]
            amount = f"coalesce(fact.{sql.name(prefix + measure)}, 0)" if measure else "1"
            values = "".join(f", {value} as _attribute_{index}" for index, (value, _) in enumerate(found))
            parts.append(f"""
                select _id, _row, _period, _cause, {sign}{amount} as _amount{values}
                from (select *, {label} as _row, strftime({shape.day_of(prefix)}, '%Y-%m') as _period from {rows} where {is_there}) as fact
                {" ".join(join for _, join in found)}""")
    return " union all ".join(parts)


def _sources(found: Diff, step: Step, rows: str, grain: list[str]) -> str:
    """Returns a table of each row's last landed change, up to the later publish. A change of code has none."""
    assert found.published
    con, fact = found.published.runner.con, found.published.graph.get(step.fact, Fact)
    parts = ["select 0 as _id, 0 as _batch_id, 0 as _seq, 0 as _depth where false"]
    if fact and fact.staging and step.cause != "code" and {name.lower() for name in fact.grain} == set(grain):
        keys = f"(select _id, {sql.listed(names(grain))} from {rows})"
        parts += _landed_changes(found.published, found.published.graph.by_name[fact.staging], grain, keys)
    last = f"""
        select _id, _batch_id, _seq, files from ({" union all ".join(parts)}) join landing._whctl.batches on batch_id = _batch_id
        where coalesce(load_id, 0) <= {found.last.load_id}
        qualify row_number() over (partition by _id order by load_id desc nulls last, _depth, _batch_id desc, _seq desc) = 1"""
    located = with_file_and_line(last, "_found_in", "_line")
    return sql.temp_table(
        con, "sources", f"select _id, _batch_id, coalesce(_found_in, files) as _file, _line from {located}"
    )


def _landed_changes(published: Published, model: Node, key: Sequence[str], keys: str, depth: int = 0) -> Iterator[str]:
    """Yields queries of the landed changes behind a model's rows with these keys, each with the `_id` of its key.

    `_depth` puts a row's own changes before those of its header, or of what it looks up.
    """
    graph, runner = published.graph, published.runner
    columns = {name.lower() for name in runner.columns(model.sql)}
    staged = f"(select keys._id, staged.* from {model.sql} as staged join {keys} as keys on {sql.same(names(key), 'staged', 'keys')})"
    for origin in graph.origins(model):
        own = graph.key(origin)
        # Ordinary rows lead to a log's changes only if they still have its key.
        on = (
            ["_batch_id", "_seq", "_changed_at"]
            if "_seq" in columns
            else own
            if columns >= {name.lower() for name in own}
            else []
        )
        if not on or isinstance(origin, Survivors):
            continue
        changes = f"(select staged._id, origin.* from {origin.sql} as origin join {staged} as staged using ({sql.listed(names(on))}))"
        if not isinstance(origin, Log):
            yield f"select _id, _batch_id, _seq, {depth} as _depth from {changes}"
            continue
        changes = sql.temp_table(runner.con, "changes", f"from {changes}")
        there = {name.lower() for name in runner.columns(changes)}
        for index, each in enumerate(graph.inputs(origin)):
            held = each.on or each.key
            if {name.lower() for name in held} <= there:
                renamed = sql.listed(
                    f"{given} as {name}" for given, name in zip(names(held), names(each.key), strict=True)
                )
                inner = f"(select distinct _id, {renamed} from {changes})"
                yield from _landed_changes(published, graph.by_name[each.model], each.key, inner, depth + bool(index))
