"""Other models on the same folds: baselines, other methods, clinical models and panel sizes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from .. import model_selection
from .._assessment.performance import summarize_evaluation
from .._methods import METHODS
from .._methods.procedure import build_procedure, build_shared_preprocessing
from .._results.study import AddedValue, Comparison, PanelSize
from ..model_selection import Calibration, Evaluation, NullComparison
from .context import StudyContext
from .controls import ADDED_VALUE


class Comparator(NamedTuple):
    """Evaluation of another model, with its title in reports."""

    title: str
    evaluation: Evaluation


def evaluate_comparators(
    context: StudyContext, clinical: Evaluation | None
) -> dict[str, Comparator]:
    """Evaluate the methods of ``compare``, and then the baselines."""
    settings, problem, cohort = context.settings, context.problem_summary, context.cohort
    comparators = {}
    for name in settings.compare:
        procedure = build_procedure(METHODS[name], settings, problem)
        comparators[name] = Comparator(METHODS[name].title, context.evaluate_procedure(procedure))
    if not settings.baselines:
        return comparators
    baselines = model_selection.evaluate_baselines(
        context.X,
        cohort.target,
        context.outer_splits,
        preprocessor=build_shared_preprocessing(problem),
        clinical=context.covariates,
        groups=cohort.design,
        **context.run_options,
    )
    if clinical is not None:
        baselines["clinical"] = clinical  # One report shows one clinical model.
    titles = model_selection.BASELINE_TITLES
    return comparators | {name: Comparator(titles[name], e) for name, e in baselines.items()}


def summarize_comparators(
    evaluation: Evaluation, comparators: Mapping[str, Comparator]
) -> dict[str, Comparison]:
    """Summarize each comparator with its paired difference from the signature."""
    differences = [evaluation.compare(other) for _, other in comparators.values()]
    adjusted = model_selection.adjust_p_values([difference.p or 0 for difference in differences])
    comparisons = {}
    for name, difference, p_adjusted in zip(comparators, differences, adjusted, strict=True):
        title, other = comparators[name]
        fields: dict[str, Any] = msgspec.structs.asdict(summarize_evaluation(other))
        fields |= {f"{evaluation.target.primary_metric}_difference": difference.estimate}
        fields["p"] = difference.p
        comparisons[name] = Comparison(
            **fields,
            title=title,
            difference=difference.estimate,
            difference_interval=(difference.ci_low, difference.ci_high),
            p_adjusted=float(p_adjusted),
        )
    return comparisons


def summarize_added_value(
    context: StudyContext,
    models: Mapping[str, Evaluation],
    calibration: Mapping[str, Calibration],
    test: NullComparison | None,
) -> AddedValue | None:
    """Summarize the ``combined`` model against the ``clinical`` one."""
    if context.covariates is None:
        return None
    clinical, combined = models["clinical"], models["combined"]
    difference, p = combined.compare(clinical), None
    if test is not None:
        # Permutations show only that the genes carry information. Added value also needs the
        # paired CI above 0, so the more cautious of the two decides.
        permuted = test.infer(ADDED_VALUE)
        p = max(permuted.p or 0, difference.p or 0)
        difference = permuted if difference.ci_low > 0 else difference
    return AddedValue(
        metric=clinical.target.primary_metric,
        covariates=list(map(str, context.covariates.columns)),
        difference=difference.estimate,
        difference_interval=(difference.ci_low, difference.ci_high),
        p=p,
        clinical=summarize_evaluation(clinical, calibration=calibration["clinical"]),
        combined=summarize_evaluation(combined, calibration=calibration["combined"]),
    )


def evaluate_size_curve(context: StudyContext) -> list[PanelSize]:
    """Cross-validate the procedure at each panel size, unless the panel was given."""
    if context.settings.genes is not None:
        return []
    target = context.cohort.target
    evaluations = model_selection.evaluate_panel_sizes(
        context.unfitted_procedure,
        context.X,
        target,
        context.outer_splits,
        groups=context.cohort.design,
        n_jobs=context.settings.n_jobs,
    )
    curve = []
    for size, evaluation in evaluations.items():
        low, high = evaluation.intervals[target.primary_metric]
        estimate = evaluation.metrics[target.primary_metric]
        curve.append(PanelSize(size=size, estimate=estimate, ci_low=low, ci_high=high))
    return curve
