"""Intervals from replicates, probes or errors, and conversions between their representations.

No function here learns from other samples, so all may run before cross-validation.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._base.probes import ProbeMap, assign_genes
from .._parameters import check_number, check_option
from .._table import CATEGORICAL, INTERVAL, NUMERIC, FeatureTypes, Schema, Table, as_table
from .._table.columns import check_same_rows, reject_rows
from ..exceptions import InputError


def intervals_from_replicates(X: Any, samples: Any, *, spread: str = "range") -> pd.DataFrame:
    """Join the replicates of each sample into one row of intervals.

    Parameters
    ----------
    X : array or DataFrame of shape (n_replicates, n_features)
        Numbers. Missing ones are left out.
    samples : array-like of shape (n_replicates,)
        The sample that each row measures.
    spread : {"range", "sd", "se"}, default="range"
        From the smallest to the largest value, or the mean plus and minus one SD or one
        standard error. A single value gives an interval of width 0.

    Returns
    -------
    DataFrame
        One row for each sample, indexed by ``samples`` in order of first appearance, with the
        columns ``g_lower`` and ``g_upper`` for each feature ``g``.

    Examples
    --------
    >>> from sklearn_fuzzy import intervals_from_replicates
    >>> intervals_from_replicates([[1.0], [4.0], [2.0]], ["b", "a", "b"])
       x0_lower  x0_upper
    b       1.0       2.0
    a       4.0       4.0
    """
    table = _read_numeric_table(X, "X")
    if np.ndim(samples) != 1:
        raise InputError("samples must be one column, with the sample of each row of X.")
    check_same_rows(X=X, samples=samples)
    codes, names = pd.Series(samples).factorize()
    reject_rows(samples, codes < 0, "samples must name the sample of every row")
    lower, upper = _compute_group_bounds(table.values, codes, spread)
    index = pd.Index(names, name=getattr(samples, "name", None))
    return _build_interval_frame(lower, upper, table.schema.names, index)


def intervals_from_probes(
    X: Any, mapping: ProbeMap, *, spread: str = "range", unmapped: str = "drop"
) -> pd.DataFrame:
    """Join the probes of each gene into one interval.

    Probes differ in level as well as by noise, so they should be on one scale, as log ratios
    to a common reference are.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_probes)
        Numbers. Missing ones are left out.
    mapping : mapping or Series
        Each probe's gene.
    spread : {"range", "sd", "se"}, default="range"
        As in `intervals_from_replicates`.
    unmapped : {"drop", "keep"}, default="drop"
        What to do with the probes that have no gene.

    Returns
    -------
    DataFrame
        ``g_lower`` and ``g_upper`` for each gene ``g``, in the order of their first probes.
    """
    table = _read_numeric_table(X, "X")
    codes, genes = assign_genes(table.schema, mapping, unmapped)
    probes = np.flatnonzero(codes >= 0)
    lower, upper = _compute_group_bounds(table.copy_columns(probes).T, codes[probes], spread)
    return _build_interval_frame(lower.T, upper.T, genes, table.index)


def intervals_from_errors(values: Any, errors: Any, *, n_errors: float = 1.0) -> pd.DataFrame:
    """Build intervals of each value plus and minus a multiple of its standard error.

    Parameters
    ----------
    values : array or DataFrame of shape (n_samples, n_features)
        The measurements. A missing one gives a missing interval.
    errors : float, or array-like of shape (n_features,) or (n_samples, n_features)
        Their standard errors. Named rows and columns must be those of ``values``.
    n_errors : float, default=1.0
        The half-width, in standard errors; 1.96 gives a 95% CI.

    Returns
    -------
    DataFrame
        ``g_lower`` and ``g_upper`` for each feature ``g``.
    """
    check_number("n_errors", n_errors, low=0)
    return _add_radii(_read_numeric_table(values, "values"), errors, "errors", n_errors)


def intervals_from_midpoints(midpoints: Any, radii: Any) -> pd.DataFrame:
    """Build intervals from midpoints and half-widths, shaped as in `intervals_from_errors`."""
    return _add_radii(_read_numeric_table(midpoints, "midpoints"), radii, "radii", 1.0)


def intervals_from_bounds(lower: Any, upper: Any) -> pd.DataFrame:
    """Build intervals from two arrays or frames of shape (n_samples, n_features).

    An interval that lacks one bound becomes missing.
    """
    table = _read_numeric_table(lower, "lower")
    return _build_interval_frame(
        table.values, _read_aligned_values(table, upper, "upper"), table.schema.names, table.index
    )


def intervals_to_bounds(
    X: Any, *, feature_types: FeatureTypes = "auto"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split intervals into frames of lower and upper bounds; a number is both bounds.

    Pass ``feature_types="interval"`` for an array of lower, upper, lower, upper...
    """
    table = as_table(X, feature_types)
    _reject_features(table.schema, table.schema.kinds == CATEGORICAL, "X", "numbers or intervals")
    lower, upper = table.get_bounds()
    missing, names = np.isnan(lower) | np.isnan(upper), pd.Index(table.schema.names, dtype=object)
    return (
        pd.DataFrame(np.where(missing, np.nan, lower), table.index, names, copy=False),
        pd.DataFrame(np.where(missing, np.nan, upper), table.index, names, copy=False),
    )


def intervals_to_midpoints(
    X: Any, *, feature_types: FeatureTypes = "auto"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split intervals into frames of midpoints and half-widths; see `intervals_to_bounds`."""
    lower, upper = intervals_to_bounds(X, feature_types=feature_types)
    return (lower + upper) / 2, (upper - lower) / 2


def _read_numeric_table(X: Any, name: str) -> Table:
    # Replicates and bounds may well be ordered in pairs by chance: an array is just numbers.
    table = as_table(X, "auto" if hasattr(X, "columns") else "numeric")
    _reject_features(table.schema, table.schema.kinds != NUMERIC, name, "plain numbers")
    return table


def _reject_features(schema: Schema, is_invalid: np.ndarray, name: str, expected: str) -> None:
    if is_invalid.any():
        raise InputError(
            f"{name} must hold {expected}, and the feature {schema.names[is_invalid][0]!r} does "
            "not. Leave it out here, and join it to the result."
        )


def _read_aligned_values(table: Table, X: Any, name: str) -> np.ndarray:
    """Read a second table, which must have the rows and columns of ``table``."""
    other = _read_numeric_table(X, name)
    if other.shape != table.shape:
        raise InputError(f"{name} has the shape {other.shape}; expected {table.shape}.")
    if table.named and other.named:
        _check_labels(table.schema.names, other.schema.names, name, "column")
    if table.index is not None and other.index is not None:
        default = pd.RangeIndex(len(table))
        if not (default.equals(table.index) or default.equals(other.index)):
            _check_labels(table.index.to_numpy(), other.index.to_numpy(), name, "row")
    return other.values


def _check_labels(expected: np.ndarray, actual: np.ndarray, name: str, axis: str) -> None:
    if (differs := expected != actual).any():
        index = int(differs.argmax())
        raise InputError(
            f"{name} has the {axis} {actual[index]!r} where {expected[index]!r} is expected. "
            "The tables are matched by position: give them the same labels in the same order."
        )


def _add_radii(table: Table, radii: Any, name: str, factor: float) -> pd.DataFrame:
    if np.ndim(radii) == 0:
        check_number(name, radii, low=0)
    elif np.ndim(radii) == 1:
        named = isinstance(radii, pd.Series)
        row = radii.to_frame().T.reset_index(drop=True) if named else [radii]
        radii = _read_aligned_values(table.take([0]), row, name)
    else:
        radii = _read_aligned_values(table, radii, name)
    values, radii = table.values.astype(float, copy=False), np.broadcast_to(radii, table.shape)
    if (is_invalid := ~(radii >= 0) & ~np.isnan(values)).any():
        index, feature = np.argwhere(is_invalid)[0]
        raise InputError(
            f"{name} cannot be negative, nor missing beside a value, but "
            f"{table.schema.names[feature]!r} has {radii[index, feature]:g} in row {index}."
        )
    radii = factor * radii
    return _build_interval_frame(values - radii, values + radii, table.schema.names, table.index)


def _compute_group_bounds(
    values: np.ndarray, codes: np.ndarray, spread: str
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the bounds of each group of rows, in the order of the codes."""
    check_option("spread", spread, ("range", "sd", "se"))
    groups = pd.DataFrame(values, dtype=float, copy=False).groupby(codes)
    if spread == "range":
        return groups.min().to_numpy(), groups.max().to_numpy()
    mean = groups.mean().to_numpy()
    radius = np.nan_to_num((groups.std() if spread == "sd" else groups.sem()).to_numpy())
    return mean - radius, mean + radius


def _build_interval_frame(
    lower: np.ndarray, upper: np.ndarray, names: np.ndarray, index: pd.Index | None
) -> pd.DataFrame:
    schema = Schema.from_kinds(np.full(len(names), INTERVAL, dtype=np.int8), names)
    # Keeping the memory order of the input avoids a transposing copy.
    values = np.empty_like(lower, dtype=float, shape=(len(lower), 2 * len(names)))
    values[:, 0::2], values[:, 1::2] = lower, upper
    table = Table(values, schema, index)
    if not (np.isfinite(values).all() and (lower <= upper).all()):
        table.check_values()
        values[np.repeat(np.isnan(lower) | np.isnan(upper), 2, axis=1)] = np.nan
    return table.to_frame()
