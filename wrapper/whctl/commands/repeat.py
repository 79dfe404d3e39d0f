"""`whctl refresh --every`: each refresh is a process of its own, so that no failure or leak outlives it.

That process is forked from this one, which keeps dbt imported and the project parsed, and never opens a database.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from whctl.build.dbt_start import parse_ahead
from whctl.common.errors import WhctlError
from whctl.config.project import Project, find_project
from whctl.landing.batches import utc_now

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def refresh_every(interval: timedelta, project: Project, refresh: Callable[[], None]) -> None:
    """Refreshes at each interval, until a signal.

    The first signal lets the refresh under way finish. A second one ends it, which loses nothing either.
    """
    signals: list[int] = []
    stops = [number for number in _STOPS if signal.getsignal(number) is not signal.SIG_IGN]
    handlers = {number: signal.signal(number, lambda received, _: signals.append(received)) for number in stops}

    def refresh_apart() -> None:
        os.setsid()  # so that a Ctrl-C reaches the parent alone
        for number, handler in handlers.items():
            signal.signal(number, handler)
        refresh()

    _get_ready(project)
    while not signals:
        next_start = time.monotonic() + interval.total_seconds()
        print(f"Refreshing at {utc_now():%F %T} UTC", file=sys.stderr, flush=True)
        process = multiprocessing.get_context("fork").Process(target=refresh_apart)
        process.start()
        while process.is_alive():
            if len(signals) > 1:
                process.terminate()
            process.join(0.1)
        process.close()
        if not signals:
            _get_ready(project)
        while not signals and time.monotonic() < next_start:
            time.sleep(0.1)
    print("Stopped.", file=sys.stderr)


def _get_ready(project: Project) -> None:
    with suppress(WhctlError, OSError):  # the refresh will say what is wrong
        parse_ahead(find_project(project.root, project.target.name))
