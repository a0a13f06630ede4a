"""A child process for work that cannot be interrupted from within.

The process is kept between calls, so that a library is imported once, and is killed on Ctrl-C or when
it overruns.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

import cloudpickle

from optitrack.solvers.result import SolveError

T = TypeVar("T")
_local = threading.local()


def call(function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
    """``function(*arguments)`` in this thread's child process. Raises `TimeoutError` after ``timeout``."""
    worker: _Worker | None = getattr(_local, "worker", None)
    if worker is None or worker.process.poll() is not None:
        worker = _local.worker = _Worker()
    return worker.call(cloudpickle.dumps((function, arguments)), timeout)


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self.replies: SimpleQueue[bytes | None] = SimpleQueue()
        ended = lambda: self.replies.put(None)  # noqa: E731
        threading.Thread(target=_read, args=(self.process.stdout, self.replies, ended), daemon=True).start()
        atexit.register(self.stop)

    def call(self, request: bytes, timeout: float | None) -> Any:
        assert self.process.stdin
        try:
            _write(self.process.stdin, request)
            reply = self.replies.get(timeout=timeout)
        except BaseException as error:
            self.stop()
            if isinstance(error, Empty):
                raise TimeoutError from None
            raise
        if reply is None:
            raise SolveError(f"the solver's process died with exit code {self.process.wait()}")
        outcome = pickle.loads(reply)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def _write(stream: IO[bytes], message: bytes) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _read(stream: IO[bytes], messages: SimpleQueue[bytes], ended: Callable[[], None]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(stream))
    ended()


def _serve() -> None:
    """Answer requests until the parent goes away, even if it does so in the middle of one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Solvers print from C.
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(
        target=_read, args=(sys.stdin.buffer, requests, lambda: os._exit(0)), daemon=True
    ).start()
    while True:
        try:
            function, arguments = pickle.loads(requests.get())
            outcome = function(*arguments)
        except Exception as error:
            outcome = error
        _write(replies, _packed(outcome))


def _packed(outcome: Any) -> bytes:
    """The outcome pickled. Some solvers' errors hold handles that cannot be, and then their text is sent."""
    if not isinstance(outcome, Exception):
        return cloudpickle.dumps(outcome)
    try:
        pickle.loads(packed := cloudpickle.dumps(outcome))
    except Exception:
        return cloudpickle.dumps(SolveError(f"{type(outcome).__name__}: {outcome}"))
    return packed
