"""Runs dbt in a second process, which imports it and parses the project while this one extracts.

Both are mostly Python, so as threads they would take turns. A process that has dbt already, as under `--every`, starts none.
"""

import atexit
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from whctl.build.dbt_compat import is_imported
from whctl.common.errors import WhctlError
from whctl.common.progress import Progress
from whctl.config.project import Project

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from whctl.build.dbt_run import Built
    from whctl.catalog.nodes import Node

# It is killed if it is not needed after all. Python's resource tracker then frees dbt's semaphores, and would warn of that.
_FLAGS = ("-P", "-W", "ignore:resource_tracker")
# A Ctrl-C reaches both processes, and the first then ends the second. SIG_IGN would pass to the programs that a model starts.
_START = (
    "import gc, signal, sys; gc.disable(); sys.path[:] = sys.argv[3:]; "
    "signal.getsignal(signal.SIGINT) is signal.SIG_IGN or signal.signal(signal.SIGINT, lambda *_: None); "
    f"from {__name__} import serve; serve(*map(int, sys.argv[1:3]))"
)


class DbtProcess:
    def __init__(self, project: Project) -> None:
        self.project, self._starting = project, threading.Lock()
        self._path = list(sys.path)  # before an extraction adds its scripts' folders, which could shadow dbt's modules
        self._started: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_done, self._cleanup = False, ExitStack()

    def start(self) -> None:
        """It may be called again, and from any thread."""
        from multiprocessing import Pipe

        with self._starting:
            if self._started or is_imported():
                return
            (ours, theirs), (watched, held) = Pipe(), Pipe(duplex=False)
            with theirs, watched:
                ends = theirs.fileno(), watched.fileno()
                process = subprocess.Popen(
                    [sys.executable, *_FLAGS, "-c", _START, *map(str, ends), *self._path], pass_fds=ends
                )
            for each in (held, ours, process):
                self._cleanup.enter_context(each)
            self._started = process, ours
            with suppress(OSError):  # `build` will say that it has ended
                ours.send(self.project)

    def build(self, progress: Progress, on_parsed: "Callable[[list[Node]], None] | None", **arguments: Any) -> "Built":
        """Calls `whctl.build.dbt_run.build`, there for the first build, and otherwise here."""
        if not self._started or self._is_done:
            from whctl.build.dbt_run import build

            return build(self.project, progress=progress, on_parsed=on_parsed, **arguments)
        kind, value = self._exchange((dict(os.environ), bool(on_parsed), arguments))
        while kind not in ("built", "failed"):
            if kind == "parsed" and on_parsed:
                on_parsed(value)
                kind, value = self._exchange("go on")
            else:
                getattr(progress, kind)(value)
                kind, value = self._exchange()
        self._is_done = True
        if kind == "failed":
            raise value
        built: Built = value
        return built

    def close(self) -> None:
        """After a build, it waits for the process, so that the pools and exit handlers of Python models end as they do under dbt."""
        with self._cleanup:
            if self._started and not self._is_done:
                self._started[0].kill()

    def _exchange(self, *messages: object) -> tuple[str, Any]:
        """Sends the messages, and returns the next that comes back."""
        assert self._started
        process, pipe = self._started
        try:
            for message in messages:
                pipe.send(message)
            kind, value = pipe.recv()
        except (EOFError, OSError):
            status = process.wait()
            how = f"was ended by signal {-status}, as happens when memory runs out" if status < 0 else "stopped"
            raise WhctlError(f"The process that runs dbt {how}.") from None
        return kind, value


class _Parent:
    """The first process, as the second sees it. It is a `Progress`."""

    def __init__(self, pipe: "Connection") -> None:
        self.pipe, self._sending = pipe, threading.Lock()

    def step(self, text: str) -> None:
        self.send("step", text)

    def warn(self, text: str) -> None:
        self.send("warn", text)

    def on_parsed(self, nodes: "Sequence[Node]") -> None:
        self.send("parsed", nodes)
        self.pipe.recv()

    def send(self, kind: str, value: object) -> None:
        with self._sending:  # dbt has several threads
            self.pipe.send((kind, value))


def serve(descriptor: int, watched: int) -> None:
    """Is the second process. It ends with the first, however that ends, since the `watched` pipe then closes."""
    atexit.register(_exit_at_once)  # first, so that it runs last
    from multiprocessing.connection import Connection

    from whctl.build.dbt_run import build
    from whctl.build.dbt_start import parse_for_build

    def end_with_parent() -> None:
        os.read(watched, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    for each in (descriptor, watched):
        os.set_inheritable(each, False)
    parent = _Parent(Connection(descriptor))
    with suppress(EOFError, ConnectionError):
        parse_for_build(project := parent.pipe.recv())
        environment, wants_nodes, arguments = parent.pipe.recv()
        os.environ.clear()
        os.environ.update(environment)  # a script may have set a variable that the project reads
        try:
            built = build(project, progress=parent, on_parsed=parent.on_parsed if wants_nodes else None, **arguments)
        except Exception as error:
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            parent.send("failed", error)
        else:
            parent.send("built", built)


def _exit_at_once() -> None:
    """Spares Python the freeing of dbt's objects, one by one."""
    with suppress(OSError, AttributeError):  # it may be closed, or None
        sys.stdout.flush()
    os._exit(0)
