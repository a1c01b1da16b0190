"""Float matrix with a schema, whose row subsets need no copy."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ._schema import INTERVAL, Schema, as_slice

_CHECK_BLOCK_CELLS = 1 << 18


@lru_cache(maxsize=64, typed=True)
def _make_dtype(*levels: Any) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(list(levels)))


@dataclass(frozen=True, eq=False)
class Table:
    """Samples by columns, as floats: categories are codes, and NaN is a missing value.

    The table is the rows ``rows`` of ``source``, or all of them for None. ``source_index``
    names the rows of ``source``. ``named`` says whether the input named its columns.
    """

    source: np.ndarray
    schema: Schema
    source_index: pd.Index | None = None
    named: bool = False
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.source.shape[1]

    @cached_property
    def values(self) -> np.ndarray:
        """Float32 or float64 matrix. It may be the caller's array, so never write to it."""
        return self.source if self.rows is None else self.source[self.rows]

    @property
    def index(self) -> pd.Index | None:
        if self.rows is None or self.source_index is None:
            return self.source_index
        return self.source_index[self.rows]

    @property
    def source_rows(self) -> np.ndarray:
        """Row of each sample in ``source``."""
        return np.arange(len(self.source)) if self.rows is None else self.rows

    def take(self, rows: Any) -> "Table":
        """Select samples by index or mask."""
        return Table(
            self.source, self.schema, self.source_index, self.named, self.source_rows[rows]
        )

    def copy_columns(self, indices: np.ndarray) -> np.ndarray:
        """Copy columns of ``values`` by index."""
        if self.rows is None:
            return self._copy_source_columns(indices)
        return self.source[self.rows[:, None], indices]

    def select_features(self, features: Any) -> "Table":
        """Select features by index, in the given order."""
        schema, indices = self.schema.select_features(np.asarray(features, dtype=np.intp))
        named = self.named or not schema.all_numeric
        if 2 * len(self) > len(self.source):  # Whole columns copy several times as fast.
            return Table(
                self._copy_source_columns(indices), schema, self.source_index, named, self.rows
            )
        return Table(self.copy_columns(indices), schema, self.index, named)

    def with_values(self, values: np.ndarray, schema: Schema | None = None) -> "Table":
        """Replace the values of the same samples, and optionally the schema."""
        if schema is None:
            return Table(values, self.schema, self.index, self.named)
        return Table(values, schema, self.index, self.named or not schema.all_numeric)

    def get_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return lower and upper bounds of shape (n_samples, n_features), equal for a number."""
        if self.schema.n_columns == len(self.schema):
            return self.values, self.values
        return self.copy_columns(self.schema.first), self.copy_columns(self.schema.second)

    def view_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `get_bounds` as views of ``values`` if every feature is an interval."""
        lower, upper = self.schema.get_bound_slices()
        if len(self.schema) > 1 and isinstance(lower, slice) and isinstance(upper, slice):
            return self.values[:, lower], self.values[:, upper]
        return self.get_bounds()

    def compute_midpoints(self) -> np.ndarray:
        """Return values of shape (n_samples, n_features), with intervals as their midpoints."""
        lower, upper = self.get_bounds()
        return lower if lower is upper else (lower + upper) / 2

    def to_frame(self) -> pd.DataFrame:
        """Convert to a frame that reads back as this table under ``feature_types="auto"``."""
        names = self.schema.columns
        frame = pd.DataFrame(self.values, self.index, pd.Index(names, dtype=object), copy=False)
        if not self.schema.levels:
            return frame
        columns = self.schema.first[list(self.schema.levels)]
        codes = np.nan_to_num(self.copy_columns(columns).T, nan=-1).astype(np.intp)
        categories = {
            name: pd.Categorical.from_codes(row, dtype=_make_dtype(*levels), validate=False)
            for name, row, levels in zip(
                names[columns], codes, self.schema.levels.values(), strict=True
            )
        }
        others = np.delete(np.arange(len(names)), columns)
        parts = [frame.take(others, axis=1), pd.DataFrame(categories, frame.index, copy=False)]
        return pd.concat(parts, axis=1).take(np.argsort(np.append(others, columns)), axis=1)

    def to_native(self) -> pd.DataFrame | np.ndarray:
        """Convert to a frame, or to an array if the input was an unnamed array of numbers."""
        return self.to_frame() if self.named or not self.schema.all_numeric else self.values

    def check_values(self) -> None:
        """Raise InputError for infinity or an inverted interval, naming the feature and row."""
        intervals = self.schema.find_features(INTERVAL)
        if not len(intervals) and self.values.flags.forc:  # Memory order is several times as fast.
            cells = self.values.ravel("K")
            blocks = np.split(cells, range(_CHECK_BLOCK_CELLS, len(cells), _CHECK_BLOCK_CELLS))
            if not any(np.isinf(block).any() for block in blocks):
                return
        lower, upper = (as_slice(c[intervals]) for c in (self.schema.first, self.schema.second))
        step = max(_CHECK_BLOCK_CELLS // self.shape[1], 1)
        if self.source.flags.f_contiguous:
            step = max(step, 64)
        for start in range(0, len(self), step):
            block = self.values[start : start + step]
            if (infinite := np.isinf(block)).any():
                row, column = np.argwhere(infinite)[0]
                raise InputError(
                    f"X contains infinity: column {self.schema.columns[column]!r}, "
                    f"{self._describe_row(start + row)}. Use NaN for a missing value."
                )
            if len(intervals) and (inverted := block[:, lower] > block[:, upper]).any():
                row, pair = np.argwhere(inverted)[0]
                raise InputError(
                    f"The interval {self.schema.names[intervals[pair]]!r} in "
                    f"{self._describe_row(start + row)} has its lower bound, "
                    f"{block[row, lower][pair]:g}, above its upper bound, "
                    f"{block[row, upper][pair]:g}."
                )

    def check_magnitude(self, limit: float) -> None:
        """Run `check_values`, and raise InputError for a magnitude above ``limit``."""
        self.check_values()
        if (beyond := np.abs(self.values) > np.float64(limit)).any():
            row, column = np.argwhere(beyond)[0]
            raise InputError(
                f"X holds a value too large to learn from, {self.values[row, column]:g}: column "
                f"{self.schema.columns[column]!r}, {self._describe_row(row)}. The limit is "
                f"{limit:g}; divide the column by a constant."
            )

    def _copy_source_columns(self, indices: np.ndarray) -> np.ndarray:
        if self.source.flags.c_contiguous:  # Indexing would pass over every row for each column.
            return self.source.take(indices, axis=1)
        return self.source[:, indices]

    def _describe_row(self, row: int) -> str:
        """Describe a row by its index in the user's input, also from inside a fold."""
        row, index = self.source_rows[row], self.source_index
        if index is None or index[row] == row:
            return f"row {row}"
        return f"row {row} (sample '{index[row]}')"
