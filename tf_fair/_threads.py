"""Work beside the caller's. XLA, scikit-learn's trees and NumPy all run without Python's lock."""

import contextvars
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def side_by_side(most_threads: int) -> Iterator[ThreadPoolExecutor]:
    """At most a thread for each core, with the caller's context. Leaving drops work that has not begun."""
    import joblib
    from sklearn.exceptions import ConvergenceWarning

    context = contextvars.copy_context()

    def inherit() -> None:
        threadpool_limits(1, "openmp")  # Unlike the other limits, this is a thread's own.
        for variable, value in context.items():
            variable.set(value)

    # Both hold for the whole process, so threads that set them would undo each other's.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        pool = ThreadPoolExecutor(max(min(most_threads, joblib.cpu_count()), 1), initializer=inherit)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
