"""A real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture
def browser():
    """Yields a browser for one test only, since Playwright keeps an event loop running in this thread."""
    path = shutil.which("chromium")
    if not path:
        assert not os.environ.get("WHCTL_TEST_NEEDS_SERVERS"), "chromium is not on PATH"
        pytest.skip("chromium is not on PATH. `bash .ci/servers` installs it")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as chromium:
        yield chromium
