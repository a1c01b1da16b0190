"""The report of a study."""

from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd

from .. import plotting
from .._results.common import Estimate
from ..model_selection import grade_agreement
from . import sections
from .document import Block, BulletList, Figure, Heading, Report, Section, Table
from .sections import METRIC_TITLES
from .study_methods import REMARK_ITEMS, TRIPOD_ITEMS, write_methods_paragraph
from .study_signature import build_signature_section, get_score_options
from .study_text import (
    describe_added_value,
    describe_findings,
    describe_random_signatures,
    describe_rank_once,
    describe_scale,
    describe_verdict,
    format_horizon,
)
from .text import format_class

if TYPE_CHECKING:
    from .._discovery import Discovery
    from .._results.study import StudyResults

_CALIBRATED_MODELS = {"signature": "Signature", "clinical": "Clinical", "combined": "Combined"}


def build_study_report(study: "Discovery") -> Report:
    """Build every section. None of them holds a sample's name or a path."""
    results = study.results
    checklist = ("REMARK", REMARK_ITEMS) if results.survival else ("TRIPOD", TRIPOD_ITEMS)
    return Report(
        f"Signature study: {_describe_target(results)}",
        describe_verdict(results),
        describe_findings(results),
        [
            _build_patients_section(study),
            _build_performance_section(study),
            _build_cohorts_section(results),
            _build_regression_section(results),
            _build_calibration_section(results),
            _build_survival_section(study),
            _build_controls_section(results),
            build_signature_section(study),
            Section("Methods", [write_methods_paragraph(results, study.settings)]),
            Section(
                "Reporting checklist", [sections.build_checklist_table("checklist", *checklist)]
            ),
        ],
        is_positive=bool(results.signal),
        description=results.description,
    )


def _describe_target(results: "StudyResults") -> str:
    classes = results.classes
    if results.task == "survival":
        return f"time to {classes.target}"
    if results.task == "multiclass":
        return f"{classes.target}, {len(classes.names)} classes"
    return f"{classes.target}, {classes.positive} against {classes.negative}"


def _build_patients_section(study: "Discovery") -> Section:
    results = study.results
    last_row = f"Trained on and cross-validated ({results.n_patients:,} patients)"
    has_names = any(note.samples for note in study.notes)
    return Section(
        "Patients",
        [
            sections.build_flow_table("flow", results.n_input_samples, results.flow, last_row),
            BulletList([describe_scale(results), *(note.text for note in study.notes)]),
            "The notes in results.json name these samples." if has_names else None,
            sections.build_characteristics_table("characteristics", results.characteristics),
        ],
    )


def _build_performance_section(study: "Discovery") -> Section:
    results = study.results
    baselines = list(results.baselines.values())
    delta = "ΔAUC" if results.metric == "auc" else "ΔC-index"
    differences: dict[str, list[Any]] = {
        delta: [None, *(Estimate(b.difference, *b.difference_interval) for b in baselines)],
        "p": [None, *(baseline.p for baseline in baselines)],
        "Holm p": [None, *(baseline.p_adjusted for baseline in baselines)],
    }
    at_horizon = f" at {format_horizon(results)}" if results.task == "survival" else ""
    table = sections.build_performance_table(
        "performance",
        "Cross-validated estimates with 95% CIs."
        + f" Uno's C-index and the AUC are{at_horizon}." * bool(at_horizon)
        + f" {delta} is the signature minus the other model." * bool(baselines),
        {"Signature": results.held_out, **{baseline.title: baseline for baseline in baselines}},
        differences if baselines else None,
        {delta: "+.3f"},
    )
    evaluations = {results.baselines[name].title: e for name, e in study.baselines.items()}
    roc = Figure.draw_display(
        "roc",
        f"Cross-validated ROC curves{at_horizon}. The diagonal is chance.",
        plotting.RocCurvesDisplay.from_evaluations,
        {"Signature": study.evaluation, **evaluations},
    )
    introduction = (
        f"Each of the {results.n_samples:,} samples was scored by models that were built without "
        "it, the choice of features included."
        + " The other models had the same folds, and were tuned inside them."
        * bool(baselines)
    )
    return Section("Performance", [introduction, table, roc, *_build_call_blocks(study)])


def _build_call_blocks(study: "Discovery") -> list[Block]:
    results, predictions, outcome = study.results, study.predictions, study.cohort.outcome
    if results.task == "multiclass":
        matrix, names = results.held_out.confusion_matrix, results.classes.names
        caption = "Observed against predicted classes, averaged over the repeats."
        frame = pd.DataFrame(
            matrix, pd.Index(names, name="Observed"), [f"Called {n}" for n in names]
        )
        return [
            Figure.draw_display(
                "confusion", caption, plotting.ConfusionDisplay.from_matrix, matrix, names
            ),
            Table("confusion", caption, frame.reset_index(), dict.fromkeys(frame, ".1f")),
        ]
    scores = Figure.draw_display(
        "scores",
        "Scores, cross-validated for the training samples. A score is a degree of membership; the "
        "calibrated probability is in predictions.csv.",
        plotting.ScoreDisplay.from_predictions,
        predictions["score"].to_numpy(),
        outcome.display_labels,
        group_label=outcome.name,
        **get_score_options(study),
    )
    if results.task == "survival":
        return [scores]
    agreement = grade_agreement(
        outcome.display_labels,
        ("called " + predictions["call"]).to_numpy(),
        equivocal=predictions["equivocal"].to_numpy(),
    )
    frame = agreement.rename_axis(outcome.name).reset_index(allow_duplicates=True)
    return [scores, Table("calls", f"Calls against {outcome.name}.", frame)]


def _build_cohorts_section(results: "StudyResults") -> Section | None:
    if (cohorts := results.cohorts) is None:
        return None
    title = METRIC_TITLES[results.metric]
    kinds = {"Meta-signature": cohorts.meta, "Combined signature": cohorts.combined}
    table = pd.DataFrame(
        {"Left-out cohort": [*cohorts.n_samples, "Pooled"]}
        | {"Samples": [*cohorts.n_samples.values(), results.n_samples]}
        | {
            name: [*map(kind.cohorts.get, cohorts.n_samples), kind.pooled]
            for name, kind in kinds.items()
            if kind is not None
        }
    )
    rows: list[Any] = [*cohorts.meta.cohorts.values(), cohorts.meta.pooled]
    forest = pd.DataFrame(
        [(row.estimate, row.ci_low, row.ci_high, row is rows[-1]) for row in rows],
        [*cohorts.meta.cohorts, "Pooled"],
        ["estimate", "ci_low", "ci_high", "pooled"],
    )
    panels = cohorts.signatures.items()
    return Section(
        "Cohorts",
        [
            "The meta-signature, which is the signature of this report, is selected on the pooled "
            "cohorts. The combined signature is the union of each cohort's own. A left-out cohort "
            "takes no part in the selection or the training.",
            Table("cohorts", f"{title} in each left-out cohort, with 95% CIs.", table),
            Figure.draw_display(
                "cohorts",
                f"{title} of the meta-signature in each left-out cohort.",
                plotting.ForestDisplay.from_table,
                forest,
                label=title,
                scale="concordance",
            ),
            Table(
                "cohort-signatures",
                "Each cohort's own signature.",
                pd.DataFrame(
                    [(n, ", ".join(f)) for n, f in panels], columns=["Cohort", "Features"]
                ),
            )
            if panels
            else None,
        ],
    )


def _build_regression_section(results: "StudyResults") -> Section:
    blocks: list[Block] = []
    if results.regression is not None:
        blocks += [
            "The score is each sample's cross-validated one. Its variance is inflated, because "
            "cross-validated scores are not independent.",
            *sections.build_regression_blocks("score", results.regression),
        ]
    if (added := results.added_value) is not None:
        models = {"Clinical and signature": added.combined, "Clinical": added.clinical}
        caption = "Cross-validated estimates of the two models, with 95% CIs."
        table = sections.build_performance_table("added-value", caption, models)
        blocks += [Heading("Added value"), describe_added_value(results), table]
    return Section("Regression models", blocks)


def _build_calibration_section(results: "StudyResults") -> Section:
    label = "probability"
    if results.task == "survival":
        label = f"risk by {format_horizon(results)}"
    models = {_CALIBRATED_MODELS[name]: value for name, value in results.calibration.items()}
    introduction = (
        "Each fold's probabilities were calibrated on its own training samples, and are compared "
        "with the outcomes of its test samples. They hold for this cohort's case mix."
    )
    blocks = sections.build_calibration_blocks("cross-validated", models, label)
    return Section("Calibration and net benefit", [introduction, *blocks])


def _build_survival_section(study: "Discovery") -> Section | None:
    results, follow_up = study.results, study.cohort.outcome.follow_up
    if follow_up is None:
        return None
    calls, unit = study.predictions["call"].to_numpy(), study.settings.time_unit
    if not results.survival:
        return Section("Survival", [sections.draw_kaplan_meier("calls", follow_up, calls, unit)])
    titles = "Low risk", "High risk"
    if results.task == "binary":
        low, high = (format_class(results.classes.target, name) for name in results.classes.names)
        titles = f"Called {low}", f"Called {high}"
    introductions = {
        "held_out": (
            "Training patients, by cross-validated call",
            "Cross-validated calls are not independent, so the log-rank p-values come from the "
            "permutations, and the CIs are widened to match."
            + " Patients censored early are not among them, so the curves overstate the event rate."
            * (study.settings.event_within is not None),
        ),
        "intermediate": (
            "Patients of neither class, by the final model's call",
            "These patients were never trained on, so the ordinary tests apply.",
        ),
    }
    blocks: list[Block] = []
    for key, comparison in results.survival.items():
        rows, (heading, text) = study.survival_rows[key], introductions[key]
        is_high_risk = calls[rows] == study.call_names[-1]
        name = key.replace("held_out", "cross-validated")
        blocks += [Heading(heading), text]
        blocks += sections.build_survival_blocks(
            name, comparison, follow_up[rows], is_high_risk, titles, unit
        )
    return Section("Survival", blocks)


def _build_controls_section(results: "StudyResults") -> Section:
    title = METRIC_TITLES[results.metric]
    tests = {
        "The whole procedure on permuted outcomes": results.permutation,
        "Random features, as many as the signature has": results.random_signatures,
    }
    rows = [
        {
            "Control": name,
            "Runs": test.n_permutations or test.n_signatures,
            "Signature": msgspec.structs.asdict(test)[results.metric],
            "Mean of the controls": test.null_mean,
            "Best control": test.null_max,
            "p": test.p,
        }
        for name, test in tests.items()
        if test is not None
    ]
    caption = f"{title} of the signature and its controls. With N runs, p is at least 1 / (N + 1)."
    return Section(
        "Controls",
        [
            Table("controls", caption, pd.DataFrame(rows)) if rows else None,
            describe_random_signatures(results),
            describe_rank_once(results),
        ],
    )
