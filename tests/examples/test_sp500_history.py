import csv
import random

import pytest

from harness import Warehouse

COLUMNS = {
    "symbol": "varchar",
    "name": ("varchar", {"from": ["Name", "Security", "Company"]}),
    "sector": ("varchar", {"from": ["Sector", "GICS Sector"]}),
}
VERSIONS = "select * exclude (company_key) from dim_company where company_key <> -1 order by all"


def load(root, *loads):
    wh = Warehouse.new(root)
    wh.declare("company", COLUMNS, capture="compare", key="symbol", from_="*.csv")
    wh.stage("company")
    wh.dimension("company", "symbol")
    for files in loads:
        for path in files:
            wh.write(f"data/{path.name}", path.read_bytes())
        wh.run("refresh", *(["--accept-deletes", "files"] if len(loads) > 1 else []))
    return wh


@pytest.mark.long
def test_186_extracts_give_one_history_in_one_refresh_or_several_in_any_order(tmp_path, public_data):
    files = sorted((public_data / "sp500_history").glob("*.csv"))
    wh = load(tmp_path / "once", files)
    versions = wh.query(VERSIONS)

    assert len({version[0] for version in versions}) == 829
    assert sum(version[-1] for version in versions) == 503
    assert len(wh.rejects()) == 8
    for path in files:
        header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        in_force = {v[0]: (v[1], v[2] or "") for v in versions if f"{v[3]:%F}" <= path.stem < f"{v[4]:%F}"}
        good = {row[0].strip(): (row[1].strip(), row[2].strip()) for row in rows if len(row) == len(header)}
        assert good.items() <= in_force.items(), path.name
        assert in_force.keys() <= {row[0].strip() for row in rows}, path.name

    shuffled = random.Random(1).sample(files, len(files))
    in_parts = load(tmp_path / "in_parts", shuffled[:120], shuffled[120:160], shuffled[160:])
    assert in_parts.query(VERSIONS) == versions
    assert len(in_parts.rejects()) == 8
