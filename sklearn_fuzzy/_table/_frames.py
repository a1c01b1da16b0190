"""Column access for frames of mixed dtypes, with few pandas calls for each column."""

from typing import Any

import numpy as np
import pandas as pd

_PLAIN_DTYPE_CLASSES = frozenset(
    type(np.dtype(code)) for code in np.typecodes["Float"] + np.typecodes["AllInteger"]
)


def has_plain_dtypes(frame: pd.DataFrame) -> bool:
    """Return whether every column has a NumPy float or integer dtype."""
    return _PLAIN_DTYPE_CLASSES.issuperset(map(type, frame.dtypes.tolist()))


class MixedFrame:
    """Frame whose columns that are not plain numbers are extracted once, as arrays.

    Creating a Series takes about 40 microseconds, which exceeds the work on a typical column.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.shape = frame, frame.shape
        dtypes = frame.dtypes.tolist()
        is_plain = map(_PLAIN_DTYPE_CLASSES.__contains__, map(type, dtypes))
        self.is_plain = np.fromiter(is_plain, bool, len(dtypes))
        indices = np.flatnonzero(~self.is_plain).tolist()
        others = frame if len(indices) == len(dtypes) else frame.take(indices, axis=1)
        arrays: Any
        if indices and all(_is_same_numpy_dtype(dtypes[i], dtypes[indices[0]]) for i in indices):
            arrays = others.to_numpy().T
        else:
            arrays = (_get_array(column) for _, column in others.items())
        self.arrays: dict[int, Any] = dict(zip(indices, arrays, strict=True))

    def get_column(self, index: int) -> Any:
        """Return one column as a NumPy or pandas array."""
        return self.frame.iloc[:, index].to_numpy() if self.is_plain[index] else self.arrays[index]


def _is_same_numpy_dtype(dtype: Any, other: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype is other


def _get_array(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def find_levels(data: MixedFrame | np.ndarray, index: int) -> np.ndarray:
    """Return the sorted categories that occur in a column, as an object array."""
    column = data[:, index] if isinstance(data, np.ndarray) else data.get_column(index)
    if isinstance(column, pd.Categorical):
        counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)
        return column.categories.to_numpy(dtype=object)[counts[1:] > 0]
    return np.asarray(pd.factorize(column, sort=True)[1], dtype=object)


def encode_levels(column: Any, levels: np.ndarray) -> np.ndarray:
    """Replace each value by its index in ``levels``, or by NaN if it is not there."""
    if isinstance(column, pd.Categorical):
        codes, categories = column.codes, column.categories
    else:
        codes, categories = pd.factorize(column)
    known = {level: code for code, level in enumerate(levels)}
    return np.array([*(known.get(level, np.nan) for level in categories.tolist()), np.nan])[codes]
