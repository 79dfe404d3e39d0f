"""Estimates the model's m and u probabilities from the data, staying near the priors where data is scarce.

Splink's own estimators take no priors and sample at random. On few records, or on records with no duplicates, its EM
makes a class of matches out of households and namesakes. So this counts, once, on pairs that are sure by the priors.
"""

from dataclasses import replace

from whctl.build.tasks.matching import household_guard
from whctl.build.tasks.matching.kinds import Field, Level
from whctl.build.tasks.matching.model import Model, compare
from whctl.common import sql

SURE = 3  # a weight: odds of 8 to 1
SAMPLE = 100_000
# How many pairs the priors are worth
MATCHES, STRANGERS, PAIRS = 50, 2_000, 50_000


def train(db: sql.Connection, model: Model, count: int) -> Model:
    """Returns the trained model.

    Also makes the tables `first_pass`, the candidates' scores by the priors, and `people`, about one record per person.
    """
    db.execute("create table people as select * from cleaned")
    # Records in a shuffled ring, each against the next few, stand for strangers. One run of Splink serves both sets.
    db.execute(f"""
        create table sampled as
        with ring as (select unique_id, row_number() over (order by md5(cast(unique_id as varchar))) - 1 as place from cleaned)
        select distinct least(l.unique_id, r.unique_id) as one, greatest(l.unique_id, r.unique_id) as other
        from (select * from ring, range(1, {min(count, max(2, min(SAMPLE // count, 30)))}) as steps (step) where place < {SAMPLE}) as l
        join ring as r on r.place = (l.place + l.step) % {count}""")
    compare(db, model, "select * from candidates union select * from sampled", "people", "first_pass")
    db.execute(f"""
        create table sure as select * from first_pass where weight > {SURE} and {household_guard.unsuspected(model)};
        delete from people where unique_id in (select other from first_pass where weight > {SURE})""")
    prior = (sql.value(db, "select count(*) from sure") + 0.5) / (count * (count - 1) / 2 + PAIRS)
    return Model({field: _trained(db, field, levels) for field, levels in model.levels.items()}, prior)


def _trained(db: sql.Connection, field: Field, levels: list[Level]) -> list[Level]:
    column = field.column

    def tally(pairs: str) -> list[int]:
        counts = dict(db.execute(f"select gamma_{column}, count(*) from {pairs} group by 1").fetchall())
        return [counts.get(gamma, 0) for gamma in reversed(range(len(levels)))]

    # A pair that is sure only because of this field would teach that the field always agrees.
    matches = tally(f"sure where weight - greatest(mw_{column}, 0) > 0")
    strangers = tally(f"first_pass join sampled using (one, other) where weight <= {SURE}")
    chances = [_share(seen, sum(strangers), level.u) for seen, level in zip(strangers, levels, strict=True)]
    # Equal values are too rare to sample, but can be counted.
    sizes = f"select count(*) as size from people where {column} is not null group by {column}"
    equal, present = db.execute(
        f"select coalesce(sum(size * (size - 1)), 0), coalesce(sum(size), 0) from ({sizes})"
    ).fetchall()[0]
    chances[0] = _share(equal // 2, present * (present - 1) // 2, levels[0].u)
    trained = [
        replace(level, m=(seen + MATCHES * level.m) / (sum(matches) + MATCHES), u=u)
        for level, seen, u in zip(levels, matches, chances, strict=True)
    ]
    # Where a column is nearly constant, hardly any strangers differ either. Keep u at least m, so that differing never
    # counts for a match.
    return [*trained[:-1], replace(trained[-1], u=max(trained[-1].u, trained[-1].m))]


def _share(seen: int, among: int, prior: float) -> float:
    """Estimates a probability from a count and a prior.

    Not seeing a rare event says little, but seeing it often overrules the prior.
    """
    return max((seen + 1) / (among + 1 / prior), (seen - 1) / (among + STRANGERS))
