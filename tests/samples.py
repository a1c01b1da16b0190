"""Seeded tables for the tests."""

import numpy as np
import pandas as pd

# Small enough to work through by hand.
EXAMPLE_X = np.array([[1, 5, 2], [2, 9, 4], [4, 6, 3], [7, 7, 9], [9, 4, 3]])
EXAMPLE_Y = [0, 0, 0, 1, 1]


def make_genes(n_samples=40, n_features=12, *, n_classes=2, missing=0.0, seed=0):
    """Simulate unequal classes whose separation decreases with the column index."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_samples) % (n_classes + 1) % n_classes)
    X = rng.normal(size=(n_samples, n_features)) + y[:, None] * 1.5 / np.arange(1, n_features + 1)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def add_names(X):
    rows = [f"patient{row}" for row in range(len(X))]
    return pd.DataFrame(X, rows, [f"g{column}" for column in range(X.shape[1])])


def make_bounds(X, radius=1.0):
    """Convert values to an array of alternating lower and upper bounds."""
    return np.stack([X - radius, X + radius], axis=-1).reshape(len(X), -1)


def name_bounds(bounds):
    names = [f"g{j}_{side}" for j in range(bounds.shape[1] // 2) for side in ("lower", "upper")]
    return pd.DataFrame(bounds, columns=names)


def make_mixed_frame(n_samples=40, *, n_classes=2, missing=0.1, seed=0):
    """Simulate a frame of numbers, intervals and categories: seven features in nine columns."""
    X, y = make_genes(n_samples, 7, n_classes=n_classes, missing=missing, seed=seed)
    radius = np.random.default_rng(seed).random((n_samples, 2))
    stage = pd.cut(X[:, 2], [-np.inf, -0.3, 0.8, np.inf], labels=["early", "middle", "late"])
    columns = {
        "size_lower": X[:, 0] - radius[:, 0],
        "size_upper": X[:, 0] + radius[:, 0],
        "age": 50 + 10 * X[:, 1],
        "stage": stage,
        "marker": X[:, 3],
        "dose_lower": X[:, 4] - radius[:, 1],
        "dose_upper": X[:, 4] + radius[:, 1],
        "treated": X[:, 5] > 0,
        "site": np.where(X[:, 6] > 0, "left", "right"),
    }
    return pd.DataFrame(columns, [f"patient{row}" for row in range(n_samples)]), y


def _copy_read_only(X):
    copy = X.copy()
    copy.flags.writeable = False
    return copy


# Equal values in different containers, dtypes and memory layouts.
LAYOUTS = {
    "fortran": np.asfortranarray,
    "every other column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "every other row": lambda X: np.asfortranarray(np.repeat(X, 2, axis=0))[::2],
    "part of a wider array": lambda X: np.hstack([X, X])[:, X.shape[1] :],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": _copy_read_only,
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int16": lambda X: X.astype(np.int16),
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Float64"),
    "arrow frame": lambda X: pd.DataFrame(X).astype("double[pyarrow]"),
}
