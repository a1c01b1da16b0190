"""The Methods paragraph of a study, and the items of the reporting guidelines."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._methods import METHODS
from .study_text import format_horizon
from .text import format_count, format_range

if TYPE_CHECKING:
    from .._results.study import StudyResults
    from .._settings.study import StudySettings

_SCALE_STEPS = {
    "counts": "Within each training fold, genes with under ten expected reads in a shallow sample "
    "were removed, and counts were normalized by the median of ratios and log2-transformed.",
    "linear": "Values were log2-transformed.",
    "ct": "Ct values were negated, so that higher values mean higher expression.",
}
_COLLAPSE_RULES = {
    "mean": "their mean",
    "variance": "keeping the most variable",
    "membas": "keeping the best by MEMBAS rank",
}
_SAMPLERS = {"over": "random over-sampling", "under": "random under-sampling", "smote": "SMOTE"}

AUTHORS = "To be written by the authors"
# Item numbers follow REMARK (McShane et al. 2005) and TRIPOD (Collins et al. 2015).
REMARK_ITEMS = (
    ("1", "Marker, objectives and hypotheses", AUTHORS),
    ("2, 3", "Source and eligibility of the patients; treatments", AUTHORS),
    ("4, 5", "Specimens and assay", AUTHORS),
    ("6", "Case selection and follow-up", "Patients; the dates are for the authors"),
    ("7", "Clinical endpoints", "Methods; their clinical definition is for the authors"),
    ("8", "Candidate variables", "Methods"),
    ("9", "Rationale for the sample size", AUTHORS),
    ("10", "Statistical methods, variable selection and missing data", "Methods"),
    ("11", "Handling of marker values and cut points", "Methods"),
    ("12", "Flow of patients, with the numbers of events", "Patients; Survival"),
    ("13", "Demographic and prognostic variables, with missing values", "Patients"),
    ("14", "Relation of the marker to standard prognostic variables", "Patients, by call"),
    ("15", "Univariable analyses and Kaplan-Meier curves", "Regression models; Survival"),
    ("16, 17", "Multivariable estimates with CIs", "Regression models (needs --covariate)"),
    ("18", "Checks of assumptions and internal validation", "Performance; Survival; Controls"),
    ("19, 20", "Interpretation, limitations and implications", AUTHORS),
)
TRIPOD_ITEMS = (
    ("1-3", "Title, abstract, background and objectives", AUTHORS),
    ("4, 5", "Source of the data, setting and eligibility", AUTHORS),
    ("6", "Outcome and its assessment", "Methods; blinding is for the authors"),
    ("7", "Predictors and their assessment", "Methods; Signature"),
    ("8", "Rationale for the sample size", AUTHORS),
    ("9", "Missing data", "Patients; Methods"),
    ("10", "Model building, internal validation and performance measures", "Methods"),
    ("11", "Risk groups", "Methods"),
    ("13", "Flow and characteristics of the participants", "Patients"),
    (
        "14",
        "Numbers of participants and events; unadjusted associations",
        "Patients; Regression models",
    ),
    ("15", "The full model, and how to use it", "Signature; signature.json"),
    ("16", "Performance with CIs", "Performance; Calibration and net benefit"),
    ("18-20", "Limitations, interpretation and implications", AUTHORS),
    ("21, 22", "Supplementary information and funding", f"results.json; {AUTHORS.lower()}"),
)


def write_methods_paragraph(results: "StudyResults", settings: "StudySettings") -> str:
    """Describe the analysis as it was run, for the Methods section of a paper."""
    parts = _describe_data, _describe_model, _describe_calls, _describe_validation, _describe_tests
    return " ".join(sentence for describe in parts for sentence in describe(results, settings))


def _describe_data(results: "StudyResults", settings: "StudySettings") -> Iterator[str]:
    classes = results.classes
    counts = ", ".join(
        f"{n:,} '{name}'" for name, n in zip(classes.names, classes.counts, strict=True)
    )
    outcome = f"{classes.target} ({counts})"
    if results.task == "survival":
        outcome = f"the time to {classes.target} ({format_count(classes.counts[1], 'event')})"
    yield (
        f"We developed a signature to predict {outcome} in {results.n_samples:,} samples of "
        f"{results.n_patients:,} patients, from {results.n_features:,} candidate features."
    )
    if results.scale.scale in _SCALE_STEPS:
        yield _SCALE_STEPS[results.scale.scale]
    if results.cohorts is not None:
        yield "Each gene was standardized within each cohort, without using the outcome."
    elif results.strata is not None:
        yield f"In each training fold, features were centered within each {results.strata}."
    if "filter" in results.model.steps:
        yield "Features that most samples do not express were removed."
    if "normalize" in results.model.steps:
        yield f"Values were {'log-transformed and ' * settings.log}scaled to the range -1 to 1."
    if "collapse" in results.model.steps:
        yield f"Probes were collapsed to genes by {_COLLAPSE_RULES[settings.collapse]}."


def _describe_model(results: "StudyResults", settings: "StudySettings") -> Iterator[str]:
    method = METHODS[settings.method]
    if settings.genes is not None:
        yield "The features were specified in advance."
    else:
        yield method.describe_selection(settings)
        yield (
            "The panel size was chosen by an inner cross-validation that repeated the selection in "
            "each fold."
            if settings.size is None
            else f"The panel size was fixed at {settings.size} in advance."
        )
    yield method.describe_predictor(settings)
    if results.task == "survival":
        yield (
            "Censored follow-up entered as each patient's membership in poor prognosis, derived "
            "from the Kaplan-Meier curve of the training patients."
        )
    if settings.sampler is not None:
        yield f"Classes were balanced within each training fold by {_SAMPLERS[settings.sampler]}."


def _describe_calls(results: "StudyResults", settings: "StudySettings") -> Iterator[str]:
    model = results.model
    if settings.sensitivity is not None:
        yield f"The threshold was learnt for a sensitivity of {settings.sensitivity:.0%}."
    if settings.error_rate is not None:
        yield (
            "The equivocal zone was learnt by class-conditional conformal prediction, for an "
            f"approximate error rate of {settings.error_rate:.0%} in each class."
        )
    if results.task == "survival":
        yield (
            f"Risk groups were cut at the median training score ({model.threshold:.3g} in the "
            "final model). A Cox model of the inner cross-validated scores gave the risk of an "
            f"event by {format_horizon(results)}."
        )
        return
    if model.zone is not None:
        yield (
            f"The final model calls a score of {model.threshold:.3g} or more "
            f"'{results.classes.positive}', and one from {format_range(model.zone, '.3g')} "
            "equivocal."
        )
    yield "Logistic regression on the inner cross-validated scores gave the probabilities."


def _describe_validation(results: "StudyResults", settings: "StudySettings") -> Iterator[str]:
    held_out = results.held_out
    scheme = f"{held_out.n_repeats} × {held_out.n_folds}-fold stratified cross-validation"
    if results.cohorts is not None:
        scheme = f"leaving each of {held_out.n_folds} cohorts out in turn"
    grouping = ", with each patient's samples in one fold" * results.repeated_samples
    yield f"Performance was estimated by {scheme} around this whole procedure{grouping}."
    if results.strata is not None:
        yield f"Rank metrics compared samples within each {results.strata}."
    if results.cohorts is not None:
        yield "Estimates were pooled on the logit scale with DerSimonian-Laird random effects."
    if results.baselines:
        yield (
            f"We compared it with {format_count(len(results.baselines), 'other model')} on the "
            "same folds, and adjusted the p-values by Holm's method."
        )
    if results.added_value is not None:
        yield (
            f"Added value over {', '.join(results.added_value.covariates)} was assessed on the "
            "outer folds, by adding the inner cross-validated score to the clinical model; missing "
            "covariates were imputed by their training mean. Its p-value is the larger of those of "
            "the paired test and the permutation test."
        )


def _describe_tests(results: "StudyResults", settings: "StudySettings") -> Iterator[str]:
    if results.permutation is not None:
        within = f" within each {results.strata}" if results.strata else ""
        yield (
            f"One-sided p-values came from rerunning the procedure on "
            f"{results.permutation.n_permutations} permutations of the outcome{within}."
        )
    if results.survival:
        yield (
            "Survival was compared by Kaplan-Meier curves, log-rank tests and Cox models, with "
            "variances inflated for the dependence between cross-validated predictions."
        )
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    yield f"The analysis used {versions}, and the seed {results.seed}."
