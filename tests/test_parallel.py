"""Backend selection, cancellation, worker cleanup and progress bars."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
import tqdm
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_fuzzy import LAMDA, MEMBAS, SignatureCV, _parallel, _progress, cross_evaluate
from sklearn_fuzzy._base.fitting import choose_backend
from sklearn_fuzzy._parallel import run_tasks
from sklearn_fuzzy._table import as_table
from tests.samples import make_genes

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# Runs tasks that never finish, on a matrix that joblib puts in shared memory.
BLOCKED_RUN = """
import pathlib, sys, time
import numpy as np
from sklearn_fuzzy._parallel import run_tasks

def block(matrix, task):
    pathlib.Path(sys.argv[1], f"started-{task}").touch()
    time.sleep(600)

run_tasks(block, np.ones(500_000), range(4), n_jobs=2, description="")
"""


@pytest.fixture
def process_calls(monkeypatch):
    """Record the calls meant for worker processes, and run them in this process."""
    recorded = []

    def run_locally(calls, shared, n_workers):
        recorded.extend(calls)
        yield from (call(shared) for call in calls)

    monkeypatch.setattr(_parallel, "_run_in_processes", run_locally)
    return recorded


def run_with_mock_clock(monkeypatch, durations, short_run, overlap=1):
    """Run tasks of the given CPU seconds, ``overlap`` at a time; return the threads used."""
    elapsed = []
    monkeypatch.setattr(_parallel, "process_time", lambda: sum(elapsed))
    monkeypatch.setattr(_parallel, "perf_counter", lambda: sum(elapsed) / overlap)
    monkeypatch.setattr(_parallel, "cpu_count", lambda: 2)

    def run_task(_, index):
        elapsed.append(durations[index])
        return index, threading.current_thread()

    tasks = range(len(durations))
    results = run_tasks(run_task, None, tasks, n_jobs=2, description="", short_run=short_run)
    indices, threads = zip(*results, strict=True)
    assert list(indices) == list(tasks)
    return set(threads)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("durations", "expected_count"),
    [([0.05] * 25, 0), ([20] + [0.05] * 24, 0), ([0.2] * 78, 76), ([60], 0), ([60] * 2, 0)],
    ids=["short", "short after compiling", "long", "one task", "two tasks"],
)
def test_serial_run_moves_to_processes_only_if_long(
    monkeypatch, process_calls, durations, expected_count
):
    assert run_with_mock_clock(monkeypatch, durations, "serial") == {threading.current_thread()}
    assert len(process_calls) == expected_count


@pytest.mark.parametrize(("overlap", "expected_count"), [(1.9, 0), (1.0, 96)])
def test_threads_move_to_processes_only_if_they_overlap_poorly(
    monkeypatch, process_calls, overlap, expected_count
):
    assert len(run_with_mock_clock(monkeypatch, [0.2] * 100, "threads", overlap)) > 1
    assert len(process_calls) == expected_count


def test_chosen_backend_overrides_short_run(monkeypatch, process_calls):
    with parallel_config("loky"):
        run_with_mock_clock(monkeypatch, [0.05] * 9, "threads")
    assert len(process_calls) == 9


def test_backend_is_threads_only_for_native_estimators_on_large_tables():
    small, large = as_table(np.zeros((50, 101))), as_table(np.zeros((50, 25_001)))
    assert choose_backend(SignatureCV(), small) == "serial"
    assert choose_backend(make_pipeline(MEMBAS(), LAMDA()), large) == "threads"
    assert choose_backend(SignatureCV(classifier=SVC()), large) == "processes"


def test_cross_evaluate_scores_are_independent_of_n_jobs():
    X, y = make_genes(40, 25_000)
    one, two = (cross_evaluate(SignatureCV(), X, y, cv=4, n_jobs=n, random_state=0) for n in (1, 2))
    assert_array_equal(two.scores, one.scores)


def test_sklearn_config_propagates_to_threads():
    with config_context(working_memory=7), parallel_config("threading"):
        seen = run_tasks(
            lambda _, key: get_config()[key], None, ["working_memory"] * 2, n_jobs=2, description=""
        )
    assert seen == [7, 7]


@requires_posix
def test_ctrl_c_returns_without_waiting_and_cancels_the_rest():
    release, finished = threading.Event(), []

    def run_task(_, number):
        if number == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)
        finished.append(number)

    before, handler = (
        set(threading.enumerate()),
        signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        with parallel_config("threading"), pytest.raises(KeyboardInterrupt):
            run_tasks(run_task, None, range(50), n_jobs=2, description="")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not finished
    release.set()
    for thread in set(threading.enumerate()) - before:
        if not thread.daemon:
            thread.join()
    assert sorted(finished) == [0, 1]


@requires_posix
def test_terminated_run_leaves_no_worker_or_shared_memory(tmp_path):
    shared_memory = tmp_path / "shared"
    shared_memory.mkdir()
    environment = os.environ | {"JOBLIB_TEMP_FOLDER": str(shared_memory)}
    command = [sys.executable, "-c", BLOCKED_RUN, str(tmp_path)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2)
            children = psutil.Process(parent.pid).children(recursive=True)
            assert list(shared_memory.rglob("*.pkl"))
        finally:
            parent.terminate()
    assert len(children) >= 2
    wait_until(lambda: not any(map(is_running, children)))
    assert list(shared_memory.iterdir()) == []


@requires_posix
def test_killed_worker_raises_memory_error():
    def kill_own_process(_, task):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(MemoryError, match="killed one of 2 worker processes"):
        run_tasks(kill_own_process, None, range(2), n_jobs=2, description="")


@pytest.mark.parametrize(
    ("is_terminal", "delay", "is_shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_progress_bar_needs_terminal_and_long_run(
    monkeypatch, capsys, is_terminal, delay, is_shown
):
    monkeypatch.setattr(tqdm, "tqdm", partial(tqdm.tqdm, disable=False))  # Ignore TQDM_DISABLE.
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(_progress, "DELAY_SECONDS", delay)

    def run_nested_loop(_, task):
        return list(_progress.show_progress(range(3), description="Inner"))

    run_tasks(run_nested_loop, None, range(2), n_jobs=1, description="Outer")
    output = capsys.readouterr().err
    assert ("Outer" in output, "0/2 [00:00<" in output) == (is_shown, is_shown)
    assert "Inner" not in output


def test_started_workers_receive_a_run_that_would_not_repay_their_start(monkeypatch, process_calls):
    durations = [0.1] * 30
    run_with_mock_clock(monkeypatch, durations, "serial")
    assert not process_calls
    monkeypatch.setattr(_parallel, "_import_in_worker", lambda module: None)
    with _parallel.start_workers(2, "json"):
        run_with_mock_clock(monkeypatch, durations, "serial")
    assert len(process_calls) == 2 + 28  # One import for each worker, and the untimed tasks.


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 2), ("loky", 1)])
def test_no_worker_starts_for_one_job_or_a_chosen_backend(process_calls, backend, n_jobs):
    with parallel_config(backend), _parallel.start_workers(n_jobs, "json"):
        assert not process_calls
