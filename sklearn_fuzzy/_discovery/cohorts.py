"""Results by left-out cohort, for the meta-signature and the combined signature."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
from sklearn.pipeline import Pipeline

from .._base.components import get_fitted_components
from .._base.fitting import fit_clone
from .._base.metrics import estimate_independent_variances, evaluate_independent
from .._methods import METHODS
from .._methods.procedure import build_procedure
from .._results.study import CohortResults, LeftOutCohorts
from ..model_selection import Evaluation, pool_estimates
from .context import StudyContext


def evaluate_cohorts(
    context: StudyContext, evaluation: Evaluation, features: list[str]
) -> tuple[CohortResults, Evaluation | None]:
    """Summarize the meta-signature by cohort, and evaluate the combined signature beside it."""
    cohort = context.cohort
    assert cohort.stratum_labels is not None
    labels = cohort.stratum_labels.to_numpy()[cohort.is_trained]
    rows = {str(labels[test[0]]): test for _, test in context.outer_splits}
    counts = {name: len(test) for name, test in rows.items()}
    meta = _summarize_by_cohort(evaluation, rows, features)
    if context.settings.genes is not None:
        return CohortResults(n_samples=counts, signatures={}, meta=meta, combined=None), None

    signatures = {name: _select_features(context, test) for name, test in rows.items()}
    scores, calls = evaluation.all_scores.copy(), evaluation.all_calls.copy()
    for name, (train, test) in zip(rows, context.outer_splits, strict=True):
        union = _combine_signatures(own for other, own in signatures.items() if other != name)
        fold = context.evaluate_procedure(_build_fixed_procedure(context, union), [(train, test)])
        scores[0, test], calls[0, test] = fold.all_scores[0, test], fold.all_calls[0, test]
    combined = replace(
        evaluation, all_scores=scores, all_calls=calls, signatures=[], inner_scores=[]
    )
    summary = _summarize_by_cohort(combined, rows, _combine_signatures(signatures.values()))
    results = CohortResults(n_samples=counts, signatures=signatures, meta=meta, combined=summary)
    return results, combined


def _combine_signatures(signatures: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain(*signatures)))


def _select_features(context: StudyContext, rows: np.ndarray) -> list[str]:
    target, design = context.cohort.target, context.cohort.design
    model = fit_clone(
        context.unfitted_procedure, context.X.take(rows), target.take(rows), design.take(rows)
    )
    return get_fitted_components(model).search.selected_features_.tolist()


def _build_fixed_procedure(context: StudyContext, features: list[str]) -> Pipeline:
    settings = replace(
        context.settings,
        genes=features,
        size=None,
        required_features=(),
        candidates=(),
        rank_once=False,
    )
    problem = replace(context.problem_summary, n_features=len(features), columns=features)
    return build_procedure(METHODS[settings.method], settings, problem)


def _summarize_by_cohort(
    evaluation: Evaluation, rows: dict[str, np.ndarray], features: list[str]
) -> LeftOutCohorts:
    """Estimate the primary metric in each cohort, whose patients its model never saw."""
    metric = evaluation.target.primary_metric
    estimates, variances, counts = {}, [], []
    for name, test in rows.items():
        target, design = evaluation.target.take(test), evaluation.design.take(test)
        scores = evaluation.all_scores[0, test]
        estimates[name] = evaluate_independent(target, scores, design=design)[metric]
        variances.append(estimate_independent_variances(target, scores, design=design)[metric][1])
        counts.append(target.count_trials(metric, design.groups))
    pooled = pool_estimates([e.estimate for e in estimates.values()], variances, counts=counts)
    return LeftOutCohorts(features=features, cohorts=estimates, pooled=pooled)
