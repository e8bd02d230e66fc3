"""Work on many images, spread over the processor's cores."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

from joblib import Parallel, delayed

from twodot.console import progress

R = TypeVar("R")

BATCH = 32


def map_images(
    function: Callable[..., R], jobs: Sequence[tuple[Any, ...]], description: str, workers: int
) -> list[R]:
    """`function(*job)` for each job, in order."""
    batches = (jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH))
    pool = Parallel(n_jobs=workers, return_as="generator", batch_size=1, max_nbytes=None)
    results = pool(delayed(_run_batch)(function, batch) for batch in batches)
    return list(progress(chain.from_iterable(results), description, len(jobs)))


def _run_batch(function: Callable[..., R], batch: Sequence[tuple[Any, ...]]) -> list[R]:
    return [function(*job) for job in batch]
