import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "harness", "databases.streams", "kit.random_histories", "on_trino", "privacy.searching", "serving.served"
)

import servers  # noqa: E402
from browsing import browser  # noqa: E402, F401
from harness import Warehouse  # noqa: E402

collect_ignore = [] if os.environ.get("TRINO_PORT") else ["cluster"]  # see `make test-trino`

_NO_DATA = "WHCTL_TEST_DATA does not name the folder of public data sets"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is repeated on several servers, `make test` runs those on the first, and `make test-long` the rest."""
    first = {}
    for item in items:
        server = item.callspec.params.get("db") if hasattr(item, "callspec") else None
        if server != first.setdefault((item.path, item.originalname), server):
            item.add_marker(pytest.mark.long)


def pytest_runtest_logreport(report):
    """Lists the files that ran, for `.ci/every-test-ran`. The public data is not in the repository, so its lack is excused."""
    has_run = (report.when == "call" and not report.skipped) or (report.skipped and _NO_DATA in str(report.longrepr))
    if has_run and (listing := os.environ.get("WHCTL_TESTS_RUN")):
        with Path(listing).open("a") as file:
            print(report.fspath, file=file)


@pytest.fixture(autouse=True, scope="session")
def _no_terminal():
    os.environ.pop("COLUMNS", None)  # pytest's workers can inherit it, and tables would fold


@pytest.fixture
def wh(tmp_path):
    """An empty project."""
    return Warehouse.new(tmp_path / "wh")


@pytest.fixture
def public_data():
    if not os.environ.get("WHCTL_TEST_DATA"):
        pytest.skip(_NO_DATA)
    return Path(os.environ["WHCTL_TEST_DATA"]).resolve()


@pytest.fixture
def db(request, wh, monkeypatch):
    """A new database for `wh` to read, of the kind that the test is parametrized with."""
    monkeypatch.setenv("DB_PASSWORD", servers.PASSWORD)
    with servers.new(request.param, wh) as database:
        yield database


@pytest.fixture
def here(tmp_path):
    """A folder with no project in it."""
    return Warehouse(tmp_path)
