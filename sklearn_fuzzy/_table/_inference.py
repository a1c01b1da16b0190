"""Schema inference from column names, dtypes and ``feature_types``."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._parameters import check_option
from ..exceptions import InputError
from ._frames import MixedFrame, find_levels
from ._schema import (
    CATEGORICAL,
    INTERVAL,
    KINDS,
    LOWER,
    NUMERIC,
    FeatureTypes,
    Schema,
    find_bound_pairs,
    make_default_names,
    parse_alternating_names,
)

_UNDECLARED = -1
_NUMERIC_CONTENTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_MIN_SUSPECT_PAIRS = 10


def infer_schema(
    data: MixedFrame | np.ndarray,
    names: np.ndarray | None,
    feature_types: FeatureTypes,
    keys: Any,
) -> Schema:
    """Infer the schema of ``data``; ``names`` is None if its columns are unnamed.

    ``keys`` are a frame's column labels, which ``feature_types`` may use even if they are numbers.
    """
    n_inputs = data.shape[1]
    is_plain = feature_types == "auto" and isinstance(data, np.ndarray)
    if (
        is_plain
        and names is not None
        and (feature_names := parse_alternating_names(names)) is not None
    ):
        return Schema.from_kinds(
            np.full(len(feature_names), INTERVAL, dtype=np.int8), feature_names
        )
    pairs = (
        find_bound_pairs(names) if names is not None and LOWER in "".join(names.tolist()) else {}
    )
    declared = _parse_declared_kinds(feature_types, names, keys, pairs, n_inputs)
    inferred = np.full(n_inputs, NUMERIC, dtype=np.int8)
    if isinstance(data, MixedFrame):
        for index, column in data.arrays.items():
            inferred[index] = _infer_column_kind(column, data.frame.columns[index])
    kinds = np.where(declared == _UNDECLARED, inferred, declared)
    if not pairs and not kinds.any():
        return replace(Schema.from_kinds(kinds, names), declared=feature_types)

    # `lower` and `upper` map each input column to the columns of its bounds: pair by name first.
    labels = (make_default_names(n_inputs) if names is None else names).copy()
    is_whole = (inferred == INTERVAL) & (kinds == INTERVAL)
    lower, upper = np.arange(n_inputs), np.arange(n_inputs)
    if pairs:
        lower_columns, upper_columns = np.array(list(pairs.values())).T
        can_pair = ~is_whole & ((declared == _UNDECLARED) | (declared == INTERVAL))
        is_paired = can_pair[lower_columns] & can_pair[upper_columns]
        lower_columns, upper_columns = lower_columns[is_paired], upper_columns[is_paired]
        lower[upper_columns], upper[lower_columns] = lower_columns, upper_columns
        labels[lower_columns] = labels[upper_columns] = np.array(list(pairs), dtype=object)[
            is_paired
        ]
        kinds[lower_columns] = kinds[upper_columns] = INTERVAL
    unpaired = np.flatnonzero((kinds == INTERVAL) & (lower == upper) & ~is_whole)
    lower_columns, upper_columns = _pair_by_position(unpaired, labels)
    lower[upper_columns], upper[lower_columns] = lower_columns, upper_columns

    # Each feature is represented by its first column; a pandas interval expands into two.
    leading = np.flatnonzero(np.minimum(lower, upper) == np.arange(n_inputs))
    shift = np.cumsum(is_whole) - is_whole
    feature_names = None if names is None and feature_types == "interval" else labels[leading]
    if pairs and len(set(labels[leading])) < len(leading):
        repeated = pd.Index(labels[leading]).duplicated()
        raise InputError(f"Two features are named {labels[leading][repeated][0]!r}.")
    levels = {
        feature: find_levels(data, leading[feature])
        for feature in np.flatnonzero(kinds[leading] == CATEGORICAL).tolist()
    }
    return Schema(
        kinds[leading],
        (lower + shift[lower])[leading],
        (upper + shift[upper] + is_whole)[leading],
        feature_names,
        levels,
        tuple(np.flatnonzero(is_whole).tolist()),
        feature_types,
    )


def append_new_levels(schema: Schema, data: MixedFrame | np.ndarray) -> Schema:
    """Append the categories that are new in ``data`` to the levels of ``schema``."""
    levels, features = {}, schema.input_features
    for feature, known in schema.levels.items():
        inferred = find_levels(data, int(np.argmax(features == feature)))
        levels[feature] = pd.unique(np.concatenate([known, inferred]))
    return replace(schema, levels=levels)


def check_no_unnamed_bounds(values: np.ndarray) -> None:
    """Raise InputError for an array of interval bounds whose names another step dropped."""
    if values.shape[1] % 2 or values.shape[1] < 2 * _MIN_SUSPECT_PAIRS:
        return
    has_width = np.zeros(values.shape[1] // 2, dtype=bool)
    start = 0
    while start < len(values):  # Block sizes double, so ordinary data returns at row 0.
        block = values[start : 2 * start + 1]
        if (block[:, 0::2] > block[:, 1::2]).any():
            return
        has_width |= (block[:, 0::2] < block[:, 1::2]).any(axis=0)
        start += len(block)
    if has_width.mean() > 0.5:
        raise InputError(
            "X looks like interval bounds that have lost their names: every pair of columns is "
            'ordered. Pass feature_types="interval" to read them as lower, upper, lower..., or '
            'feature_types="numeric" if they are separate features. In a pipeline, '
            'set_output(transform="pandas") keeps the names.'
        )


def _parse_declared_kinds(
    feature_types: Any,
    names: np.ndarray | None,
    keys: Any,
    pairs: dict[str, tuple[int, int]],
    n_inputs: int,
) -> np.ndarray:
    if not isinstance(feature_types, Mapping):
        check_option("feature_types", feature_types, ["auto", *KINDS])
        return np.full(n_inputs, KINDS.get(feature_types, _UNDECLARED), dtype=np.int8)
    declared = np.full(n_inputs, _UNDECLARED, dtype=np.int8)
    known = make_default_names(n_inputs) if names is None else names
    positions = {name: index for index, name in enumerate(known)}
    if names is None and keys is not None:
        positions |= {key: index for index, key in enumerate(keys)}
    for key, kind in feature_types.items():
        check_option(f"feature_types[{key!r}]", kind, KINDS)
        if key in positions:
            declared[positions[key]] = KINDS[kind]
        elif key in pairs:
            declared[list(pairs[key])] = KINDS[kind]
        elif isinstance(key, Integral) and 0 <= int(key) < n_inputs:
            declared[int(key)] = KINDS[kind]
        else:
            raise InputError(f"feature_types names {key!r}, which is not a column of X.")
    return declared


def _pair_by_position(columns: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(columns) % 2:
        raise InputError(
            "feature_types reads interval columns as lower, upper, lower, upper..., so it needs "
            f"an even number of them; {labels[columns[-1]]!r} has no upper bound."
        )
    return columns[0::2], columns[1::2]


def _infer_column_kind(column: Any, name: Any) -> int:
    content = "categorical" if isinstance(column, pd.Categorical) else infer_dtype(column)
    if content in ("categorical", "string", "boolean", "bytes"):
        return CATEGORICAL
    if content == "interval":
        return INTERVAL
    if content in _NUMERIC_CONTENTS or pd.isna(column).all():
        return NUMERIC
    raise InputError(
        f"Column {name!r} holds {content} values. A feature must be all numbers, all "
        "categories or all intervals."
    )
