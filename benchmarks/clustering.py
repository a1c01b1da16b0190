"""LAMDAClustering beside Birch, scikit-learn's one-pass clusterer.

Birch gets no final clustering and a threshold at which it finds the planted clusters: its
quickest useful setting. It gets the data ready scaled, except where the row says otherwise.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import Birch
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale

from benchmarks.harness import measure_wall_time, print_comparison
from sklearn_fuzzy import LAMDAClustering

# Samples, features and planted clusters.
SHAPES = [(30, 5, 3), (20_000, 20, 8), (5_000, 100, 60), (300, 2_000, 5), (100, 25_000, 4)]
OPTIONS: dict[str, Any] = {
    "default": {},
    "binomial, exigency 0.5": {"membership": "binomial", "exigency": 0.5},
}


def main() -> None:
    for n_samples, n_features, centers in SHAPES:
        X, y = make_blobs(n_samples, n_features, centers=centers, random_state=0)
        X = minmax_scale(X)
        birch = Birch(threshold=0.11 * np.sqrt(n_features), n_clusters=None)
        peer = measure_wall_time(partial(birch.fit, X), repeats=2)
        print(f"Birch: adjusted Rand index {adjusted_rand_score(y, birch.labels_):.2f}")
        for name, options in OPTIONS.items():
            model = LAMDAClustering(**options)
            ours = measure_wall_time(partial(model.fit, X))
            agreement = adjusted_rand_score(y, model.labels_)
            print_comparison(
                f"fit {n_samples} x {n_features}, {name} (index {agreement:.2f})", ours, peer
            )
            if not options:
                scaling = measure_wall_time(
                    partial(make_pipeline(MinMaxScaler(), birch).fit, X), repeats=2
                )
                print_comparison(
                    f"fit {n_samples} x {n_features}, against scaler and Birch", ours, scaling
                )
                times = [measure_wall_time(partial(each.predict, X)) for each in (model, birch)]
                print_comparison(f"predict {n_samples} x {n_features}", *times)


if __name__ == "__main__":
    main()
