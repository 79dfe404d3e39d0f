import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Warehouse  # noqa: E402


@pytest.fixture
def wh(tmp_path):
    """An empty project."""
    return Warehouse.new(tmp_path / "wh")


@pytest.fixture
def public_data():
    if not os.environ.get("WHCTL_TEST_DATA"):
        pytest.skip("WHCTL_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["WHCTL_TEST_DATA"]).resolve()
