"""Time one peer of `benchmarks.rough`. It runs in the peers' environment, without this package.

Arguments: the peer, an .npz file of X and y, and the number of features. Prints seconds.
"""

import sys
import time

import mrmrs
import numpy as np
import polars as pl
from frlearn.feature_preprocessors import FRFS


def main(peer: str, path: str, size: str) -> None:
    data = np.load(path)
    X, y = data["X"], data["y"]
    frame, target = pl.DataFrame(X), pl.Series(y)
    times = []
    for _ in range(1 if peer == "FRFS" else 3):
        start = time.perf_counter()
        if peer == "FRFS":
            FRFS(n_features=int(size))(X, y)
        else:
            mrmrs.mrmr(frame, target, int(size), "classification")
        times.append(time.perf_counter() - start)
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
