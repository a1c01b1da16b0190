"""Molecular grade against histology, and several signatures against each other."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._base.decision import DEFAULT_THRESHOLD
from .._base.thresholds import exceeds_threshold
from .._table.columns import (
    check_same_rows,
    get_sample_index,
    read_codes,
    read_levels,
    read_numbers,
    reject_rows,
)
from ..exceptions import InputError


def grade_agreement(
    grade: ArrayLike, calls: ArrayLike, *, equivocal: ArrayLike | None = None
) -> pd.DataFrame:
    """Count the molecular calls within each histologic grade.

    Parameters
    ----------
    grade : array-like of shape (n_samples,)
        Histologic grade. Missing grades are counted under "unknown".
    calls : array-like of shape (n_samples,)
        Molecular grade. For patients who were trained on, pass held-out calls.
    equivocal : array-like of bool, optional
        These patients are counted in a column of their own instead of under their call.

    Returns
    -------
    DataFrame
        A row a grade and a column a call, both as text; then `equivocal`, if given, and `total`.
    """
    check_same_rows(grade=grade, calls=calls, equivocal=equivocal)
    rows, columns = read_levels(grade, "unknown"), read_levels(calls, "no call")
    if equivocal is not None:
        columns = columns.set_categories(list(dict.fromkeys([*columns.categories, "equivocal"])))
        columns[read_codes(equivocal, "equivocal", (0, 1)) == 1] = "equivocal"
    counts = np.zeros((len(rows.categories), len(columns.categories)), dtype=np.int64)
    np.add.at(counts, (rows.codes, columns.codes), 1)
    return pd.DataFrame(
        np.column_stack([counts, counts.sum(axis=1)]),
        index=rows.categories.rename("grade"),
        columns=[*columns.categories, "total"],
    )


def consensus_calls(
    scores: pd.DataFrame | Mapping[str, ArrayLike],
    *,
    zone: tuple[float, float] = (0.48, 0.52),
    labels: tuple[Any, Any] = ("low", "high"),
) -> pd.DataFrame:
    """Combine several signatures into one call, and show where they disagree.

    Parameters
    ----------
    scores : DataFrame or mapping
        A column a signature, with scores from 0 to 1 that are cut at 0.5. NaN abstains.
    zone : (float, float), default=(0.48, 0.52)
        A mean score in this range is equivocal.
    labels : pair, default=("low", "high")
        The calls for a mean score up to 0.5, and above it.

    Returns
    -------
    DataFrame
        A row a sample: the mean `score`, its `call` (missing if all abstain), `equivocal`, the
        votes `n_high` and `n_low`, and `disagree`, which is true if there are votes for both.
    """
    columns = {f"signature {name!r}": column for name, column in scores.items()}
    if not columns or len(columns) < len(scores.keys()):
        raise InputError("scores must hold at least one signature, and no name twice.")
    if not 0 <= zone[0] <= zone[1] <= 1:
        raise InputError(f"zone must be (low, high), from 0 to 1; got {zone!r}.")
    check_same_rows(**columns)
    values = np.column_stack([read_numbers(column, name) for name, column in columns.items()])
    for (name, column), numbers in zip(columns.items(), values.T, strict=True):
        reject_rows(column, np.abs(numbers - 0.5) > 0.5, f"{name} must lie between 0 and 1")
    mean = pd.DataFrame(values, get_sample_index(*columns.values())).mean(axis=1)
    is_high = partial(exceeds_threshold, threshold=DEFAULT_THRESHOLD, strict=True)
    n_high = is_high(values).sum(axis=1)
    n_low = (~np.isnan(values)).sum(axis=1) - n_high
    return pd.DataFrame(
        {
            "score": mean,
            "call": pd.Series(is_high(mean))
            .map({False: labels[0], True: labels[1]})
            .where(mean.notna()),
            "equivocal": mean.between(*zone) | mean.isna(),
            "n_high": n_high,
            "n_low": n_low,
            "disagree": (n_high > 0) & (n_low > 0),
        }
    )
