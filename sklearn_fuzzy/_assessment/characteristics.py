"""The table of patient characteristics."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from .._names import label_text
from .._results.common import Characteristic

_MAX_LEVEL_COUNT = 8
_MAX_DEFAULT_COLUMN_COUNT = 10
_STANDARD_FACTOR = re.compile(
    r"(?<![a-z])(age|sex|gender|grade|stage|size|nodes?|er|pg?r|her2|treat(ment)?)(?![a-z])", re.I
)


def select_standard_factors(clinical: pd.DataFrame, excluded: list[str]) -> pd.DataFrame:
    """Select the columns that are named like standard prognostic factors, such as age."""
    skipped = {name.casefold() for name in excluded}
    names = [
        name
        for name in clinical.columns
        if _STANDARD_FACTOR.search(str(name)) and str(name).casefold() not in skipped
    ]
    return clinical[names[:_MAX_DEFAULT_COLUMN_COUNT]]


def summarize_characteristics(
    variables: pd.DataFrame, groups: Mapping[str, np.ndarray]
) -> list[Characteristic]:
    """Summarize each variable in each group of patients, given as a mask.

    A number gets its median and quartiles, and a category its counts. Text with many distinct
    values is skipped, because it may identify patients.
    """
    rows = [_count_patients("Patients", np.ones(len(variables), dtype=bool), groups, percent=False)]
    for name, column in variables.items():
        rows += _summarize_column(str(name), column, groups)
    return rows


def _summarize_column(
    name: str, column: pd.Series, groups: Mapping[str, np.ndarray]
) -> Iterator[Characteristic]:
    level_count = column.nunique()
    if level_count <= _MAX_LEVEL_COUNT and level_count < column.count():
        for level in pd.factorize(column, sort=True)[1]:
            is_level = (column == level).to_numpy(dtype=bool, na_value=False)
            yield _count_patients(f"{name}: {label_text(level)}, n (%)", is_level, groups)
    elif level_count and pd.api.types.is_numeric_dtype(column):
        summaries = {title: _format_quartiles(column[mask]) for title, mask in groups.items()}
        yield Characteristic(name=f"{name}, median (IQR)", summaries=summaries)
    else:
        return
    if column.isna().any():
        yield _count_patients(f"{name}: missing, n (%)", column.isna().to_numpy(), groups)


def _count_patients(
    name: str, is_counted: np.ndarray, groups: Mapping[str, np.ndarray], percent: bool = True
) -> Characteristic:
    summaries = {}
    for title, mask in groups.items():
        count = int(np.sum(is_counted & mask))
        summaries[title] = f"{count:,}" + f" ({count / max(mask.sum(), 1):.0%})" * percent
    return Characteristic(name=name, summaries=summaries)


def _format_quartiles(values: pd.Series) -> str:
    if not values.count():
        return "n/a"
    quartiles = values.astype(float).quantile([0.5, 0.25, 0.75])
    median, low, high = (f"{float(f'{value:.3g}'):,g}" for value in quartiles)
    return f"{median} ({low} to {high})"
