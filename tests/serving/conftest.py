import pytest

from serving.served import mirroring, serving, shop


@pytest.fixture(scope="session")
def both(tmp_path_factory):
    """One load, served and mirrored. No test changes it."""
    wh = shop(tmp_path_factory.mktemp("served"))
    with pytest.MonkeyPatch.context() as environment, mirroring(wh, environment) as mirror:
        wh.run("refresh", "--as-of", "2023-01-01")
        with serving(wh) as served:
            yield served, mirror


@pytest.fixture
def served(both):
    return both[0]


@pytest.fixture
def con(served):
    with served.connect() as con:
        yield con


@pytest.fixture
def mirror(both):
    with both[1]() as con:
        yield con
