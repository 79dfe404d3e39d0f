"""Each warehouse of a random history is kept. `--known-at` must give it again, and `diff` must explain any two."""

import random
import shutil
from collections import Counter
from datetime import date, timedelta
from itertools import combinations

import duckdb
import pytest

ROWS = """
    select id, sold_on, amount, region, manager, store.store_id, valid_from
    from fct_sales left join dim_stores as store using (stores_key) order by id"""


def history(shop, rng, loads):
    """Yields a time after each publish, with the factor that its code multiplies amounts by."""
    sales, factor, states = {}, 1, []

    def day(until):
        return date(2025, 1, 1) + timedelta(rng.randrange(until))

    shop.stores(*(f"{store},north,Ann,2024-01-01" for store in range(3)))
    for number in range(loads):
        if number > 1 and len(states) > 1 and rng.random() < 0.25:
            states.pop()
            sales = dict(states[-1])
            shop.run("undo", "--yes")
            yield shop.refresh("--no-extract"), factor
            continue
        for key in rng.sample(sorted(sales), min(len(sales), 9)):
            sales[key] = rng.choice(
                [None, (rng.randrange(4), *sales[key][1:]), (sales[key][0], day(60), rng.randrange(99))]
            )
        sales |= {100 * number + n: (rng.randrange(4), day(40 + 20 * number), rng.randrange(99)) for n in range(25)}
        sales = {key: row for key, row in sales.items() if row}
        states.append(dict(sales))
        shop.sales(*(",".join(map(str, (key, *row))) for key, row in sales.items()))
        shop.stores(f"{rng.randrange(4)},{rng.choice(['north', 'south'])},m{number},{day(90)} 0{number}:00")
        if number == loads // 2:
            shop.scale(factor := 3)
        yield shop.refresh(), factor


def explained(before, after, factors, attribute):
    """Works out the causes from the two warehouses' rows alone."""
    changes, last_day = Counter(), max(row[1] for row in before.values())

    def count(row, cause, sign, scale=1):
        for figure, amount in ("rows", 1), ("amount", row[2] * scale):
            changes[figure, f"{row[1]:%Y-%m}", cause, row[attribute]] += sign * amount

    for key in before.keys() | after.keys():
        was, now = before.get(key), after.get(key)
        if was:
            count(was, "code", -1)
            was = (*was[:2], was[2] / factors[0] * factors[1], *was[3:])
            count(was, "code", 1)
        if not was or not now:
            cause = "removed" if was else "late" if now[1] < last_day else "new"
        else:
            cause = "corrected" if (was[2], f"{was[1]:%Y-%m}") != (now[2], f"{now[1]:%Y-%m}") else "re-keyed"
        for row, sign in (was, -1), (now, 1):
            if row:
                count(row, cause, sign)
    return {place: change for place, change in changes.items() if change}


@pytest.mark.parametrize(
    ("seed", "loads"), [(0, 3), pytest.param(1, 6, marks=pytest.mark.long), pytest.param(5, 6, marks=pytest.mark.long)]
)
def test_every_past_warehouse_is_reproduced_and_every_difference_explained(empty_shop, tmp_path, seed, loads):
    shop, kept = empty_shop, []
    for time, factor in history(shop, random.Random(seed), loads):
        with duckdb.connect(shutil.copy(shop.root / "warehouse.duckdb", tmp_path / f"{len(kept)}.duckdb")) as con:
            kept.append((time, factor, {row[0]: row for row in con.execute(ROWS).fetchall()}))

    todays = kept[-1][1]
    for time, factor, rows in kept:
        expected = [
            ",".join(
                "" if cell is None else str(cell) for cell in (*row[:2], f"{row[2] / factor * todays:.2f}", *row[3:])
            )
            for row in rows.values()
        ]
        result = shop.run("query", ROWS, "--known-at", time, "--format", "csv")
        assert result.out.splitlines()[1:] == expected
        assert ("other totals" in result.err) == (factor != todays)

    for (since, first_factor, before), (until, last_factor, after) in combinations(kept, 2):
        for name, attribute in ("region", 3), ("manager", 4):
            found = shop.figures("diff", "--since", since, "--until", until, "--by", name)
            expected = explained(before, after, (first_factor, last_factor), attribute)
            assert {(*line[:3], line[4]): line[3] for line in found} == expected
