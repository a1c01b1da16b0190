"""Time the readers against pandas and pyarrow: python -m benchmarks.reading [--quick]."""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import (
    get_data_directory,
    measure_cpu_time,
    measure_peak_memory,
    print_comparison,
)
from sklearn_fuzzy.io import read_expression
from sklearn_fuzzy.preprocessing import CountNormalizer

DISTINCT_ROW_COUNT = 200


def write_table(path: Path, sample_count: int, gene_count: int, kind: str) -> None:
    """Write counts or log values. Rows recur, since formatting all of them is slow."""
    rng = np.random.default_rng(0)
    samples = [f"S{number}" for number in range(sample_count)]
    genes = [f"ENSG{number:011d}" for number in range(gene_count)]
    rows, columns = (samples, genes) if kind == "log values, samples in rows" else (genes, samples)
    shape = DISTINCT_ROW_COUNT, len(columns)
    if kind == "counts":
        means = rng.lognormal(3, 2.5, (DISTINCT_ROW_COUNT, 1))
        values = rng.negative_binomial(10, 10 / (10 + means), shape)
    else:
        values = rng.normal(8, 2, shape).round(4)
    lines = [",".join(map(str, row)) for row in values.tolist()]
    with path.open("w") as file:
        file.write(",".join(["id", *columns]) + "\n")
        file.writelines(f"{name},{lines[i % len(lines)]}\n" for i, name in enumerate(rows))


def read_and_normalize(path: Path) -> pd.DataFrame:
    return CountNormalizer().fit_transform(read_expression(path))


def read_with_pyarrow(path: Path) -> pd.DataFrame:
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(block_size=1 << 24)).to_pandas()


def report_memory(title: str, job: Callable[[], object], cell_count: int) -> None:
    # tracemalloc does not see Arrow's allocations, so the peak of its pool is added.
    previous_pool = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(previous_pool)
    pa.set_memory_pool(pool)
    peak = measure_peak_memory(job) + pool.max_memory()
    pa.set_memory_pool(previous_pool)
    print(f"  {title}: peak memory {peak / (8 * cell_count):.2f}x the float64 matrix")


def compare_csv(path: Path, sample_count: int, gene_count: int, kind: str) -> None:
    write_table(path, sample_count, gene_count, kind)
    jobs = {"read": partial(read_expression, path)}
    if kind == "counts":
        jobs["read and normalized"] = partial(read_and_normalize, path)
    pandas_seconds = measure_cpu_time(partial(pd.read_csv, path, index_col=0))
    pyarrow_seconds = measure_cpu_time(partial(read_with_pyarrow, path))
    print(f"{sample_count:,} x {gene_count:,} {kind}; pyarrow.csv takes {pyarrow_seconds:.2f} s")
    for title, job in jobs.items():
        print_comparison(f"  {title}, vs pandas.read_csv", measure_cpu_time(job), pandas_seconds)
        report_memory(title, job, sample_count * gene_count)


def compare_parquet() -> None:
    path = get_data_directory() / "cohorts" / "vantveer2002" / "expression.parquet"
    seconds = [measure_cpu_time(partial(read, path)) for read in (read_expression, pd.read_parquet)]
    print_comparison("Parquet 97 x 24,481, vs pandas.read_parquet", *seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="an eighth of the samples")
    divisor = 8 if parser.parse_args().quick else 1
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "expression.csv"
        compare_csv(path, 1200 // divisor, 60_000, "counts")
        for axis in ("columns", "rows"):
            compare_csv(path, 1338 // divisor, 22_283, f"log values, samples in {axis}")
    if divisor == 1 and os.environ.get("SKLEARN_FUZZY_DATA"):
        compare_parquet()


if __name__ == "__main__":
    main()
