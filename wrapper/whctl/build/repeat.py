"""`whctl refresh --every`: each refresh is a process of its own, so that no failure or leak outlives it."""

import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from whctl.landing.batches import utc_now

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def refresh_every(interval: timedelta, arguments: Sequence[str]) -> None:
    """A signal lets the refresh under way finish. A second one ends it, which loses nothing either."""
    signals: list[int] = []
    for number in _STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    while not signals:
        next_start = time.monotonic() + interval.total_seconds()
        print(f"Refreshing at {utc_now():%F %T} UTC", file=sys.stderr, flush=True)
        command = [sys.executable, "-P", "-m", "whctl", "refresh", *arguments]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as refresh:
            while refresh.poll() is None:
                if len(signals) > 1:
                    refresh.terminate()
                time.sleep(0.1)
        while not signals and time.monotonic() < next_start:
            time.sleep(0.1)
    print("Stopped.", file=sys.stderr)
