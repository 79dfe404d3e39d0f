import json
from decimal import Decimal

import pytest

from harness import Warehouse
from whctl.landing.batches import utc_now

SALES = {"id": "integer", "store_id": "integer", "sold_on": "date", "amount": "decimal(10,2)"}
STORES = {"store_id": "integer", "region": "varchar", "manager": "varchar", "updated_at": "timestamp"}


class Shop(Warehouse):
    """A fact of sales, and a dimension of stores whose region is Type 2 and whose manager is Type 1."""

    def set_up(self):
        self.declare("sales", SALES, capture="compare", key="id")
        self.declare("stores", STORES, capture="append", key="store_id", changed_at="updated_at", from_="stores_*.csv")
        self.stage("stores")
        self.scale(1)
        self.dimension("stores", "store_id", type_1="manager")
        self.fact(
            "sales",
            grain="id",
            occurred_at="sold_on",
            dimensions={"stores_key": {"to": "dim_stores"}},
            dates={"date_key": "sold_on"},
            measures=["amount"],
        )
        return self

    def scale(self, factor, more=""):
        self.stage(
            "sales", f"select * replace (cast(amount * {factor} as decimal(12,2)) as amount){more} from {{source}}"
        )

    def sales(self, *lines):
        self.csv("sales.csv", ",".join(SALES), *lines)

    def stores(self, *lines):
        self.csv(f"stores_{len(list(self.root.glob('data/stores_*')))}.csv", ",".join(STORES), *lines)

    def refresh(self, *options):
        """Returns a time at which readers see this load."""
        self.last = self.run("refresh", *options)
        return f"{utc_now().isoformat()}Z"

    def figures(self, *arguments, status=0):
        self.last = self.run(*arguments, "--format", "json", status=status)
        return [tuple(line.values())[1:] for line in json.loads(self.last.out, parse_float=Decimal)]

    def answer(self, query, *options):
        self.last = self.run("query", query, *options, "--format", "csv")
        return self.last.out.split()[1:]

    def files(self):
        return {path.name: path.read_bytes() for path in self.root.glob("*.duckdb*")}


@pytest.fixture
def empty_shop(tmp_path):
    return Shop.new(tmp_path / "wh").set_up()


@pytest.fixture
def shop(empty_shop):
    empty_shop.stores("1,north,Ann,2024-01-01", "2,south,Bo,2024-01-01")
    empty_shop.sales("1,1,2025-02-10,10", "2,1,2025-03-10,20", "3,2,2025-03-20,40", "4,2,2025-03-25,80")
    empty_shop.first = empty_shop.refresh()
    return empty_shop
