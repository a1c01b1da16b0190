"""Controls of a study: permuted outcomes, random signatures and the rank-once protocol."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import model_selection, survival
from .._base.components import apply_transformers, get_fitted_components
from .._results.study import ControlTest, RankOnce
from ..model_selection import Evaluation, NullComparison
from .calls import call_high_risk
from .context import StudyContext

ADDED_VALUE = "added_value"
_LOGRANK = "logrank"


def run_permutation_test(context: StudyContext, evaluation: Evaluation) -> NullComparison | None:
    """Test the estimates of ``evaluation``, the added value and the log-rank statistics.

    Label, follow-up and covariates move together as one outcome, so their associations with each
    other also hold under the null hypothesis.
    """
    if not (count := context.get_control_count("permutations")):
        return None
    cohort, settings = context.cohort, context.settings
    statistics: dict[str, Any] = {}
    if context.covariates is not None:
        statistics[ADDED_VALUE] = partial(_estimate_added_value, context.covariates)
    if cohort.outcome.follow_up is not None and cohort.target.task != "multiclass":
        follow_up = cohort.outcome.follow_up[cohort.is_trained]
        for limit in {None, settings.horizon}:
            statistic = partial(_compute_logrank, follow_up, settings.sensitivity, limit)
            statistics[f"{_LOGRANK}_{limit}"] = statistic
    return model_selection.permutation_test(
        context.unfitted_procedure,
        context.X,
        cohort.target,
        n_permutations=count,
        statistics=statistics,
        evaluation=evaluation,
        n_repeats=settings.control_repeats,
        groups=cohort.design,
        **context.run_options,
    )


def get_null_logrank(
    test: NullComparison | None, horizon: float | None
) -> dict[float | None, np.ndarray]:
    """Return the log-rank chi-squares of the permutations, by the end of follow-up."""
    return {} if test is None else {t: test.null[f"{_LOGRANK}_{t}"] for t in (None, horizon)}


def summarize_permutations(test: NullComparison | None) -> ControlTest | None:
    """Summarize the test of the primary metric."""
    if test is None:
        return None
    metric = test.evaluation.target.primary_metric
    return _summarize_test(test, test.infer(metric).p, n_permutations=len(test.null[metric]))


def compare_random_signatures(
    context: StudyContext, model: Pipeline, evaluation: Evaluation
) -> ControlTest | None:
    """Compare with random features, unless those would mostly be the signature's own."""
    components, count = get_fitted_components(model), context.get_control_count("random_signatures")
    size = len(components.search.selected_features_)
    if not count or 2 * size > context.problem_summary.n_features:
        return None
    test = model_selection.random_signature_test(
        evaluation.take_repeats(context.settings.control_repeats),
        components.predictor,
        apply_transformers(model, context.X),
        size=size,
        n_signatures=count,
        **context.run_options,
    )
    test = replace(test, observed=evaluation.metrics)  # Rank the estimate that is reported.
    p = test.p_values[evaluation.target.primary_metric]
    return _summarize_test(test, p, n_signatures=count, size=size)


def run_rank_once(context: StudyContext, model: Pipeline) -> RankOnce | None:
    """Run the rank-once protocol at the final model's size, on true and on permuted labels."""
    if not context.settings.rank_once:
        return None
    components = get_fitted_components(model)
    test = model_selection.rank_once(
        clone(Pipeline([*model.steps[:-1], ("selector", components.selector)])),
        components.predictor,
        context.X,
        context.cohort.target,
        **context.run_options,
    )
    null = test.null["accuracy"]
    return RankOnce(
        held_out=False,
        accuracy=test.observed["accuracy"],
        shuffled_accuracy_range=(float(null.min()), float(null.max())),
        n_shuffles=len(null),
    )


def _summarize_test(test: NullComparison, p: float | None, **fields: Any) -> ControlTest:
    metric = test.evaluation.target.primary_metric
    null = test.null[metric]
    fields |= {metric: test.observed[metric], "p": p, "min_p": test.min_p_value}
    return ControlTest(null_mean=float(np.nanmean(null)), null_max=float(np.nanmax(null)), **fields)


def _estimate_added_value(covariates: pd.DataFrame, evaluation: Evaluation) -> tuple[float, float]:
    added = model_selection.evaluate_added_value(evaluation, covariates)
    return added.combined.estimate_difference(added.clinical)


def _compute_logrank(
    follow_up: pd.DataFrame,
    sensitivity: float | None,
    horizon: float | None,
    evaluation: Evaluation,
) -> float:
    design = evaluation.design
    rows = np.unique(design.patients, return_index=True)[1]
    time, event = follow_up[["time", "event"]].to_numpy()[evaluation.outcome_rows[rows]].T
    is_high_risk = call_high_risk(evaluation, sensitivity)[rows]
    strata = design.take(rows).strata
    return survival.logrank_statistic(time, event, is_high_risk, strata=strata, horizon=horizon)
