"""Whether a gene list was selected on the cohort that is about to evaluate it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammainc

from .. import io
from .._names import Note
from .._table import CATEGORICAL, Table
from ..exceptions import InputError
from ._origin import Origin
from ._overlap import KnownSamples, find_shared_samples

UNKNOWN, INDEPENDENT = "unknown", "independent"
_EXTREMES = ["training_min", "training_max"]
_NEIGHBOR_COUNT = 5
_SIGNIFICANCE_LEVEL = 1e-4


def summarize_features(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Compute the minimum and maximum of the named numeric features; NaN for any other name."""
    values = _take_features(table, names)
    return pd.concat([values.min(), values.max()], axis=1, keys=_EXTREMES).reindex(names)


def check_list_origins(
    sources: Sequence[Any], table: Table, expression: pd.DataFrame
) -> tuple[str | None, list[Note]]:
    """Classify gene lists together: `UNKNOWN` if any is, and None if there are none."""
    origins = {_check_list_origin(source, table, expression) for source in sources}
    if UNKNOWN not in origins:
        return next(iter(origins), None), []
    text = (
        "The given genes are of unknown origin. If they were chosen on any of these patients, "
        "every estimate here is optimistically biased."
    )
    return UNKNOWN, [Note(text)]


def _check_list_origin(source: Any, table: Table, expression: pd.DataFrame) -> str:
    """Classify a gene list as `INDEPENDENT` of this cohort, or of `UNKNOWN` origin.

    Raises
    ------
    InputError
        If the list is the signature of a study that was trained on some of these samples.
    """
    extremes = _read_extremes(source)
    is_shared = extremes is not None and _contains_extremes(table, extremes)
    origin, result = None, UNKNOWN
    if isinstance(source, str | PathLike) and Path(source).name == "signature.csv":
        origin = Origin.load_beside(source)
    if origin is not None and not is_shared:
        training = origin.read_expression()
        known = (
            KnownSamples(pd.Index(origin.samples))
            if training is None
            else KnownSamples.from_expression(training)
        )
        has_values = training is not None or extremes is not None
        shared = find_shared_samples(expression, known, distinct_patients=has_values)
        is_shared = bool(shared.mask.any())
        if shared.is_thorough and not io.match_names(expression.index, known.names):
            result = INDEPENDENT
    if is_shared:
        raise InputError(
            "The gene list is the signature of a study that was trained on samples of this "
            "cohort. Cross-validating genes on the samples that selected them is optimistically "
            "biased, even on noise. That study's own estimate is the valid one; to test the "
            "list, use a cohort without its training samples."
        )
    return result


def _take_features(table: Table, names: Sequence[str]) -> pd.DataFrame:
    indices = pd.Index(table.schema.names).get_indexer(pd.Index(names).unique())
    indices = indices[indices >= 0]
    indices = indices[table.schema.kinds[indices] != CATEGORICAL]
    values = table.copy_columns(table.schema.first[indices])
    return pd.DataFrame(values, columns=table.schema.names[indices], dtype=float)


def _read_extremes(source: Any) -> pd.DataFrame | None:
    """Read the training extremes by feature, if the list is a study's signature table."""
    if isinstance(source, str | PathLike):
        source = io.read_text_table(source)
    if not isinstance(source, pd.DataFrame) or not {"feature", *_EXTREMES} <= set(source):
        return None
    return source.set_index("feature")[_EXTREMES].apply(pd.to_numeric, errors="coerce")


def _contains_extremes(table: Table, extremes: pd.DataFrame) -> bool:
    """Test whether the table holds more of the exact training extremes than chance explains."""
    spelling = io.match_genes(extremes.index, table.schema.names)
    values = _take_features(table, list(spelling.values()))
    levels = np.unique(values)
    levels = levels[~np.isnan(levels)]
    if len(levels) < 2:
        return False
    resolution = np.diff(levels).min()
    # An extreme that several genes share is a detection limit, which any cohort reaches.
    limits = extremes.stack().loc[lambda values: values.duplicated(keep=False) | (values == 0)]
    hit_count, expected_count = 0, 0.0
    for name, pair in extremes.rename(index=spelling).iterrows():
        column = np.unique(values[name].dropna()) if name in values else np.empty(0)
        for extreme in pair[pair.notna() & ~pair.isin(limits)] if len(column) > 1 else ():
            distances = np.sort(np.abs(column - extreme))[:_NEIGHBOR_COUNT]
            tolerance = 2e-7 * abs(extreme)  # float32 rounding
            hit_count += distances[0] <= tolerance
            density = len(distances) / distances[-1]
            expected_count += min(1.0, density * max(resolution, 2 * tolerance))
    # gammainc(k, m) is the probability that a Poisson count of mean m is at least k.
    return bool(hit_count >= 2 and gammainc(hit_count, expected_count) < _SIGNIFICANCE_LEVEL)
