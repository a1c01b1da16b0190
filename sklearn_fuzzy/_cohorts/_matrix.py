"""Fast access to the numbers of a wide frame."""

import numpy as np
import pandas as pd


def get_numeric_mask(frame: pd.DataFrame) -> np.ndarray:
    """Return which columns hold real numbers; Booleans count as categories."""
    return np.array([dtype.kind in "fiu" for dtype in frame.dtypes.tolist()], dtype=bool)


def take_values(frame: pd.DataFrame, mask: np.ndarray) -> np.ndarray:
    """Return the numeric columns in ``mask`` as floats, without a copy where possible."""
    numbers = frame if mask.all() else frame.iloc[:, np.flatnonzero(mask)]
    values = numbers.to_numpy()
    return values if values.dtype.kind == "f" else numbers.to_numpy(float, na_value=np.nan)


def spread_indices(length: int, max_count: int) -> np.ndarray:
    """Choose at most ``max_count`` evenly spaced indices."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.intp)
