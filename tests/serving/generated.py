"""Random queries of the shapes that BI tools write."""

STAR = "fct_sales f {} dim_customer c on c.customer_key = f.customer_key join dim_date d on d.date_key = f.date_key"
UNITS = ["year", "quarter", "month", "week", "day"]


def group(rng):
    return rng.choice(
        [
            *(
                "c.region",
                "c.city",
                "d.year",
                "d.year_month",
                "f.is_gift",
                "f.note",
                "upper(f.note)",
                "lower(c.city)",
                "f.units / 2",
            ),
            *(
                "coalesce(c.region, 'none')",
                "c.city || '-' || f.units",
                "f.units % 3",
                "floor(f.amount / 100) * 100",
                "length(f.note)",
            ),
            f"date_trunc('{rng.choice(UNITS)}', {rng.choice(['d.date', 'f.sold_at'])})",
            f"cast(date_trunc('{rng.choice(UNITS)}', d.date) as date)",
            f"extract({rng.choice([*UNITS, 'dow', 'doy'])} from {rng.choice(['d.date', 'f.sold_at'])})",
            f"cast(date_part('{rng.choice(['hour', 'month', 'isodow'])}', f.sold_at) as integer)",
            f"to_char(f.sold_at, '{rng.choice(['YYYY-MM', 'Mon YYYY', 'Dy', 'IYYY-IW', 'FMMonth', 'Day'])}')",
            "case when f.amount > 500 then 'big' when f.amount > 0 then 'small' end",
            "(date_trunc('week', d.date + interval '1 day') + interval '-1 day')",
            "substring(c.city from 1 for 2)",
            "round(f.rate, 1)",
            "floor(f.mass / 250.0)",
        ]
    )


def number(rng, depth=0):
    if depth > 1 or rng.random() < 0.6:
        return rng.choice(["f.units", "f.amount", "f.amount", "f.rate"])
    one, other = number(rng, depth + 1), rng.choice([number(rng, depth + 1), "2", "7", "1.5", "0.07"])
    return rng.choice(
        [
            f"({one} {rng.choice('+-*')} {other})",
            f"({one} / nullif({other}, 0))",
            f"coalesce({one}, 0)",
            f"abs({one})",
            f"round({one}, 1)",
            f"cast({one} as integer)",
            f"cast({one} as numeric)",
            f"case when f.is_gift then {one} else 0 end",
            f"greatest({one}, 3)",
        ]
    )


def measure(rng):
    value = number(rng)
    return rng.choice(
        [
            *("count(*)", "sum(f.amount)", "sum(f.units)", "avg(f.amount)", "avg(f.units)", "count(distinct c.city)"),
            *(
                "sum(f.mass)",
                "avg(f.mass)",
                "max(f.note)",
                "min(f.sold_at)",
                "max(d.date) - min(d.date)",
                "bool_or(f.is_gift)",
            ),
            f"{rng.choice(['sum', 'avg', 'min', 'max', 'count'])}({value})",
            f"sum({value}) / nullif(sum({number(rng)}), 0)",
            f"round(100.0 * sum({value}) / nullif(count(*), 0), 2)",
            f"sum({value}) filter (where {condition(rng)})",
            "cast(sum(f.amount) as double precision) / nullif(sum(f.units), 0)",
            "sum(f.amount) / nullif(sum(sum(f.amount)) over (), 0)",
            "rank() over (order by sum(f.units) desc)",
            "percentile_cont(0.5) within group (order by f.units)",
            "max(f.sold_at) - min(f.sold_at)",
        ]
    )


def condition(rng):
    return rng.choice(
        [
            *(
                "c.region = 'north'",
                "c.region <> 'north'",
                "c.region is null",
                "not f.is_gift",
                "f.is_gift is not true",
                "f.note > 'Z'",
            ),
            *(
                "c.city in ('Oslo', 'rome')",
                "f.units not in (1, 2)",
                "f.note like '%\\%'",
                "c.city ilike 'å%'",
                "f.note like '_'",
            ),
            *(
                "d.date >= '2024-01-01' and d.date < '2024-07-01'",
                "d.date between date '2024-02-03' and date '2024-09-10'",
                "d.year = 2024",
            ),
            "f.sold_at >= to_timestamp('2024-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')",
            "f.sold_at < timestamp '2024-10-31 12:00:00' - interval '1 month'",
            "f.customer_key in (select customer_key from dim_customer where city <> 'Zug')",
            f"{number(rng)} {rng.choice(['>', '<=', '<>'])} {rng.choice(['0', '1.25', '100'])}",
        ]
    )


def query(rng):
    groups = list(dict.fromkeys(group(rng) for _ in range(rng.randrange(3))))
    measures = [measure(rng) for _ in range(rng.randint(1, 3))]
    places = [str(n) for n in range(1, len(groups) + 1)]
    items = [f'{each} as "g{n}"' for n, each in enumerate(groups)] + [
        f'{each} as "M {n}"' for n, each in enumerate(measures)
    ]
    source = STAR.format(rng.choice(["join", "left join", "inner join"]))
    where = (
        " where " + rng.choice([" and ", " or "]).join(f"({condition(rng)})" for _ in range(rng.randint(1, 2)))
        if rng.random() < 0.6
        else ""
    )
    by = f" group by {', '.join(rng.choice([places, groups]))}" if groups else ""
    order = (
        " order by " + ", ".join(f"{place}{rng.choice(['', ' desc', ' nulls first'])}" for place in places)
        if groups
        else ""
    )
    inner = f"select {', '.join(items)} from {source}{where}{by}"
    names = "".join(f"g{n}, " for n in range(len(groups)))
    ties = "".join(f", {place}" for place in places)
    return rng.choice(
        [
            inner + order,
            inner + order,
            f"{inner} having count(*) > 3{order} limit 20 offset 1",
            f'{inner} order by "M 0" desc{ties} limit 10',
            f'select * from ({inner}) as "_" where "_"."M 0" is not null{order}',
            f'with "source" as ({inner}) select *, lag("M 0") over (order by {names}"M 0") from "source"{order}',
            f"select distinct {group(rng)} from {source}{where} order by 1 desc limit 1000",
            f"select f.sale, {number(rng)}, {group(rng)} from {source}{where} order by 2 desc, 1 limit 50",
        ]
    )
