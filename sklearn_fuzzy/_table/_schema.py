"""Schema of a table: the columns and the type of each feature."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

NUMERIC, INTERVAL, CATEGORICAL = 0, 1, 2
KINDS = {"numeric": NUMERIC, "interval": INTERVAL, "categorical": CATEGORICAL}
LOWER, UPPER = "_lower", "_upper"

FeatureTypes = str | Mapping[Any, str]


def get_bound_names(names: Any) -> tuple[Any, Any]:
    """Return the lower and upper column names for one feature or an object array of them."""
    return names + LOWER, names + UPPER


def find_bound_pairs(columns: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Map each feature that has both bounds among ``columns`` to their two indices."""
    lowers, uppers = {}, {}
    for index, column in enumerate(columns):
        if column.endswith(LOWER):
            lowers[column[: -len(LOWER)]] = index
        elif column.endswith(UPPER):
            uppers[column[: -len(UPPER)]] = index
    return {name: (lower, uppers[name]) for name, lower in lowers.items() if name in uppers}


def parse_alternating_names(columns: np.ndarray) -> np.ndarray | None:
    """Return the feature names if ``columns`` alternates lower and upper bounds, else None.

    Operations on the joined string are ten times as fast as `find_bound_pairs` on a wide frame.
    """
    if not columns[0].endswith(LOWER):
        return None
    lowers, uppers = ("\0".join([*columns[start::2].tolist(), ""]) for start in (0, 1))
    names = lowers.split(LOWER + "\0")
    if 2 * len(names) - 2 != len(columns) or (UPPER + "\0").join(names) != uppers:
        return None
    return np.array(names[:-1], dtype=object)


def as_slice(indices: np.ndarray) -> Any:
    """Convert indices with a step of 2 to a slice; return other indices unchanged."""
    if len(indices) and (np.diff(indices) == 2).all():
        return slice(indices[0], indices[-1] + 1, 2)
    return indices


@lru_cache(maxsize=4)
def make_default_names(count: int) -> np.ndarray:
    """Create the read-only names x0, x1 and so on."""
    names = np.array([f"x{index}" for index in range(count)], dtype=object)
    names.flags.writeable = False
    return names


@dataclass(frozen=True, eq=False)
class Schema:
    """Ordered features of a table.

    ``first`` and ``second`` are each feature's columns in ``Table.values``: the bounds of
    an interval, else one column twice. ``levels`` holds the categories of each categorical
    feature, by feature index. ``given_names`` is None for x0, x1... ``whole_intervals``
    lists the input columns that hold both bounds, as pandas intervals. ``declared`` is the
    ``feature_types`` option that the table was read with.
    """

    kinds: np.ndarray
    first: np.ndarray
    second: np.ndarray
    given_names: np.ndarray | None = None
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    whole_intervals: tuple[int, ...] = ()
    declared: FeatureTypes = "auto"

    @classmethod
    def from_kinds(
        cls,
        kinds: np.ndarray,
        names: np.ndarray | None = None,
        levels: dict[int, np.ndarray] | None = None,
    ) -> "Schema":
        """Lay out features consecutively, with each lower bound before its upper bound."""
        is_interval = kinds == INTERVAL
        if is_interval.any():
            second = np.cumsum(1 + is_interval) - 1
            return cls(kinds, second - is_interval, second, names, levels or {})
        indices = np.arange(len(kinds))
        return cls(kinds, indices, indices, names, levels or {})

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def names(self) -> np.ndarray:
        """Name of each feature; that of an interval has no suffix."""
        return make_default_names(len(self)) if self.given_names is None else self.given_names

    @cached_property
    def n_columns(self) -> int:
        return len(self) + int(np.count_nonzero(self.kinds == INTERVAL))

    @property
    def all_numeric(self) -> bool:
        return self.n_columns == len(self) and not self.levels

    @cached_property
    def columns(self) -> np.ndarray:
        """Output name of each column of ``Table.values``."""
        if self.n_columns == len(self):
            return self.names
        columns = np.empty(self.n_columns, dtype=object)
        columns[self.first] = self.names
        intervals = self.find_features(INTERVAL)
        lower, upper = get_bound_names(self.names[intervals])
        columns[self.first[intervals]], columns[self.second[intervals]] = lower, upper
        return columns

    @property
    def column_features(self) -> np.ndarray:
        """Feature index of each column of ``Table.values``."""
        features = np.empty(self.n_columns, dtype=np.intp)
        features[self.first] = features[self.second] = np.arange(len(self))
        return features

    @property
    def input_features(self) -> np.ndarray:
        """Feature index of each input column."""
        added = np.array(self.whole_intervals, dtype=np.intp)
        return np.delete(self.column_features, added + np.arange(len(added)))

    def get_bound_slices(self) -> tuple[Any, Any]:
        """Return ``first`` and ``second`` as slices where possible, which index without a copy."""
        return as_slice(self.first), as_slice(self.second)

    def find_features(self, kind: int) -> np.ndarray:
        """Return the indices of the features of one kind."""
        return self._by_kind[kind]

    @cached_property
    def _by_kind(self) -> list[np.ndarray]:
        return [(self.kinds == kind).nonzero()[0] for kind in (NUMERIC, INTERVAL, CATEGORICAL)]

    def get_bound_columns(self, features: np.ndarray) -> np.ndarray:
        """Return the columns of features of one kind, of shape (n_bounds, n_features)."""
        if self.kinds[features[0]] == INTERVAL:
            return np.array([self.first[features], self.second[features]])
        return self.first[features][None]

    def select_features(self, features: np.ndarray) -> tuple["Schema", np.ndarray]:
        """Return the schema of ``features``, in the given order, and their column indices."""
        first, second = self.first[features], self.second[features]
        levels = {}
        if self.levels:
            selected = enumerate(features.tolist())
            levels = {new: self.levels[old] for new, old in selected if old in self.levels}
        schema = Schema.from_kinds(self.kinds[features], self.names[features], levels)
        # Each pair keeps its own order, so that output columns follow the input's.
        swapped = first > second
        if swapped.any():
            schema = replace(schema, first=schema.first + swapped, second=schema.second - swapped)
        columns = np.empty(schema.n_columns, dtype=np.intp)
        columns[schema.first], columns[schema.second] = first, second
        return schema, columns

    def rename_columns(self, columns: np.ndarray) -> "Schema":
        """Return the schema with feature names derived from the names ``columns``."""
        names = columns[self.first]
        for feature in self.find_features(INTERVAL):
            names[feature] = names[feature].removesuffix(LOWER)
        return replace(self, given_names=names)

    def is_equivalent(self, other: "Schema") -> bool:
        """Return whether both schemas have the same columns, names and levels."""
        return self is other or (
            np.array_equal(self.first, other.first)
            and np.array_equal(self.second, other.second)
            and (self.names is other.names or np.array_equal(self.names, other.names))
            and self.levels.keys() == other.levels.keys()
            and all(np.array_equal(self.levels[key], other.levels[key]) for key in self.levels)
        )
