"""Validation of single columns, such as times, events and grades."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .._names import label_text
from ..exceptions import InputError
from .labels import check_same_samples


def check_same_rows(**columns: Any) -> None:
    """Raise InputError if the columns that are not None cannot be matched by position."""
    given = {name: column for name, column in columns.items() if column is not None}
    if len({len(column) for column in given.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in given.items())
        raise InputError(f"The numbers of samples differ: {lengths}.")
    for first, second in combinations(given, 2):
        try:
            check_same_samples(given[first], given[second], second)
        except InputError:
            raise InputError(
                f"{first} and {second} list their samples in different orders, and are matched "
                f"by position. Align them first, with {second}.loc[{first}.index]."
            ) from None


def reject_rows(column: ArrayLike, is_invalid: NDArray[np.bool_], rule: str) -> None:
    """Raise an error that states the rule and names the first row to break it, if one does."""
    if is_invalid.any():
        row, value = next(iter(pd.Series(column)[is_invalid].items()))  # type: ignore[arg-type]
        raise InputError(f"{rule}, but row {row!r} has {value!r}.")


def read_numbers(column: ArrayLike, name: str) -> NDArray[np.float64]:
    """Convert a column to floats, with NaN for missing values."""
    values = np.asarray(column)
    if values.ndim != 1:
        raise InputError(f"{name} must be one column, but its shape is {values.shape}.")
    if values.dtype.kind in "mM":
        raise InputError(f"{name} must hold numbers, such as days, not dates or time spans.")
    if values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
    else:
        parsed = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
        numbers = parsed.to_numpy(np.float64, na_value=np.nan)
        reject_rows(column, np.isnan(numbers) & ~pd.isna(values), f"{name} must hold numbers")
    reject_rows(column, np.isinf(numbers), f"{name} must be finite")
    return numbers


def read_non_negative(column: ArrayLike, name: str) -> NDArray[np.float64]:
    """Convert a column to floats, and reject negative values."""
    numbers = read_numbers(column, name)
    reject_rows(column, numbers < 0, f"{name} cannot be negative")
    return numbers


def read_codes(column: ArrayLike, name: str, codes: tuple[int, ...]) -> NDArray[np.float64]:
    """Convert a column to floats, and reject values outside ``codes``; booleans are 0 and 1."""
    numbers = read_numbers(column, name)
    allowed = f"{', '.join(map(str, codes[:-1]))} or {codes[-1]}"
    reject_rows(column, ~np.isin(numbers, codes) & ~np.isnan(numbers), f"{name} must be {allowed}")
    return numbers


def get_sample_index(*columns: Any) -> pd.Index:
    """Return the first non-default index among ``columns``, or else row numbers."""
    default = pd.RangeIndex(len(columns[0]))
    indexes = (column.index for column in columns if isinstance(column, pd.Series))
    return next((index for index in indexes if not index.equals(default)), default)


def read_levels(column: ArrayLike, missing: str | None = None) -> pd.Categorical:
    """Convert labels to ordered text levels; ``missing`` names a last level for NaN."""
    levels = pd.Categorical(column).remove_unused_categories()  # type: ignore[arg-type]
    levels = levels.rename_categories(label_text)
    if missing is None or not levels.isna().any():
        return levels
    return levels.set_categories(list(dict.fromkeys([*levels.categories, missing]))).fillna(missing)
