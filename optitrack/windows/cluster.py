"""Where jobs run: in this process, or on a Dask cluster."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

#: A function, and then its arguments.
Job = tuple[Any, ...]
#: Seconds to wait for a scheduler to answer, and for its first worker.
PATIENCE, WORKER_PATIENCE = 10, 300


@dataclass(frozen=True)
class Workers:
    """A ``dask.distributed.Client`` or, without one, this process."""

    client: Any = None

    @property
    def is_cluster(self) -> bool:
        return self.client is not None

    def run(self, jobs: Iterable[Job]) -> Iterator[Any]:
        """The result of each job, in order. Jobs are drawn only as fast as they can be done."""
        if self.client is None:
            yield from (function(*arguments) for function, *arguments in jobs)
            return
        import dask

        running: deque[Any] = deque()
        try:
            for job in jobs:
                # The arguments travel in the task, so that the scheduler can hand it on if a worker dies.
                with dask.config.set({"distributed.admin.large-graph-warning-threshold": "10 GB"}):
                    running.append(self.client.submit(_do, _Sealed(job), pure=False))
                if len(running) > 2 * sum(self.client.nthreads().values()):
                    yield _result(running.popleft())
            while running:
                yield _result(running.popleft())
        finally:
            if running and self.client.status == "running":
                self.client.cancel(list(running))


@dataclass(frozen=True)
class _Sealed:
    """Keeps Dask from searching the arguments for tasks of its own."""

    job: Job


def _do(sealed: _Sealed) -> Any:
    function, *arguments = sealed.job
    return function(*arguments)


def _result(future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return future.result()
    except KilledWorker as error:
        raise RuntimeError(
            "every worker that took one job died; give each thread 2 GB of memory, or use a shorter window"
        ) from error
    except FutureCancelledError as error:
        raise ConnectionError(f"the cluster dropped a job: {error}") from error


@contextmanager
def connected(scheduler: Any) -> Iterator[Workers]:
    """The workers of a client, which is left open, or of a scheduler's address or a cluster."""
    if scheduler is None or hasattr(scheduler, "submit"):
        yield Workers(scheduler)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("a scheduler needs Dask distributed, which the cluster extra installs") from error
    try:
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        client.wait_for_workers(1, timeout=WORKER_PATIENCE)
        yield Workers(client)
