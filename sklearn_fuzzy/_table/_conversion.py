"""Conversion of arrays and frames to a float matrix."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype
from scipy.sparse import issparse
from sklearn.utils import check_array

from ..exceptions import InputError
from ._frames import MixedFrame, encode_levels, has_plain_dtypes
from ._schema import Schema


def is_frame(X: Any) -> bool:
    """Return whether ``X`` is a pandas, polars or Arrow table."""
    kind = type(X)  # Asking a wide frame itself would build its list of columns.
    return isinstance(X, pd.DataFrame) or (hasattr(kind, "columns") and hasattr(kind, "to_pandas"))


def _is_arrow(frame: Any) -> bool:
    return hasattr(type(frame), "column_names")


def get_column_names(X: Any) -> np.ndarray | None:
    """Return the column names of a frame if they are all strings, else None."""
    if not is_frame(X) or not X.shape[1]:
        return None
    if isinstance(X, pd.DataFrame):
        columns = X.columns
    else:
        columns = pd.Index(X.column_names if _is_arrow(X) else X.columns, dtype=object)
    names = columns.to_numpy(dtype=object, copy=True)
    if infer_dtype(names, skipna=False) != "string":
        if any(isinstance(name, str) for name in names):
            raise TypeError(
                "Feature names are only supported if all input features have string names. "
                "Use X.columns = X.columns.astype(str)."
            )
        return None
    if not columns.is_unique:
        raise InputError(f"Two columns are named {columns[columns.duplicated()][0]!r}.")
    return names


def unwrap_input(X: Any, allow_text: bool) -> MixedFrame | np.ndarray:
    """Convert ``X`` to a float array if it is all numbers, without a copy where possible."""
    if issparse(X):
        raise TypeError(
            "Sparse data is not supported, since a zero is a measurement here and NaN a "
            "missing one. Pass X.toarray()."
        )
    if _is_arrow(X):
        X = X.to_pandas(ignore_metadata=True)  # Else a stored index leaves the columns.
    elif is_frame(X) and not isinstance(X, pd.DataFrame):
        kinds: set[Any] = set(map(type, X.dtypes))
        numbers = all(kind.is_float() or kind.is_integer() for kind in kinds)
        X = X.to_numpy() if numbers else X.to_pandas()
    if isinstance(X, pd.DataFrame):
        if min(X.shape) and not has_plain_dtypes(X):
            return MixedFrame(X)
        X = X.to_numpy()
    elif isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "fiu":
        X = np.ma.filled(X.astype(float), np.nan)
    elif allow_text and np.asarray(X).dtype.kind in "OUS" and np.ndim(X) == 2:
        return MixedFrame(pd.DataFrame(np.asarray(X, dtype=object)).infer_objects())
    is_ready = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in ("f8", "f4")
    return (
        X if is_ready else check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
    )


def encode_values(data: MixedFrame | np.ndarray, schema: Schema) -> np.ndarray:
    """Build the float matrix, with codes for categories and two columns for each interval."""
    if isinstance(data, np.ndarray):
        if not schema.levels and not schema.whole_intervals:
            return data
        data = MixedFrame(pd.DataFrame(data, copy=False))
    values = np.empty((data.shape[0], schema.n_columns), order="F")
    is_whole = np.zeros(data.shape[1], dtype=bool)
    is_whole[list(schema.whole_intervals)] = True
    targets = np.arange(data.shape[1]) + np.cumsum(is_whole) - is_whole
    levels = {schema.first[feature]: known for feature, known in schema.levels.items()}
    is_plain = data.is_plain & ~is_whole
    is_plain[np.searchsorted(targets, list(levels))] = False
    if is_plain.any():
        values[:, targets[is_plain]] = data.frame.take(np.flatnonzero(is_plain), axis=1).to_numpy()
    for index in np.flatnonzero(~is_plain).tolist():
        column, target = data.get_column(index), targets[index]
        if target in levels:
            values[:, target] = encode_levels(column, levels[target])
        elif is_whole[index]:
            values[:, target : target + 2] = _read_bounds(column, data.frame.columns[index])
        else:
            values[:, target] = _read_numbers(column, data.frame.columns[index])
    return values


def _read_bounds(column: Any, name: Any) -> np.ndarray:
    try:
        intervals = pd.arrays.IntervalArray(column)
    except TypeError as error:
        raise InputError(f"Column {name!r} should hold pandas intervals.") from error
    return np.column_stack([intervals.left, intervals.right])


def _read_numbers(column: Any, name: Any) -> np.ndarray:
    if column.dtype.kind in "fiu" and isinstance(column, ExtensionArray):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = pd.Series(column).astype(object)
    numbers = pd.to_numeric(cells, errors="coerce")
    is_text = (numbers.isna() & cells.notna()).to_numpy()
    if is_text.any():
        row = int(np.argmax(is_text))
        raise InputError(f"Column {name!r} should hold numbers, but row {row} is {cells[row]!r}.")
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)
