"""Start-up time of ``predict``, cost of ``validate``, and a validation on real cohorts.

Run with ``python -m benchmarks.validation [startup] [ten_cohorts] [grade]``.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import pandas as pd

from benchmarks.harness import (
    get_data_directory,
    measure_cpu_time,
    measure_peak_memory,
    run_sections,
)
from sklearn_fuzzy import io
from sklearn_fuzzy._reporting.document import Figure
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import run_study, run_validation

COMMAND = [sys.executable, "-m", "sklearn_fuzzy"]
GRADE = {"target": "grade", "positive": 3, "negative": 1}
QUICK = {"permutations": 0, "random_signatures": 0, "baselines": False, "repeats": 1, "n_jobs": 1}
# Time and event columns of each validation cohort.
FOLLOW_UP = {
    "nki295": ("dmfs_days", "dmfs_event"),
    "vantveer2002": (None, None),
    "expo353": (None, None),
    "vdx150": ("dmfs_days", "dmfs_event"),
}


def measure_process(arguments: list[str | Path]) -> float:
    """Measure the CPU seconds of a process, which may use cached bytecode."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(arguments, check=True, capture_output=True, env=environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def benchmark_startup() -> None:
    data = make_cohort(150, 2000)
    with tempfile.TemporaryDirectory() as temporary:
        signature, new = Path(temporary, "signature.json"), Path(temporary, "new.csv")
        study = run_study(data.expression[:100], data.clinical, **GRADE, **QUICK)
        study.to_signature().save(signature)
        imports: list[str | Path] = [sys.executable, "-c", "import sklearn.base, pandas, numba"]
        predict = [*COMMAND, "predict", signature, new, "--out", Path(temporary, "calls.csv")]
        for sample_count in (1, 50):
            data.expression[-sample_count:].to_csv(new)
            runs = [(measure_process(predict), measure_process(imports)) for _ in range(7)]
            ours, reference = map(min, zip(*runs, strict=True))
            print(
                f"predict, {sample_count} x 2,000: {ours:.2f} s; imports {reference:.2f} s; "
                f"ratio {ours / reference:.2f} (target 1.2)"
            )


def benchmark_ten_cohorts() -> None:
    size = 200
    data = make_cohort(11 * size, 10_000)
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        data.clinical.to_csv(clinical := directory / "patients.csv")
        files = [directory / f"{index}.csv" for index in range(11)]
        for index, file in enumerate(files):
            data.expression[index * size : (index + 1) * size].round(3).T.to_csv(file)
        run_study(files.pop(), clinical, **GRADE, **QUICK, out=directory / "study")
        cohorts = pd.DataFrame({"name": range(10), "expression": files, "clinical": clinical})
        signature, options = directory / "study/signature.json", {"time": "time", "event": "event"}
        validate = partial(run_validation, signature, **options)

        def draw_with_timer(
            *arguments: object, draw: object = Figure.draw_display, **keywords: object
        ) -> Figure:
            start = time.process_time()
            figure = draw(*arguments, **keywords)  # type: ignore[operator]
            plot_times.append(time.process_time() - start)
            return figure

        reading = measure_cpu_time(
            lambda: [len(io.read_cohort(f, clinical).expression) for f in files]
        )
        validate(cohorts[:2], out=directory / "validation")
        plot_times: list[float] = []
        with mock.patch.object(Figure, "draw_display", draw_with_timer):
            start = time.process_time()
            validate(cohorts, out=directory / "validation")
            total = time.process_time() - start
        print(
            f"validate, 10 x {size} x 10,000: {total:.1f} s; reading {reading:.1f} s; "
            f"{len(plot_times)} plots {sum(plot_times):.1f} s; "
            f"ratio {total / (reading + sum(plot_times)):.2f} (target 1.5)"
        )
        peaks = [measure_peak_memory(partial(validate, cohorts[:count])) / 1e6 for count in (1, 10)]
        print("peak memory: {:.0f} MB for one cohort, {:.0f} MB for ten".format(*peaks))


def benchmark_grade() -> None:
    """Train on scanb400, and validate beside two published signatures, in two commands."""
    cohorts, published = (
        get_data_directory().absolute() / "cohorts",
        get_data_directory() / "signatures",
    )
    rows = [
        {
            "name": name,
            "expression": cohorts / name / "expression.parquet",
            "clinical": cohorts / name / "clinical.csv",
            "probe_map": cohorts / name / "probes.csv",
            "time": time_column,
            "event": event_column,
        }
        for name, (time_column, event_column) in FOLLOW_UP.items()
    ]
    with tempfile.TemporaryDirectory() as temporary:
        directory, training = Path(temporary), cohorts / "scanb400"
        pd.DataFrame(rows).to_csv(directory / "cohorts.csv", index=False)
        study = [training / "expression.parquet", "--clinical", training / "clinical.csv"]
        study += ["--target", "grade", "--positive", "3", "--negative", "1", "--out", directory]
        for name in ("nki295", "expo353"):
            study += ["--candidates", cohorts / name / "probes.csv"]
        subprocess.run([*COMMAND, "study", *study], check=True)
        validate = [
            directory / "signature.json",
            published / "ggi128.csv",
            published / "gene70.csv",
        ]
        validate += ["--cohorts", directory / "cohorts.csv", "--out", directory / "validation"]
        validate += ["--align", "cohort", "--min-coverage", "0.2", "--time-unit", "days"]
        subprocess.run([*COMMAND, "validate", *validate], check=True)


if __name__ == "__main__":
    run_sections([benchmark_startup, benchmark_ten_cohorts, benchmark_grade])
