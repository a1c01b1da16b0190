"""Pages of ``predict``: the validation report and the explanation of scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .. import plotting
from .._names import Note
from .._prediction.assessment import Assessment
from .._results.prediction import PredictionResults
from ..model_selection import grade_agreement
from ..signature import Signature
from . import sections
from .document import Block, BulletList, Figure, Heading, Report, Section, Table
from .prediction_text import describe_explained_sample, describe_findings, describe_verdict
from .text import format_class, format_count, format_time

GROUP_TITLES = {"all": "all patients", "intermediate": "the patients of neither class"}


def build_prediction_report(assessment: Assessment, signature: Signature) -> Report:
    """Build the report on one signature in one cohort."""
    results = assessment.results
    survival_blocks: list[Block] = []
    for group in results.survival:
        survival_blocks.append(Heading(f"Survival of {GROUP_TITLES[group]}"))
        survival_blocks += build_survival_blocks(group, assessment, group)
    patient_blocks: list[Block] = [
        sections.build_flow_table("flow", results.n_samples, results.flow, "In the estimates"),
        sections.build_characteristics_table("characteristics", results.characteristics),
    ]
    return Report(
        title=f"Signature validation: {describe_outcome(results)}",
        verdict=describe_verdict(results),
        findings=describe_findings(results),
        sections=[
            Section("Patients", patient_blocks),
            Section("Discrimination", _build_discrimination_blocks(assessment, signature)),
            Section("Calibration", build_calibration_blocks("signature", results)),
            Section("Survival", survival_blocks),
            Section("Adjustment for covariates", build_regression_blocks("signature", results)),
            Section("Signature", [_describe_signature(results)]),
            Section("Notes", [BulletList(results.notes) if results.notes else None]),
        ],
        is_positive=results.conclusion == "confirmed",
    )


def build_explanation_report(
    calls: pd.DataFrame, explanations: Mapping[str, pd.DataFrame], notes: Sequence[Note]
) -> Report:
    """Build the page with each feature's contribution to the scores of some samples."""
    parts = []
    for sample, table in explanations.items():
        figure = Figure.draw_display(
            "contributions",
            "Features that contribute most to this score.",
            plotting.ContributionDisplay.from_contributions,
            table["contribution"],
            label=table.attrs["class"],
        )
        caption = "Each value is on the training scale, beside the training mean of each class."
        frame = table.reset_index()
        values = Table("contributions", caption, frame, dict.fromkeys(frame.columns, ".3f"))
        description = describe_explained_sample(calls, sample, table)
        parts.append(Section(f"Sample {sample}", [description, figure, values]))
    parts.append(Section("Notes", [BulletList([note.text for note in notes]) if notes else None]))
    description = (
        "Contributions are to the log-odds of the score. They describe the model, not causes in "
        "the patient."
    )
    return Report("Contributions to each score", None, [], parts, description=description)


def describe_outcome(results: PredictionResults) -> str:
    """Name the outcome, as in "grade 3 against grade 1"."""
    classes = results.classes
    if classes.positive is None or classes.negative is None:
        return classes.target if results.task == "multiclass" else f"survival ({classes.target})"
    labels = classes.positive, classes.negative
    return " against ".join(format_class(classes.target, label) for label in labels)


def draw_roc_curves(name: str, assessments: Mapping[str, Assessment]) -> Figure | None:
    """Draw the ROC curves of signatures in one cohort, for the outcome of the first."""
    first = next(iter(assessments.values())).results
    kind = "classes" if first.primary_metric == "auc" else "survival"
    if (metric := "auc" if kind == "classes" else "horizon_auc") not in first.metrics:
        return None
    target = next(iter(assessments.values())).data[kind].target
    labeled = next(iter(assessments.values())).data[kind].samples
    scores = {
        title: other.data[kind].samples.scores
        for title, other in assessments.items()
        if metric in other.results.metrics
        and other.data[kind].samples.calls.index.equals(labeled.calls.index)
    }
    caption = "ROC curves. The diagonal is chance."
    if kind == "survival" and first.horizon is not None:
        caption = f"Time-dependent ROC curves at {format_time(first.horizon, first.time_unit)}."
    elif labeled.scores.ndim > 1:
        caption = "ROC curves of each class against the rest, or their mean for several signatures."
    return Figure.draw_display(
        f"{name}-roc", caption, plotting.RocCurvesDisplay.from_predictions, target, scores
    )


def draw_confusion_matrix(name: str, results: PredictionResults) -> Figure | None:
    """Draw the confusion matrix of a multiclass signature."""
    if results.task != "multiclass" or results.validation is None:
        return None
    return Figure.draw_display(
        f"{name}-confusion",
        "Observed against predicted classes, shaded by the share of the observed class.",
        plotting.ConfusionDisplay.from_matrix,
        results.validation.confusion_matrix,
        list(results.classes.counts),
    )


def build_calibration_blocks(name: str, results: PredictionResults) -> list[Block]:
    """Build the calibration table, calibration curve and decision curve, if there are any."""
    if results.calibration is None:
        return []
    label = "probability"
    if results.task == "survival" and results.horizon is not None:
        label = f"risk by {format_time(results.horizon, results.time_unit)}"
    return sections.build_calibration_blocks(name, {"Signature": results.calibration}, label)


def build_regression_blocks(name: str, results: PredictionResults) -> list[Block]:
    """Build the univariable and multivariable models of each outcome, given covariates."""
    return [
        block
        for kind, tables in results.regression.items()
        if len(tables.multivariable) > 1
        for block in sections.build_regression_blocks(f"{name}-{kind}", tables)
    ]


def build_survival_blocks(name: str, assessment: Assessment, group: str) -> list[Block]:
    """Build the hazard ratios and the Kaplan-Meier curves of one group of patients."""
    results, samples = (
        assessment.results,
        assessment.samples.take(assessment.survival_groups[group]),
    )
    assert samples.outcome.follow_up is not None
    low, high = _title_calls(results, samples.call_names)
    return sections.build_survival_blocks(
        name,
        results.survival[group],
        samples.outcome.follow_up,
        samples.codes == 1,
        (low, high),
        results.time_unit,
    )


def _title_calls(results: PredictionResults, names: Sequence[str]) -> tuple[str, ...]:
    """Title each call, as in "Predicted grade 3" or "High risk"."""
    if results.task != "binary":
        return tuple(name.capitalize() for name in names)
    noun = results.classes.target if results.classes.positive in names else "class"
    return tuple(f"Predicted {format_class(noun, name)}" for name in names)


def _build_discrimination_blocks(assessment: Assessment, signature: Signature) -> list[Block]:
    results, samples = assessment.results, assessment.samples
    if results.validation is None:
        return []
    caption = "Estimates in new patients, with 95% CIs."
    if (share := results.validation.equivocal_share) is not None:
        caption += f" They include the equivocal calls, which are {share:.0%} of all."
    blocks: list[Block] = [
        "The signature and its cut-offs were fixed before this cohort was scored.",
        sections.build_performance_table("performance", caption, {"Signature": results.validation}),
        draw_roc_curves("signature", {"Signature": assessment}),
        draw_confusion_matrix("signature", results),
    ]
    if results.task != "binary":
        return blocks
    labels, calls = samples.outcome.display_labels, np.array(samples.call_names)[samples.codes]
    scores = Figure.draw_display(
        "scores",
        "Scores by observed class. A score is a degree of membership, not a probability.",
        plotting.ScoreDisplay.from_predictions,
        samples.scores,
        labels,
        zone=(signature.rule.low, signature.rule.high),
        threshold=signature.rule.threshold,
        group_label=results.classes.target,
        call_labels=_title_calls(results, samples.call_names),
    )
    equivocal = samples.calls["equivocal"].to_numpy()
    counts = grade_agreement(labels, np.char.add("predicted ", calls), equivocal=equivocal)
    frame = counts.rename_axis(f"Observed {results.classes.target}").reset_index()
    return [*blocks, scores, Table("agreement", "Calls by observed class.", frame)]


def _describe_signature(results: PredictionResults) -> str:
    count = format_count(len(results.signature), "feature")
    missing = f" The cohort lacks {', '.join(results.missing)}." if results.missing else ""
    return f"The signature has {count}: {', '.join(results.signature)}.{missing}"
