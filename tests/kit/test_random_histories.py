import random

import pytest

from kit.deliveries import Append, Compare, Feed, Timestamp
from kit.random_histories import deliver


@pytest.mark.parametrize(
    ("technique", "seed"),
    [(Feed, 0), *(pytest.param(each, 1, marks=pytest.mark.long) for each in (Feed, Append, Compare, Timestamp))],
)
def test_any_delivery_of_a_history_gives_the_models_warehouse(wh, technique, seed):
    rng = random.Random(seed)
    deliver(
        wh,
        rng,
        [0.5, *(rng.uniform(0.5, 0.98) for _ in range(2)), 0.95 if technique is Compare else 0.99, 1],
        technique,
    )

    incremental = wh.tables()
    wh.run("refresh", "--full-refresh")
    assert wh.recomputed("fct_sales") is None
    assert wh.tables() == incremental
    wh.audit()
