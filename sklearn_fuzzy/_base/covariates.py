"""Clinical covariates as the numeric terms of a regression model."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._names import label_text, quote_names
from .._table.columns import read_levels, read_numbers
from ..exceptions import InputError
from .records import NonEmptyList, Record, check_distinct

MAX_LEVEL_COUNT = 100


class Covariate(Record, frozen=True):
    """Numeric covariate with one term, or categorical covariate with one 0/1 term per level."""

    name: str
    levels: NonEmptyList[str] | None = None

    def __post_init__(self) -> None:
        check_distinct("levels", self.levels or [])

    @property
    def term_count(self) -> int:
        """Number of columns that `encode_column` returns."""
        return len(self.levels or [self.name])

    def encode_column(self, column: pd.Series) -> np.ndarray:
        """Return the terms, of shape (n_samples, term_count), with NaN for a missing value."""
        if self.levels is None:
            return read_numbers(column, f"The covariate {self.name!r}")[:, None]
        observed = read_levels(column)
        if unknown := [level for level in observed.categories if level not in self.levels]:
            warnings.warn(
                f"The covariate {self.name!r} has levels that were not seen in training and count "
                f"as missing: {quote_names(unknown)}. Its levels are {quote_names(self.levels)}.",
                stacklevel=2,
            )
        codes = observed.set_categories(self.levels).codes[:, None]
        return np.where(codes < 0, np.nan, codes == np.arange(len(self.levels)))


def describe_covariates(frame: Any) -> list[Covariate]:
    """Infer the type of each column: numbers and booleans are numeric, the rest categorical."""
    covariates = []
    for label, column in pd.DataFrame(frame).infer_objects().items():
        name = label_text(label)
        levels = [] if column.dtype.kind in "biufmM" else list(read_levels(column).categories)
        if len(levels) > MAX_LEVEL_COUNT:
            raise InputError(
                f"The covariate {name!r} is not numeric and has {len(levels)} distinct values, "
                f"such as {levels[-1]!r}; the limit is {MAX_LEVEL_COUNT} levels."
            )
        covariates.append(Covariate(name, levels or None))
    check_distinct("covariates", (covariate.name for covariate in covariates))
    if not covariates:
        raise InputError("covariates must have at least one column.")
    return covariates


def encode_covariates(covariates: Sequence[Covariate], frame: Any) -> np.ndarray:
    """Return the terms of `covariates`, matched by name, of shape (n_samples, n_terms)."""
    frame = pd.DataFrame(frame).rename(columns=label_text)
    names = [covariate.name for covariate in covariates]
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"The model needs these covariates: {quote_names(missing)}.")
    check_distinct("covariates", frame.columns[frame.columns.isin(names)])
    return np.hstack([covariate.encode_column(frame[covariate.name]) for covariate in covariates])
