"""Sentences on a validation across cohorts: verdict, findings, Methods and checklist."""

from collections.abc import Mapping

from .._prediction.assessment import Assessment
from .._results.validation import SignatureResults, ValidationResults
from .._settings.outcome import SIGNIFICANCE_LEVEL
from ..model_selection import PooledEstimate
from .prediction_text import INVERSION_ADVICE, describe_conclusion
from .sections import METRIC_TITLES
from .text import format_count, format_estimate, format_p_value

POOLED_TITLES = {
    "auc": METRIC_TITLES["auc"],
    "c_index": METRIC_TITLES["c_index"],
    "horizon_auc": "AUC at the horizon",
    "hazard_ratio": "Hazard ratio by call",
    "hazard_ratio_per_sd": "Hazard ratio per SD",
}
_METHODS_SENTENCES = {
    "cohort_alignment": "In cohorts from another platform, each gene's mean and SD were matched to "
    "those of the training cohort, without using the outcomes.",
    "reference_alignment": "Where labeled reference samples were given, each gene was aligned to "
    "the training cohort on them, and they were excluded from the estimates.",
    "trained": "The cut-offs of trained signatures were those fixed in training.",
    "linear": "Published signatures were computed as weighted sums of log expression, with the "
    "probes of a gene averaged and a missing value replaced by the gene's mean, and were cut at "
    "each cohort's median.",
    "missing": "Genes that a cohort lacked were left out of the score.",
    "overlap_checked": "Patients of the training cohort were sought by their expression profiles "
    "and sample names, and any that were found were excluded.",
    "overlap_unchecked": "Overlap with the training cohort could not be fully checked in every "
    "cohort.",
    "shared": "A patient who was found in several cohorts was counted in the first.",
    "auc": "Discrimination between classes was measured by the area under the ROC curve (AUC), "
    "with DeLong's variance and a Wilson 95% CI.",
    "multiclass": "With more than two classes, the AUC was averaged over the classes, each against "
    "the rest.",
    "c_index": "Prognostic value was measured by Harrell's C-index and by Cox hazard ratios, "
    "between the two calls and per SD of the score. The groups were compared by the log-rank test.",
    "horizon_auc": "The cumulative/dynamic AUC was weighted by the inverse probability of "
    "censoring.",
    "calibration": "Predicted probabilities were assessed by the Brier score, the calibration "
    "slope and decision curves.",
    "pooling": "Estimates were pooled by the random-effects method of DerSimonian and Laird, with "
    "concordances on the logit scale and ratios on the log scale, and heterogeneity was quantified "
    "by I².",
    "differences": "Signatures were compared by paired differences on the same patients, with "
    "Holm's adjustment over the comparators.",
}
_AUTHORS = "For the authors to state."
_METHODS, _PATIENTS = "Methods", "Patients"
REMARK_ITEMS = (
    ("1", "Marker, objectives and hypotheses", _AUTHORS),
    ("2, 3", "Patients, their source and their treatment", f"{_PATIENTS}; sources by the authors."),
    ("4, 5", "Specimens and assay", _AUTHORS),
    ("6", "Selection of cases and follow-up", f"{_PATIENTS}; dates by the authors."),
    ("7", "Definition of the endpoints", _AUTHORS),
    ("8", "Variables considered for the models", "The section of each cohort"),
    ("9", "Rationale for the sample size", _AUTHORS),
    ("10, 11", "Statistical methods, missing data and cut-offs", _METHODS),
    ("12, 13", "Flow and characteristics of the patients", _PATIENTS),
    ("14", "Relation of the marker to standard factors", _AUTHORS),
    ("15", "Univariable analyses and Kaplan-Meier curves", "Pooled estimates; each cohort"),
    ("16, 17", "Multivariable analyses", "The section of each cohort that has covariates"),
    ("18", "Checks of assumptions, and validation", "Pooled estimates; each cohort"),
    ("19, 20", "Interpretation and implications", _AUTHORS),
)
TRIPOD_ITEMS = (
    ("1 to 3", "Title, abstract and objectives", _AUTHORS),
    ("4, 5", "Source of the data, and participants", f"{_PATIENTS}; sources by the authors."),
    ("6", "Definition of the outcome, and blinding", _AUTHORS),
    ("7", "Predictors", "Signatures; the assay by the authors."),
    ("8", "Rationale for the sample size", _AUTHORS),
    ("9", "Missing data", _METHODS),
    ("10c to 10e", "Predictions, measures of performance and updating", _METHODS),
    ("11", "Risk groups", _METHODS),
    ("12, 13c", "Differences from the development data", "Patients, beside the study's report"),
    ("13a, 13b", "Flow and characteristics of the participants", _PATIENTS),
    ("16", "Performance, with CIs", "Pooled estimates; calibration in each cohort"),
    ("17", "Results of updating the model", "The models were not refitted."),
    ("18 to 22", "Limitations, interpretation, supplements and funding", _AUTHORS),
)


def describe_validation_verdict(results: ValidationResults) -> str:
    """State whether the first signature holds across the cohorts, with its pooled estimate."""
    name, signature = next(iter(results.signatures.items()))
    if (metric := signature.primary_metric) is None:
        return f"No verdict: the signature '{name}' could not be validated on any cohort."
    pooled = signature.pooled.metrics[metric]
    sentence = describe_conclusion(
        signature.conclusion,
        metric,
        "the signature" if name == "signature" else f"the signature '{name}'",
        f"in {format_count(pooled.n_cohorts, 'cohort')}"
        + " taken together" * (pooled.n_cohorts > 1),
        signature.task == "linear" or all(c.overlap_checked for c in signature.cohorts.values()),
    )
    return f"{sentence}: {POOLED_TITLES[metric]} {format_estimate(pooled)}."


def describe_validation_findings(results: ValidationResults) -> list[str]:
    """Describe the first signature's pooled estimates, the comparisons and the failures."""
    (first_name, first), *others = results.signatures.items()
    paragraphs = [
        _describe_pooled(first, metric)
        for metric in dict.fromkeys([first.primary_metric, "auc", "c_index", "hazard_ratio"])
        if metric in first.pooled.metrics
    ]
    if first.conclusion == "inverted":
        paragraphs.append(INVERSION_ADVICE)
    paragraphs += [_describe_comparator(name, other, first_name, first) for name, other in others]
    inverted = [name for name, cohort in first.cohorts.items() if cohort.conclusion == "inverted"]
    if inverted and first.conclusion != "inverted":
        paragraphs.append(f"The scores are inverted in {', '.join(inverted)}. {INVERSION_ADVICE}")
    failed = [name for name, cohort in results.cohorts.items() if cohort.error is not None]
    failures = [f"No signature could be validated on {', '.join(failed)}."] if failed else []
    for name, signature in results.signatures.items():
        if own := [title for title in signature.failures if title not in failed]:
            failures.append(f"'{name}' could not be validated on {', '.join(own)}.")
    return [*paragraphs, " ".join(failures)] if failures else paragraphs


def describe_cohorts(results: ValidationResults) -> list[str]:
    """Describe the first signature's primary estimate in each cohort, and who was not new."""
    signature, lines = next(iter(results.signatures.values())), []
    for name, cohort in signature.cohorts.items():
        metric = signature.primary_metric
        metric = metric if metric in cohort.metrics else next(iter(cohort.metrics))
        estimate = cohort.metrics[metric]
        excluded = f" Left out as not new: {format_count(cohort.n_not_new, 'sample')}."
        lines.append(
            f"{name}: {POOLED_TITLES[metric]} {format_estimate(estimate)} in "
            f"{format_count(estimate.n, 'patient')}.{excluded * bool(cohort.n_not_new)}"
        )
    return lines


def list_failures(results: ValidationResults) -> list[tuple[str, str, str]]:
    """List each failure as cohort, signatures and cause; equal causes are listed once."""
    names: dict[tuple[str, str], list[str]] = {}
    for cohort in results.cohorts:
        for name, signature in results.signatures.items():
            if cohort in signature.failures:
                names.setdefault((cohort, signature.failures[cohort]), []).append(name)
    return [(cohort, ", ".join(failed), cause) for (cohort, cause), failed in names.items()]


def format_heterogeneity(pooled: PooledEstimate) -> str:
    """Format I², or return "" for a single cohort."""
    return "" if pooled.i_squared is None else f"I² = {pooled.i_squared:.0%}"


def describe_methods(
    results: ValidationResults, assessments: Mapping[str, Mapping[str, Assessment]]
) -> str:
    """Write a Methods paragraph that states only what this validation did."""
    signatures = results.signatures.values()
    details = [a.results for by_cohort in assessments.values() for a in by_cohort.values()]
    metrics = {name for detail in details for name in detail.metrics}
    cohorts = [name for name, cohort in results.cohorts.items() if cohort.error is None]
    trained = [detail for detail in details if detail.task != "linear"]
    alignments = {detail.alignment for detail in trained}
    is_checked = all(detail.overlap_checked for detail in trained)
    applicable = {
        "cohort_alignment": "cohort" in alignments,
        "reference_alignment": "reference" in alignments,
        "trained": bool(trained),
        "linear": len(trained) < len(details),
        "missing": any(detail.missing for detail in details),
        "overlap_checked": bool(trained) and is_checked,
        "overlap_unchecked": not is_checked,
        "shared": len(cohorts) > 1,
        "multiclass": any(detail.task == "multiclass" for detail in details),
        "calibration": any(detail.calibration for detail in details),
        "pooling": len(cohorts) > 1,
        "differences": any(signature.differences for signature in signatures),
    } | dict.fromkeys(metrics, True)
    opening = (
        f"We applied {format_count(len(signatures), 'signature')} "
        f"({', '.join(results.signatures)}) to {format_count(len(cohorts), 'cohort')} "
        f"({', '.join(cohorts)}) without refitting, and "
        "analyzed the patients whose outcome was known."
    )
    sentences = [text for key, text in _METHODS_SENTENCES.items() if applicable.get(key)]
    closing = f"All tests were two-sided. We used sklearn_fuzzy {results.version}."
    return " ".join([opening, *sentences, closing])


def _describe_pooled(signature: SignatureResults, metric: str) -> str:
    pooled = signature.pooled.metrics[metric]
    estimates = [c.metrics[metric] for c in signature.cohorts.values() if metric in c.metrics]
    patients = format_count(sum(estimate.n for estimate in estimates), "patient")
    text = f"{POOLED_TITLES[metric]}: {format_estimate(pooled)}, p {format_p_value(pooled.p)}, in"
    if len(estimates) == 1:
        return f"{text} {patients} of one cohort."
    values = [estimate.estimate for estimate in estimates]
    return (
        f"{text} {patients} of {len(values)} cohorts, which range from {min(values):.2f} to "
        f"{max(values):.2f} ({format_heterogeneity(pooled)})."
    )


def _describe_comparator(
    name: str, other: SignatureResults, first_name: str, first: SignatureResults
) -> str:
    metric = first.primary_metric if first.primary_metric in other.differences else None
    if (metric := metric or other.primary_metric) is None:
        return f"'{name}' has no estimates."
    pooled = other.pooled.metrics[metric]
    text = (
        f"'{name}' has {POOLED_TITLES[metric]} {format_estimate(pooled)} in "
        f"{format_count(pooled.n_cohorts, 'cohort')}"
    )
    if missing_count := max(len(cohort.missing) for cohort in other.cohorts.values()):
        found_count = other.n_features - missing_count
        text += f", with as few as {found_count:,} of its {other.n_features:,} features"
    text += "."
    if other.conclusion == "inverted":
        return f"{text} Its scores are inverted: check their signs before comparing it."
    if (difference := other.differences.get(metric)) is None:
        return text
    pooled = difference.pooled
    finding = "The difference could be chance"
    if difference.p_adjusted <= SIGNIFICANCE_LEVEL:
        finding = f"'{first_name if pooled.estimate > 0 else name}' is better"
    adjusted = f"; Holm-adjusted p {format_p_value(difference.p_adjusted)}"
    return (
        f"{text} On the same patients, '{first_name}' minus '{name}' is "
        f"{format_estimate(pooled, '+.3f')}, p {format_p_value(pooled.p)}"
        f"{adjusted * (difference.p_adjusted != pooled.p)}. {finding}."
    )
