"""The verdict and the findings of a study, in words."""

from typing import TYPE_CHECKING

from .._results.common import Estimate
from .._settings.outcome import SIGNIFICANCE_LEVEL
from .sections import METRIC_TITLES, describe_calibration, describe_group_survival
from .text import (
    RESEARCH_NOTICE,
    format_class,
    format_count,
    format_estimate,
    format_number,
    format_p_value,
    format_range,
    format_time,
    wrap_paragraphs,
)

if TYPE_CHECKING:
    from .._results.study import Comparison, StudyResults

_SHOWN_FEATURE_COUNT = 10
_PATIENT_GROUPS = {
    "held_out": "cross-validated patients",
    "intermediate": "patients of neither class",
}


def format_summary(results: "StudyResults") -> str:
    """Format the notes, verdict, findings and signature for a terminal."""
    genes = results.signature
    shown = ", ".join(genes[:_SHOWN_FEATURE_COUNT]) + ", ..." * (len(genes) > _SHOWN_FEATURE_COUNT)
    return wrap_paragraphs(
        [results.description, describe_scale(results), *results.notes],
        [describe_verdict(results)],
        [
            *describe_findings(results),
            describe_random_signatures(results),
            describe_rank_once(results),
        ],
        [f"Signature, {len(genes)} of {results.n_features:,} features: {shown}", RESEARCH_NOTICE],
    )


def describe_scale(results: "StudyResults") -> str:
    """State the scale of the values, and the reason for it."""
    return f"Scale of the values: {results.scale.scale}. {results.scale.reason}"


def describe_verdict(results: "StudyResults") -> str:
    """State whether the signature predicts better than chance, by the permutation test."""
    test = results.permutation
    if test is None:
        return "No verdict: the permutation test was turned off."
    if results.signal is None:
        return (
            "No verdict: the study design allows too few distinct permutations, so that p cannot "
            f"fall below {test.min_p:.2g}. It needs more patients, or fewer strata."
        )
    evidence = f"permutation p {format_p_value(test.p)}, {test.n_permutations} permutations"
    if not results.signal:
        return f"There is no evidence of signal: permuted outcomes often do as well ({evidence})."
    proviso = ", if the given genes were not chosen on these patients"
    return (
        f"The signature predicts better than chance ({evidence})"
        f"{proviso * (results.gene_list_origin == 'unknown')}."
    )


def describe_findings(results: "StudyResults") -> list[str]:
    """Describe the main estimates, in one paragraph each."""
    paragraphs = [
        f"{_describe_primary_metric(results)} {_TASK_DETAILS[results.task](results)}",
        _describe_cohorts(results),
        _describe_baselines(results),
        describe_added_value(results),
    ]
    high_risk_group = "the high-risk group"
    if (positive := results.classes.positive) is not None:
        high_risk_group = f"those called {format_class(results.classes.target, positive)}"
    paragraphs += [
        describe_group_survival(comparison, _PATIENT_GROUPS[key], high_risk_group)
        for key, comparison in results.survival.items()
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def format_horizon(results: "StudyResults") -> str:
    """Format the horizon with its unit."""
    return format_time(results.horizon or 0, results.settings["time_unit"])


def describe_added_value(results: "StudyResults") -> str | None:
    """Describe what the signature adds to the covariates."""
    if (added := results.added_value) is None:
        return None
    clinical, combined = (
        getattr(model, added.metric) for model in (added.clinical, added.combined)
    )
    difference = format_estimate(Estimate(added.difference, *added.difference_interval), "+.3f")
    text = (
        f"Adding the signature to {', '.join(added.covariates)} moves {_name_metric(results)} from "
        f"{clinical:.2f} to {combined:.2f}, a difference of {difference}"
    )
    if added.p is None:
        return f"{text}."
    conclusion = "" if added.p <= SIGNIFICANCE_LEVEL else " There is no evidence of added value."
    return f"{text}; p {format_p_value(added.p)}.{conclusion}"


def describe_random_signatures(results: "StudyResults") -> str | None:
    """Describe the comparison with random feature sets."""
    if (test := results.random_signatures) is None:
        return None
    outcome = "does better" if test.p <= SIGNIFICANCE_LEVEL else "is not clearly better"
    return (
        f"With random sets of {test.size} features, {_name_metric(results)} averages "
        f"{format_number(test.null_mean)}; the signature {outcome} (p {format_p_value(test.p)})."
    )


def describe_rank_once(results: "StudyResults") -> str | None:
    """Describe the optimistic rank-once protocol beside its control."""
    if (protocol := results.rank_once) is None:
        return None
    return (
        f"Ranking the features once, on all samples, gives an accuracy of {protocol.accuracy:.0%}. "
        "That estimate is optimistically biased: permuted labels give "
        f"{format_range(protocol.shuffled_accuracy_range, '.0%')} in the same way."
    )


def _name_metric(results: "StudyResults") -> str:
    title = METRIC_TITLES[results.metric]
    return title if "'s " in title else f"the {title}"


def _describe_primary_metric(results: "StudyResults") -> str:
    patients = format_count(results.n_patients, "patient")
    if results.n_patients != results.n_samples:
        patients += f" ({results.n_samples:,} samples)"
    scheme = (
        "In cross-validation" if results.cohorts is None else "Leaving each cohort out in turn,"
    )
    estimate = format_estimate(results.held_out.get_estimate(results.metric))
    within = f" within each {results.strata}" if results.strata else ""
    return (
        f"{scheme} on {patients}, {_name_metric(results)}{within} is {estimate}, where 0.5 is "
        "chance and 1 is perfect."
    )


def _describe_binary(results: "StudyResults") -> str:
    classes, performance = results.classes, results.held_out
    negative, positive = (
        f"{format_class(classes.target, name)}, n = {count:,}"
        for name, count in zip(classes.names, classes.counts, strict=True)
    )
    return (
        f"Sensitivity is {performance.sensitivity:.0%} ({positive}) and specificity "
        f"{performance.specificity:.0%} ({negative}); {performance.equivocal_share:.0%} of the "
        "calls are equivocal."
    )


def _describe_multiclass(results: "StudyResults") -> str:
    class_count = len(results.classes.names)
    accuracy = format_estimate(results.held_out.get_estimate("balanced_accuracy"))
    return (
        f"That is the mean over {class_count} classes, each against the rest. The balanced "
        f"accuracy is {accuracy}, where {1 / class_count:.2f} is chance."
    )


def _describe_survival(results: "StudyResults") -> str:
    auc = format_estimate(results.held_out.get_estimate("auc"))
    return (
        f"There are {format_count(results.classes.counts[1], 'event')}. At "
        f"{format_horizon(results)}, the AUC is {auc}. {describe_calibration(results.held_out)}"
    )


_TASK_DETAILS = {
    "binary": _describe_binary,
    "multiclass": _describe_multiclass,
    "survival": _describe_survival,
}


def _describe_cohorts(results: "StudyResults") -> str | None:
    if results.cohorts is None:
        return None
    meta = results.cohorts.meta
    estimates = [estimate.estimate for estimate in meta.cohorts.values()]
    return (
        f"In the {len(estimates)} left-out cohorts it ranges from "
        f"{format_range((min(estimates), max(estimates)))}; the random-effects estimate is "
        f"{format_estimate(meta.pooled)}, with I² = {format_number(meta.pooled.i_squared, '.0%')}."
    )


def _describe_baselines(results: "StudyResults") -> str | None:
    baselines = sorted(results.baselines.values(), key=lambda baseline: baseline.difference)
    if not baselines:
        return None
    winners = [baseline for baseline in baselines if baseline.difference_interval[1] < 0]
    best: Comparison = (winners or baselines)[0]
    if winners:
        opening = "A baseline does better than the signature"
    elif all(baseline.difference_interval[0] > 0 for baseline in baselines):
        opening = "The signature does better than every baseline. The best of them"
    elif best.difference < 0:
        opening = "A baseline scores higher, though within the uncertainty"
    else:
        opening = "No baseline scores higher, though the lead is within the uncertainty. The best"
    difference = format_estimate(Estimate(best.difference, *best.difference_interval), "+.3f")
    return (
        f"{opening}: {best.title}, with {format_number(getattr(best, results.metric))}. The "
        f"signature minus this baseline is {difference}."
    )
