"""Shared benchmark helpers: data loading, timing, memory and output."""

import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import pandas as pd


def get_data_directory() -> Path:
    directory = os.environ.get("SKLEARN_FUZZY_DATA")
    if not directory:
        raise SystemExit("Set SKLEARN_FUZZY_DATA to the directory of real cohorts.")
    return Path(directory)


def load_cohort(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load a cohort's expression and clinical frames, with one row for each sample."""
    directory = get_data_directory() / "cohorts" / name
    expression = pd.read_parquet(directory / "expression.parquet")
    return expression, pd.read_csv(directory / "clinical.csv", index_col=0)


def measure_wall_time(job: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    """Measure the minimum wall time of several runs, in seconds."""
    if warm_up:
        job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_cpu_time(job: Callable[[], object]) -> float:
    """Measure the minimum CPU time of two runs, or of five short ones; the first may compile."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and min(times) < 0.1):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def measure_peak_memory(job: Callable[[], object]) -> int:
    """Measure the peak memory that Python, NumPy and numba allocate during the job."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_comparison(job: str, ours: float, peer: float, target: float = 1.0) -> None:
    """Print one row: both times, their ratio, and whether it meets the target."""
    ratio = peer / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{job:<62} ours {ours * 1e3:9.1f} ms  peer {peer * 1e3:9.1f} ms  "
        f"{ratio:6.1f}x  target {target:g}x {verdict}",
        flush=True,
    )


def run_sections(sections: list[Callable[[], None]]) -> None:
    """Run the ``benchmark_NAME`` functions that the command line names, or else all of them."""
    by_name = {section.__name__.removeprefix("benchmark_"): section for section in sections}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
