"""Measure the wall time of ``sklearn-fuzzy study`` on vantveer2002, each run in a new process.

``--release DIRECTORY`` names a checkout of another version to compare with. ``--all`` adds the
slower options, and ``--scaling`` times whole studies at ten times the samples and the genes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import get_data_directory
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import run_study

BINARY = "--target prognosis --positive poor"
OPTIONS = [
    "--time followup_years --event metastases",
    f"{BINARY} --method membas",
    f"{BINARY} --method intersym",
    f"{BINARY} --method rough-anfis",
    f"{BINARY} --sampler smote",
    f"{BINARY} --sensitivity 0.9 --error-rate 0.1",
]
SHAPES = [(200, 2_000), (2_000, 2_000), (200, 20_000)]


def time_command(options: str, checkout: Path, cache_directory: Path) -> float:
    cohort = get_data_directory() / "cohorts" / "vantveer2002"
    command = [sys.executable, "-m", "sklearn_fuzzy", "study", str(cohort / "expression.parquet")]
    command += ["--clinical", str(cohort / "clinical.csv"), *options.split()]
    command += ["--out", str(cache_directory / "results")]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory), "PYTHONPATH": ""}
    start = time.perf_counter()
    subprocess.run(command, cwd=checkout, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def time_default_study(title: str, checkout: Path, cache_directory: Path) -> float:
    cold = time_command(BINARY, checkout, cache_directory)
    warm = min(time_command(BINARY, checkout, cache_directory) for _ in range(2))
    print(f"{title}: {warm:.1f} s, and {cold:.1f} s while the kernels compile", flush=True)
    return warm


def time_shapes() -> None:
    for index, shape in enumerate([SHAPES[0], *SHAPES]):
        data, start = make_cohort(*shape), time.perf_counter()
        run_study(data.expression, data.clinical, time="time", event="event").report()
        if index:  # The first run loads the kernels.
            print(f"Survival study of {shape}: {time.perf_counter() - start:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--scaling", action="store_true")
    arguments, checkout = parser.parse_args(), Path(__file__).parents[1]
    if arguments.scaling:
        return time_shapes()
    with tempfile.TemporaryDirectory() as directory:
        elapsed = time_default_study("Default study", checkout, Path(directory, "current"))
        if arguments.release is not None:
            other = time_default_study("Other version", arguments.release, Path(directory, "other"))
            print(f"Speed ratio: {other / elapsed:.1f}x, target 2x")
        for options in OPTIONS if arguments.all else []:
            elapsed = time_command(options, checkout, Path(directory, "current"))
            print(f"{options}: {elapsed:.1f} s", flush=True)


if __name__ == "__main__":
    main()
