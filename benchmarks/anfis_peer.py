"""Run by ``benchmarks.anfis`` in xanfis's environment: prints its seconds and test accuracy."""

import sys
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import torch
from xanfis import GdAnfisClassifier

from benchmarks.harness import measure_wall_time

if __name__ == "__main__":
    torch.set_num_threads(1)
    data = dict(np.load(sys.argv[1]))
    for batch_size in map(int, sys.argv[2:]):
        peer = partial(
            GdAnfisClassifier,
            num_rules=4,
            vanishing_strategy="mean",
            batch_size=batch_size,
            verbose=False,
        )
        with redirect_stdout(None):  # It announces an early stop, even when not verbose.
            peer(epochs=1).fit(data["X"], data["y"])  # PyTorch's first call loads much of it.
            model = peer(epochs=100)
            seconds = measure_wall_time(
                partial(model.fit, data["X"], data["y"]), repeats=1, warm_up=False
            )
        print(seconds, np.mean(model.predict(data["X_test"]).ravel() == data["y_test"]))
