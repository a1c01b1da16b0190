"""Run independent tasks in order and with progress: serially, in threads or through joblib.

Processes and clusters are joblib's. Threads use `concurrent.futures`, because joblib polls for
results every 10 ms, which is longer than most kernels run.
"""

import math
import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from time import perf_counter, process_time, sleep
from typing import Any, Literal, TypeVar
from uuid import uuid4

from joblib import cpu_count, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from ._imports import exempt_from_garbage_collection
from ._progress import show_progress, suppress_progress

Result = TypeVar("Result")
Backend = Literal["serial", "threads", "processes"]
_Results = Generator[Any, None, None]
_Call = Callable[[Any], Any]

# Time that a worker process takes to import the libraries and load the kernels.
_STARTUP_SECONDS = ContextVar("startup_seconds", default=2.5)
_KERNEL_LOAD_SECONDS = 0.5
_BATCHES_PER_WORKER = 8
_PARENT_POLL_SECONDS = 0.25


def run_tasks(
    function: Callable[[Any, Any], Result],
    shared: Any,
    tasks: Iterable[Any],
    *,
    n_jobs: int | None,
    description: str,
    short_run: Backend = "processes",
) -> list[Result]:
    """Call ``function(shared, task)`` for each task; large arguments belong in ``shared``.

    A joblib backend that the user chose is always used. Otherwise ``short_run`` is the backend
    of a run that is too short to repay starting processes. If the operating system kills a
    worker process, as it does when memory runs out, MemoryError is raised.
    """
    calls: list[_Call] = [partial(_call_without_progress, function, task) for task in tasks]
    backend, n_workers = get_active_backend(prefer="threads")[0], effective_n_jobs(n_jobs)
    if n_workers == 1 or len(calls) <= 1:
        results = _run_locally(calls, shared, 1)
    elif hasattr(backend, "client"):
        results = _run_on_dask(calls, shared, backend.client)
    elif isinstance(get_active_backend()[0], ThreadingBackend):
        results = _run_locally(calls, shared, n_workers)
    elif isinstance(backend, ThreadingBackend) and short_run != "processes":  # None was chosen.
        n_threads = n_workers if short_run == "threads" else 1
        results = _run_with_adaptive_backend(calls, shared, n_threads, n_workers)
    else:
        results = _run_in_processes(calls, shared, n_workers)
    return _collect_results(results, len(calls), description)


def run_in_threads(
    function: Callable[[Any, Any], Result],
    shared: Any,
    tasks: Iterable[Any],
    *,
    n_jobs: int | None,
    description: str,
) -> list[Result]:
    """Run tasks of a few milliseconds as `run_tasks` does, but always in this process."""
    calls: list[_Call] = [partial(_call_without_progress, function, task) for task in tasks]
    results = _run_locally(calls, shared, get_thread_count(n_jobs))
    return _collect_results(results, len(calls), description)


def run_blocks(
    work: Callable[[int, int], Result], size: int, n_jobs: int | None, min_size: int = 1
) -> list[Result]:
    """Call ``work(start, stop)`` on one block of ``range(size)`` for each thread, in order.

    No block is shorter than ``min_size``.
    """
    n_blocks = max(1, min(get_thread_count(n_jobs), size // max(min_size, 1)))
    if n_blocks == 1:
        return [work(0, size)]
    edges = [size * block // n_blocks for block in range(n_blocks + 1)]
    with ThreadPoolExecutor(n_blocks - 1) as pool:
        others = pool.map(work, edges[1:-1], edges[2:])
        return [work(0, edges[1]), *others]


@contextmanager
def start_workers(n_jobs: int | None, module: str) -> Iterator[None]:
    """Start worker processes that import ``module``, while this one runs the serial steps.

    `run_tasks` then reuses them. Nothing starts if the user chose a joblib backend.
    """
    is_default = not isinstance(get_active_backend()[0], ThreadingBackend) and isinstance(
        get_active_backend(prefer="threads")[0], ThreadingBackend
    )
    if not is_default or (n_workers := effective_n_jobs(n_jobs)) == 1:
        yield
        return
    token = _STARTUP_SECONDS.set(_KERNEL_LOAD_SECONDS)
    try:
        with ThreadPoolExecutor(1) as pool:
            # The result is not read: a failure recurs in the first run that needs the workers.
            pool.submit(list, _run_in_processes([_import_in_worker] * n_workers, module, n_workers))
            yield
    finally:
        _STARTUP_SECONDS.reset(token)


def _import_in_worker(module: str) -> None:
    with exempt_from_garbage_collection():
        import_module(module)


def get_thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs`` on this machine; joblib would count the cores of a Dask cluster."""
    return ThreadingBackend().effective_n_jobs(
        get_active_backend()[1] if n_jobs is None else n_jobs
    )


def _collect_results(results: _Results, total: int, description: str) -> list[Any]:
    with closing(results):  # An error or Ctrl-C cancels the pending tasks.
        return list(show_progress(results, total=total, description=description))


def _run_with_adaptive_backend(
    calls: list[_Call], shared: Any, n_threads: int, n_workers: int
) -> _Results:
    """Time one task on each thread, and move the rest to processes only if that is faster.

    Threads that overlap well, as in nogil kernels, leave processes nothing to gain. The timing
    is repeated once, since the first tasks may include compilation.
    """
    for _ in range(2):
        batch, calls = calls[:n_threads], calls[n_threads:]
        wall_start, cpu_start = perf_counter(), process_time()
        yield from _run_locally(batch, shared, n_threads)
        local_seconds = (perf_counter() - wall_start) * math.ceil(len(calls) / n_threads)
        task_seconds = (process_time() - cpu_start) / n_threads
        n_rounds = math.ceil(len(calls) / min(n_workers, cpu_count()))
        if local_seconds <= _STARTUP_SECONDS.get() + task_seconds * n_rounds:
            yield from _run_locally(calls, shared, n_threads)
            return
    yield from _run_in_processes(calls, shared, n_workers)


def _run_locally(calls: list[_Call], shared: Any, n_threads: int) -> _Results:
    if n_threads == 1:
        yield from (call(shared) for call in calls)
        return
    config = get_config()

    def run_call(call: _Call) -> Any:
        with config_context(**config):  # scikit-learn's configuration is thread-local.
            return _call_as_worker(call, shared)

    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(run_call, calls)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _run_in_processes(calls: list[_Call], shared: Any, n_workers: int) -> _Results:
    options = {}
    if isinstance(get_active_backend()[0], LokyBackend):
        options = {"initializer": _exit_with_parent, "initargs": (os.getpid(),)}
    # A worker maps ``shared`` anew for each batch, and loses what it cached from it.
    batch_size = max(1, len(calls) // (_BATCHES_PER_WORKER * n_workers))
    parallel = Parallel(n_workers, return_as="generator", batch_size=batch_size, **options)
    try:
        yield from _dispatch_calls(calls, shared, parallel)
    except BrokenExecutor as error:
        if "SIGKILL(" not in str(error):
            raise
        raise MemoryError(
            f"The operating system killed one of {n_workers} worker processes, most likely for "
            "lack of memory."
        ) from error


def _exit_with_parent(parent_id: int) -> None:
    """Make this worker exit if its parent is killed; joblib then removes the shared memory."""

    def wait_for_parent() -> None:
        with suppress(OSError):
            while True:
                os.kill(parent_id, 0)  # Signal 0 only tests whether the process exists.
                sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    if os.name == "posix":  # Windows has no signal 0.
        threading.Thread(target=wait_for_parent, daemon=True).start()


def _run_on_dask(calls: list[_Call], shared: Any, client: Any) -> _Results:
    """Send ``shared`` once, as the result of a task, which the scheduler can recompute.

    joblib would send it with every batch, or scatter it; scattered data is lost with its worker.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = client.submit(partial(_return_argument, shared), key=f"shared-{uuid4().hex}")
    try:
        # With every task queued, workers keep their copy until the end.
        parallel = Parallel(-1, return_as="generator", pre_dispatch="all")
        yield from _dispatch_calls(calls, future, parallel)
    finally:
        future.cancel()


def _dispatch_calls(calls: list[_Call], shared: Any, parallel: Parallel) -> _Results:
    # Each task is bound into its function, or joblib would scatter a large one on Dask.
    yield from parallel(delayed(partial(_call_as_worker, call))(shared) for call in calls)


def _return_argument(value: Any) -> Any:
    return value


def _call_as_worker(call: _Call, shared: Any) -> Any:
    """Keep nested loops on this worker; under Dask each would spread over the whole cluster."""
    with parallel_config("threading", n_jobs=1):
        return call(shared)


def _call_without_progress(
    function: Callable[[Any, Any], Result], task: Any, shared: Any
) -> Result:
    with suppress_progress():
        return function(shared, task)
