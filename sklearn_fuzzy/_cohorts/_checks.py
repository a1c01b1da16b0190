"""The checks of one training table: its columns, its outlying samples and its patients."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .. import io
from .._settings.study import StudySettings
from ..exceptions import InputError
from ._columns import find_design_columns, find_non_genes
from ._design import merge_profile_matches, read_named_patients, read_strata
from ._origin import Origin
from ._outcome import Outcome, describe_outcome, read_covariates, read_outcome
from ._outliers import OUTLIER_REASON, decide_scale, find_outliers
from ._tables import MatchedTables, Source, get_design_columns, read_tables


@dataclass(frozen=True, eq=False)
class CheckedSamples:
    """Samples that passed the checks; the attributes are as in `StudyCohort`."""

    tables: MatchedTables
    outcome: Outcome
    covariates: pd.DataFrame | None
    patients: np.ndarray
    strata: pd.Series | None
    scale: io.ScaleDecision
    origin: Origin


def load_samples(
    source: Source, clinical_source: Source | None, settings: StudySettings
) -> CheckedSamples:
    """Read, match and check the tables of one cohort."""
    if not settings.outcome_columns:
        raise InputError(
            "Name the outcome: give --target (with --positive for two classes), or --time and "
            "--event."
        )
    tables = read_tables(source, clinical_source, settings)
    outcomes = settings.outcome_columns
    named_columns = [*get_design_columns(settings), *settings.exclude]
    tables, outcome = _separate_features(tables, settings, named_columns)
    scale = decide_scale(tables.expression, settings.scale)
    strata = read_strata(tables.clinical, settings.strata, outcomes)

    is_outlier, notes = find_outliers(tables.expression, scale.scale, strata, outcome.classes)
    tables = tables.drop_samples(is_outlier, OUTLIER_REASON)
    outcome, strata = outcome.take(~is_outlier), None if strata is None else strata[~is_outlier]

    expression, clinical = tables.expression, tables.clinical
    named = read_named_patients(clinical, tables.patients, settings.patient, outcomes)
    patients, profile_notes = merge_profile_matches(
        expression, named.codes, outcome.classes, strata
    )
    trained = outcome.codes >= 0
    origin = Origin(
        file=_resolve_path(source),
        outcomes=[*outcomes, *named_columns],
        samples=expression.index[trained].tolist(),
        patients=[] if named.names is None else named.names[trained].dropna().unique().tolist(),
        scale=scale.scale,
        probe_map=_resolve_path(settings.probe_map),
        **settings.get_reader_arguments(),
    )
    tables = tables.add_notes([*notes, *describe_outcome(outcome), *named.notes, *profile_notes])
    covariates = read_covariates(clinical, settings)
    return CheckedSamples(tables, outcome, covariates, patients, strata, scale, origin)


def _separate_features(
    tables: MatchedTables, settings: StudySettings, named_columns: list[str]
) -> tuple[MatchedTables, Outcome]:
    """Move every column that is no feature to the clinical table, and read the outcome."""
    expression = tables.expression
    include = {io.find_column(expression, name) for name in settings.include}
    include.update(io.match_names(settings.categorical, expression.columns).values())
    detected = [name for name in find_design_columns(expression) if name not in include]
    tables = tables.move_to_clinical([*named_columns, *detected])
    for name in settings.exclude:
        io.find_column(tables.clinical, name)
    outcome = read_outcome(tables.clinical, settings)
    dropped, notes = find_non_genes(tables, outcome, settings.target, include)
    tables = tables.move_to_clinical(dropped).add_notes(notes)
    if tables.expression.columns.empty:
        raise InputError("The expression table has no features besides the outcomes.")
    return tables, outcome


def _resolve_path(source: Source | None) -> str | None:
    return str(Path(source).resolve()) if isinstance(source, str | PathLike) else None
