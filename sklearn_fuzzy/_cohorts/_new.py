"""The checked cohort that a signature is applied to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import io
from .._names import Note
from .._settings.outcome import OutcomeOptions
from ._design import merge_profile_matches, read_named_patients, read_strata
from ._outcome import Outcome, describe_outcome, read_covariates, read_outcome
from ._outliers import OUTLIER_REASON, decide_scale, find_outliers
from ._tables import Exclusion, Source, get_design_columns, make_exclusion, read_tables


@dataclass(frozen=True, eq=False)
class NewCohort:
    """Every sample of an expression table; every table and array has one row for each.

    Attributes
    ----------
    expression, clinical : DataFrame
        Features; clinical data, with NaN for a sample that has none.
    outcome : Outcome or None
        Classes and follow-up, if the options name any.
    covariates : DataFrame or None
        Columns of ``clinical`` that are covariates.
    patients : ndarray of shape (n_samples,)
        Code of each sample's patient. Without an outcome, each sample is its own.
    eligible : ndarray of shape (n_samples,)
        Mask of the samples that passed quality control; all of them without an outcome.
    flow : list of Exclusion
        Samples that were left out of the table, or are not eligible, and why.
    notes : list of Note
        What was grouped, left out or assumed.
    patient_names : Series or None
        Identifier of each sample's patient, if a column or the barcodes give it.
    """

    expression: pd.DataFrame
    clinical: pd.DataFrame
    outcome: Outcome | None
    covariates: pd.DataFrame | None
    patients: np.ndarray
    eligible: np.ndarray
    flow: list[Exclusion]
    notes: list[Note]
    patient_names: pd.Series | None = None


def load_new_cohort(
    expression: Source,
    clinical: Source | None,
    settings: OutcomeOptions,
    *,
    genes: Sequence[str] = (),
    class_names: Sequence[Any] | None = None,
    default_target: str | None = None,
) -> NewCohort:
    """Read, match and check the tables of a prediction or a validation.

    Parameters
    ----------
    expression, clinical : path, DataFrame or AnnData
        As in `sklearn_fuzzy.io.read_cohort`.
    settings : OutcomeOptions
        Reader and outcome options. If they name no outcome, the tables are only read.
    genes : sequence of str
        Columns that the signature may use, which tell the orientation of a file.
    class_names : sequence, optional
        Classes of the signature, with the positive class last if there are two.
    default_target : str, optional
        Target to use if ``settings`` has none and ``clinical`` has this column.
    """
    if settings.target is settings.event_within is None and default_target and clinical is not None:
        found = io.match_names([default_target], _read_headings(clinical, settings.decimal))
        settings = replace(settings, target=found.get(default_target))
    tables = read_tables(expression, clinical, settings, genes=genes, keep_unmatched=True)
    table, notes, flow = tables.expression, list(tables.notes), list(tables.flow)
    columns = tables.move_to_clinical(get_design_columns(settings)).clinical
    covariates = read_covariates(columns, settings)
    patients, eligible = np.arange(len(table)), np.ones(len(table), dtype=bool)
    if not (outcomes := settings.outcome_columns):
        return NewCohort(table, columns, None, covariates, patients, eligible, flow, notes)

    outcome = read_outcome(columns, settings, class_names)
    batches = read_strata(columns, None, outcomes)
    scale = decide_scale(table, settings.scale).scale
    is_outlier, outlier_notes = find_outliers(table, scale, batches, outcome.classes)
    if is_outlier.any():
        flow.append(make_exclusion(OUTLIER_REASON, table.index[is_outlier], np.sum(~is_outlier)))
    eligible = ~is_outlier
    named = read_named_patients(columns, tables.patients, settings.patient, outcomes)
    merged, profile_notes = merge_profile_matches(
        table[eligible] if is_outlier.any() else table,
        named.codes[eligible],
        outcome.classes[eligible],
        None if batches is None else batches[eligible],
    )
    patients += len(table)  # Codes that no eligible sample has.
    patients[eligible] = merged
    notes += [*outlier_notes, *describe_outcome(outcome), *named.notes, *profile_notes]
    return NewCohort(
        table, columns, outcome, covariates, patients, eligible, flow, notes, named.names
    )


def _read_headings(clinical: Source, decimal: str | None) -> list[str]:
    """Read the column names of one clinical table, or of a list of them."""
    if isinstance(clinical, list | tuple):
        return [name for source in clinical for name in _read_headings(source, decimal)]
    if isinstance(clinical, str | PathLike) and ".cls" in map(str.lower, Path(clinical).suffixes):
        return ["class"]
    return io.read_clinical(clinical, decimal=decimal).columns.tolist()
