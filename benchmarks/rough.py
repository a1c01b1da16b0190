"""FuzzyRoughSelector beside fuzzy-rough-learn and mrmrs, and at the hybrid paper's sizes.

python -m venv peers && peers/bin/pip install -r benchmarks/requirements-rough.txt
python -m benchmarks.rough --peers peers/bin/python
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import load_cohort, measure_peak_memory, measure_wall_time, print_comparison
from sklearn_fuzzy import FuzzyRoughSelector

SIZE = 20
N_PROBES = 22_283


def simulate_cohort(n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Simulate a whole array of noise, the hardest case for pruning, with 50 weak markers."""
    rng = np.random.default_rng(0)
    y = (rng.random(n_samples) < 0.37).astype(np.int64)
    X = rng.standard_normal((n_samples, N_PROBES), dtype=np.float32)
    X[:, :50] += 0.5 * y[:, None]
    return X, y


def time_peer(python: str, peer: str, X: np.ndarray, y: np.ndarray, threads: int) -> float:
    limits = dict.fromkeys(["RAYON_NUM_THREADS", "POLARS_MAX_THREADS"], str(threads))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.npz")
        np.savez(path, X=X, y=y)
        # -P keeps this directory's modules from hiding the peers' own imports.
        command = [python, "-P", str(Path(__file__).with_name("rough_peers.py"))]
        command += [peer, str(path), str(SIZE)]
        return float(subprocess.check_output(command, env=os.environ | limits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, help="the Python that has the peers")
    python = parser.parse_args().peers
    probe = [python, "-c", "import frlearn, mrmrs, polars"]
    has_peers = Path(python).exists() and not subprocess.run(probe, capture_output=True).returncode
    if not has_peers:
        print(f"{python} lacks the peers: see --peers and benchmarks/requirements-rough.txt.")

    expression, clinical = load_cohort("vantveer2002")
    genes = expression.iloc[:78]
    outcome = (clinical["prognosis"].iloc[:78] == "good").to_numpy(np.int64)
    complete = genes.dropna(axis=1).iloc[:, :2000].to_numpy(np.float64), outcome
    wide = simulate_cohort(286)
    for name, (X, y), peer, threads, target in [
        ("van 't Veer", complete, "FRFS", 1, 200),
        ("simulated", wide, "mrmrs", 1, 2),
        ("simulated", wide, "mrmrs", 2, 2),
    ]:
        job = f"{SIZE} of {len(X)} x {X.shape[1]:,} {name}, {threads} thread(s), against {peer}"
        ours = measure_wall_time(partial(FuzzyRoughSelector(SIZE, n_jobs=threads).fit, X, y), 3)
        if has_peers:
            print_comparison(job, ours, time_peer(python, peer, X, y, threads), target)
        else:
            print(f"{job}: ours {ours * 1e3:.1f} ms")
    peak = measure_peak_memory(partial(FuzzyRoughSelector(SIZE, n_jobs=2).fit, *wide))
    print(f"286 x {N_PROBES:,}: peak memory {peak / wide[0].nbytes:.2f}x the float32 input")

    X, y = simulate_cohort(1338)
    start = time.perf_counter()
    peak = measure_peak_memory(partial(FuzzyRoughSelector(SIZE, n_jobs=2).fit, X, y))
    print(
        f"1,338 x {N_PROBES:,}, 2 threads: {time.perf_counter() - start:.1f} s, "
        f"{(peak + X.nbytes) / 1e9:.2f} GB with the input"
    )

    for selector in [
        FuzzyRoughSelector(SIZE),
        FuzzyRoughSelector(SIZE, discretize=True),
        FuzzyRoughSelector(SIZE, criterion="entropy"),
        FuzzyRoughSelector(criterion="consistency"),
    ]:
        seconds = measure_wall_time(partial(selector.fit, genes, outcome), 2)
        print(f"{selector!r} on all of van 't Veer, a 78 x 24,481 frame: {seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
