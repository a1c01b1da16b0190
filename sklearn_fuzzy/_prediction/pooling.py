"""Estimates of each signature across cohorts: pooled, paired and by consensus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._results.prediction import MetricEstimate
from .._results.validation import Agreement, CohortMetrics, PairedDifference, PooledMetrics
from ..model_selection import PooledEstimate, adjust_p_values, pool_estimates
from .assessment import Assessment, compare_signatures

# Metrics to pool, with the scale on which they are pooled.
POOLING_SCALES: dict[str, Any] = {
    "auc": "logit",
    "c_index": "logit",
    "horizon_auc": "logit",
    "hazard_ratio": "log",
    "hazard_ratio_per_sd": "log",
}


def summarize_cohort(assessment: Assessment) -> CohortMetrics:
    """Collect the estimates of one signature in one cohort."""
    results, metrics = assessment.results, assessment.results.metrics
    calibration, groups = results.calibration, results.survival.get("all")
    names = ("balanced_accuracy", "accuracy", "sensitivity", "specificity")
    rates: dict[str, Any] = {name: metrics[name].estimate for name in names if name in metrics}
    return CohortMetrics(
        n=results.n_patients,
        **_select_headline(metrics, results.task),
        conclusion=results.conclusion,
        n_validated=results.n_validated,
        n_not_new=results.n_not_new,
        n_events=None if groups is None else groups.n_events,
        overlap_checked=results.overlap_checked,
        **rates,
        brier_score=None if calibration is None else calibration.brier_score,
        calibration_slope=None if calibration is None else calibration.calibration_slope,
        horizon=results.horizon,
        metrics=metrics,
        missing=results.missing,
        notes=results.notes,
    )


def pool_cohorts(cohorts: Mapping[str, CohortMetrics], task: str) -> PooledMetrics:
    """Pool each metric over the cohorts in which it is estimable."""
    pooled = {}
    for name, scale in POOLING_SCALES.items():
        if estimates := [c.metrics[name] for c in cohorts.values() if name in c.metrics]:
            pooled[name] = _pool_estimates(estimates, scale)
    headline = _select_headline(pooled, task)
    return PooledMetrics(
        n=sum(cohort.n for cohort in cohorts.values()),
        **headline,
        i_squared=pooled[headline["ci_metric"]].i_squared if headline["ci_metric"] else None,
        metrics=pooled,
    )


def estimate_differences(
    assessments: Mapping[str, Mapping[str, Assessment]],
) -> dict[str, dict[str, PairedDifference]]:
    """Compare the first signature with each other one, on the patients who count for both.

    ``assessments`` is keyed by signature and cohort, and the result by signature and metric.
    """
    first, *others = assessments
    by_metric: dict[str, dict[str, dict[str, MetricEstimate]]] = {}
    for other in others:
        for cohort in filter(assessments[other].__contains__, assessments[first]):
            pair = assessments[first][cohort], assessments[other][cohort]
            is_common = pair[0].validated & pair[1].validated
            samples = [member.samples.take(is_common[member.validated]) for member in pair]
            for metric, difference in compare_signatures(*samples).items():
                by_metric.setdefault(metric, {}).setdefault(other, {})[cohort] = difference
    differences: dict[str, dict[str, PairedDifference]] = {name: {} for name in assessments}
    for metric, by_signature in by_metric.items():
        pooled = [
            _pool_estimates(list(cohorts.values()), "identity") for cohorts in by_signature.values()
        ]
        p_values = adjust_p_values([estimate.p for estimate in pooled]).tolist()
        for (name, cohorts), estimate, p in zip(
            by_signature.items(), pooled, p_values, strict=True
        ):
            differences[name][metric] = PairedDifference(
                cohorts=cohorts, pooled=estimate, p_adjusted=p
            )
    return differences


def find_consensus(assessments: Mapping[str, Assessment]) -> tuple[pd.DataFrame, Agreement] | None:
    """Call each patient by the majority of the signatures that predict one cohort's outcome.

    The patients are those who count for every signature. A tie gives no call.
    """
    if not assessments:
        return None
    first = next(iter(assessments.values()))
    voters = [
        a for a in assessments.values() if a.samples.call_names[2:] == first.samples.call_names[2:]
    ]
    is_common = np.all([voter.validated for voter in voters], axis=0)
    if len(voters) < 2 or not is_common.any():
        return None
    samples = first.samples.take(is_common[first.validated])
    codes = np.array([voter.samples.codes[is_common[voter.validated]] for voter in voters])
    votes = (codes[..., None] == np.arange(len(samples.call_names))).sum(axis=0)
    majority, vote_count = votes.argmax(axis=1), votes.max(axis=1)
    is_tied = (votes == vote_count[:, None]).sum(axis=1) > 1
    is_unanimous = vote_count == len(voters)
    table = pd.DataFrame(
        {
            "sample": samples.calls["sample"].to_numpy(),
            "call": np.where(is_tied, None, np.array(samples.call_names, dtype=object)[majority]),  # type: ignore[call-overload]
            "n_votes": vote_count,
            "n_signatures": len(voters),
            "disagree": ~is_unanimous,
            "observed": samples.outcome.observed.to_numpy(),
        }
    )

    def compute_accuracy(mask: np.ndarray) -> float | None:
        is_correct = (majority == samples.outcome.codes)[mask & samples.has_class]
        return float(is_correct.mean()) if len(is_correct) else None

    return table, Agreement(
        n=len(table),
        n_unanimous=int(is_unanimous.sum()),
        n_tied=int(is_tied.sum()),
        accuracy=compute_accuracy(~is_tied),
        unanimous_accuracy=compute_accuracy(is_unanimous),
    )


def _pool_estimates(estimates: list[MetricEstimate], scale: Any) -> PooledEstimate:
    """Pool estimates. That of a single cohort is kept as it is, with its own CI."""
    if len(estimates) == 1:
        (only,) = estimates
        p = np.nan if only.p is None else only.p
        return PooledEstimate(only.estimate, only.ci_low, only.ci_high, p, None, 0.0, [1.0], 1)
    values, variances, counts = np.transpose(
        [(e.estimate, e.variance, e.n_trials) for e in estimates]
    )
    return pool_estimates(values, variances, scale, counts=counts)


def _select_headline(
    metrics: Mapping[str, MetricEstimate] | Mapping[str, PooledEstimate], task: str
) -> dict[str, Any]:
    """Select the fields of `HeadlineEstimates`."""
    intervals = {name: (value.ci_low, value.ci_high) for name, value in metrics.items()}
    fields: dict[str, Any] = {
        name: metrics[name].estimate if name in metrics else None
        for name in ("auc", "c_index", "hazard_ratio")
    }
    if "horizon_auc" in metrics and (task == "survival" or "auc" not in metrics):
        fields["auc"], intervals["auc"] = metrics["horizon_auc"].estimate, intervals["horizon_auc"]
    order = (
        ("hazard_ratio", "c_index") if task == "survival" else ("hazard_ratio", "auc", "c_index")
    )
    ci_metric = next((name for name in order if name in metrics), None)
    ci_low, ci_high = intervals[ci_metric] if ci_metric else (None, None)
    return fields | {
        "ci_metric": ci_metric,
        "ci_low": ci_low,
        "ci_high": ci_high,
        "intervals": intervals,
    }
