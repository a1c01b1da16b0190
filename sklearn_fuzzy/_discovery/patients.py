"""Analyses of the patients beside their calls: characteristics, survival and regression."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._assessment.characteristics import select_standard_factors, summarize_characteristics
from .._assessment.survival import CV_VARIANCE_SCALE, compare_risk_groups, tabulate_score_regression
from .._results.common import Characteristic, GroupSurvival
from ..model_selection import Evaluation, NullComparison
from ..survival import RegressionTables
from .context import StudyContext
from .controls import get_null_logrank


def select_survival_rows(context: StudyContext) -> dict[str, np.ndarray]:
    """Select one sample of each patient for each comparison of two risk groups."""
    cohort = context.cohort
    if cohort.outcome.follow_up is None or cohort.target.task == "multiclass":
        return {}
    rows = {"held_out": _select_first_samples(context)}
    # Where the follow-up defines the target, the untrained patients have no events to compare.
    if cohort.target.task == "binary" and context.settings.event_within is None:
        rows["intermediate"] = cohort.is_independent
    return {name: mask for name, mask in rows.items() if mask.any()}


def compare_survival(
    context: StudyContext,
    rows: Mapping[str, np.ndarray],
    predictions: pd.DataFrame,
    call_names: tuple[str, ...],
    test: NullComparison | None,
) -> dict[str, GroupSurvival]:
    """Compare the survival of the two calls in each group of `select_survival_rows`."""
    cohort, horizon = context.cohort, context.settings.horizon
    follow_up, covariates = cohort.outcome.follow_up, cohort.covariates
    return {
        name: compare_risk_groups(
            follow_up[mask],
            predictions["score"].to_numpy()[mask],
            predictions["call"].to_numpy()[mask] == call_names[-1],
            strata=cohort.all_design.take(mask).strata,
            covariates=None if covariates is None else covariates[mask],
            horizon=horizon,
            null_statistics=get_null_logrank(test, horizon) if name == "held_out" else None,
        )
        for name, mask in rows.items()
        if follow_up is not None
    }


def tabulate_regression(context: StudyContext, evaluation: Evaluation) -> RegressionTables | None:
    """Fit logistic or Cox models of the cross-validated score and the covariates."""
    if evaluation.scores.ndim > 1:
        return None
    return tabulate_score_regression(
        evaluation.target,
        evaluation.scores,
        context.covariates,
        evaluation.design,
        CV_VARIANCE_SCALE,
    )


def describe_patients(
    context: StudyContext, predictions: pd.DataFrame, call_names: tuple[str, ...]
) -> list[Characteristic]:
    """Summarize the training patients, overall and by cross-validated call."""
    cohort, settings = context.cohort, context.settings
    outcome, rows = cohort.outcome, _select_first_samples(context)
    factors = select_standard_factors(cohort.clinical, settings.outcome_columns)
    parts: list[pd.Series | pd.DataFrame | None] = [
        None if outcome.task == "survival" else outcome.observed.rename(outcome.name),
        cohort.covariates,
        factors,
        cohort.stratum_labels,
    ]
    if outcome.follow_up is not None:
        unit = f" ({settings.time_unit})" if settings.time_unit else ""
        events = outcome.follow_up["event"].map({0: "no", 1: "yes"}).rename("Event")
        parts += [outcome.follow_up["time"].rename(f"Follow-up{unit}"), events]
    variables = pd.concat([p.reset_index(drop=True) for p in parts if p is not None], axis=1)
    variables = variables.loc[rows, ~variables.columns.duplicated()]
    calls = predictions["call"].to_numpy()[rows]
    groups = {"All": np.ones(len(calls), dtype=bool)}
    return summarize_characteristics(
        variables, groups | {f"Called {name}": calls == name for name in call_names}
    )


def _select_first_samples(context: StudyContext) -> np.ndarray:
    """Mark the first training sample of each patient."""
    cohort = context.cohort
    return (
        cohort.is_trained & ~pd.Index(np.where(cohort.is_trained, cohort.patients, -1)).duplicated()
    )
