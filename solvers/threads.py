"""Running a few jobs at once. NumPy and our compiled kernels release the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def together(jobs: Sequence[Callable[[], T]], threads: int | None = None) -> list[T]:
    """What each job returns. They run on this thread and others, or in turn if ``threads`` is 1."""
    if len(jobs) < 2 or threads == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(len(jobs) - 1) as pool:
        others = [pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]
