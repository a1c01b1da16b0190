"""Report of ``validate``. Files are named by the number of a cohort, never by its name."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .. import plotting
from .._prediction.assessment import Assessment
from .._prediction.validation import ValidationRun
from .._results.prediction import MetricEstimate
from .._results.validation import ValidationResults
from ..model_selection import PooledEstimate
from . import prediction, sections
from . import validation_text as text
from .document import Block, BulletList, Figure, Heading, Report, Section, Table

ForestGroups = Mapping[str, tuple[Mapping[str, MetricEstimate], PooledEstimate]]

_FOREST_CAPTIONS = {
    "auc": "AUC in each cohort, and pooled with random effects (diamonds). 0.5 is chance.",
    "c_index": "Harrell's C-index in each cohort, and pooled (diamonds). 0.5 is chance.",
    "hazard_ratio": "Hazard ratio of the positive or high-risk calls against the others.",
    "hazard_ratio_per_sd": "Hazard ratio per SD of the score, which depends on no cut-off.",
}


def build_validation_report(run: ValidationRun) -> Report:
    """Build the report, from the pooled answer down to each cohort."""
    results = run.results
    by_cohort = {
        cohort: {name: own[cohort] for name, own in run.assessments.items() if cohort in own}
        for cohort in results.cohorts
    }
    cohort_sections = [
        Section(f"Cohort {name}", _build_cohort_blocks(f"cohort-{number}", assessments))
        for number, (name, assessments) in enumerate(by_cohort.items(), start=1)
        if assessments
    ]
    leading = {name: next(iter(own.values())) for name, own in by_cohort.items() if own}
    outcomes = [prediction.describe_outcome(own.results) for own in leading.values()]
    has_survival = any("c_index" in s.pooled.metrics for s in results.signatures.values())
    checklists = {"TRIPOD": text.TRIPOD_ITEMS} | (
        {"REMARK": text.REMARK_ITEMS} if has_survival else {}
    )
    return Report(
        title="Signature validation across cohorts",
        verdict=text.describe_validation_verdict(results),
        findings=text.describe_validation_findings(results),
        sections=[
            Section("Pooled estimates", _build_pooled_blocks(results)),
            Section("Comparison of signatures", _build_comparison_blocks(results)),
            Section("Patients", [*_build_patient_blocks(leading), _tabulate_failures(run)]),
            *cohort_sections,
            Section("Signatures", [_tabulate_signatures(results)]),
            Section("Methods", [text.describe_methods(results, run.assessments)]),
            Section(
                "Reporting guidelines",
                [sections.build_checklist_table(g.lower(), g, i) for g, i in checklists.items()],
            ),
        ],
        is_positive=next(iter(results.signatures.values())).conclusion == "confirmed",
        description=f"Outcome: {'; '.join(dict.fromkeys(outcomes))}.",
    )


def _build_pooled_blocks(results: ValidationResults) -> list[Block]:
    rows, figures = [], []
    for metric, title in text.POOLED_TITLES.items():
        groups = {
            name: (
                {
                    cohort: c.metrics[metric]
                    for cohort, c in own.cohorts.items()
                    if metric in c.metrics
                },
                own.pooled.metrics[metric],
            )
            for name, own in results.signatures.items()
            if metric in own.pooled.metrics
        }
        rows += [{"Metric": title, **row} for row in _list_pooled_rows(groups)]
        if groups and metric in _FOREST_CAPTIONS:
            scale = "ratio" if metric.startswith("hazard") else "concordance"
            figures.append(_draw_forest(metric, _FOREST_CAPTIONS[metric], groups, title, scale))
    caption = (
        "Random-effects estimates with 95% CIs. I² is the share of the variation that is due to "
        "real differences between the cohorts."
    )
    table = Table("pooled", caption, pd.DataFrame(rows), {"I²": ".0%"})
    return [*figures[:1], table, *figures[1:], _tabulate_cohorts(results)]


def _list_pooled_rows(groups: ForestGroups) -> list[dict[str, Any]]:
    return [
        {
            "Signature": name,
            "Cohorts": pooled.n_cohorts,
            "Patients": sum(estimate.n for estimate in cohorts.values()),
            "Estimate": pooled,
            "I²": pooled.i_squared,
            "p": pooled.p,
        }
        for name, (cohorts, pooled) in groups.items()
    ]


def _tabulate_cohorts(results: ValidationResults) -> Table:
    titles = {"auc": "AUC", **sections.METRIC_TITLES, **text.POOLED_TITLES}
    shown = (
        "auc",
        "balanced_accuracy",
        "sensitivity",
        "specificity",
        "c_index",
        "horizon_auc",
        "hazard_ratio",
    )
    rows = [
        {"Cohort": cohort, "Signature": name, "Patients": metrics.n}
        | {titles[metric]: metrics.metrics.get(metric) for metric in shown}
        for cohort in results.cohorts
        for name, signature in results.signatures.items()
        if (metrics := signature.cohorts.get(cohort)) is not None
    ]
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    return Table("cohorts", "Estimates in each cohort, with 95% CIs.", frame)


def _draw_forest(name: str, caption: str, groups: ForestGroups, label: str, scale: str) -> Figure:
    rows: list[dict[str, Any]] = []
    for title, (cohorts, pooled) in groups.items():
        rows.append({"row": title, "heading": True})
        rows += [_make_forest_row(cohort, value, value.n) for cohort, value in cohorts.items()]
        if len(cohorts) > 1:
            pooled_title = f"Pooled ({text.format_heterogeneity(pooled)})"
            count = sum(value.n for value in cohorts.values())
            rows.append(_make_forest_row(pooled_title, pooled, count) | {"pooled": True})
    return Figure.draw_display(
        f"forest-{name.replace('_', '-')}",
        caption,
        plotting.ForestDisplay.from_table,
        pd.DataFrame(rows).set_index("row"),
        label=label,
        scale=scale,
    )


def _make_forest_row(title: str, value: MetricEstimate | PooledEstimate, n: int) -> dict[str, Any]:
    return {"row": title, "n": n} | {
        name: getattr(value, name) for name in ("estimate", "ci_low", "ci_high")
    }


def _build_comparison_blocks(results: ValidationResults) -> list[Block]:
    first = next(iter(results.signatures))
    rows, figures = [], []
    for metric, title in (("auc", "ΔAUC"), ("c_index", "ΔC-index")):
        differences = {
            name: signature.differences[metric]
            for name, signature in results.signatures.items()
            if metric in signature.differences
        }
        groups = {name: (own.cohorts, own.pooled) for name, own in differences.items()}
        for row, own in zip(_list_pooled_rows(groups), differences.values(), strict=True):
            rows.append({"Metric": title, **row, "Holm-adjusted p": own.p_adjusted})
        if groups:
            caption = f"{title} on the same patients. Above 0, '{first}' is better."
            figures.append(
                _draw_forest(f"difference-{metric}", caption, groups, title, "difference")
            )
    caption = f"Pooled paired differences with 95% CIs: '{first}' minus each other signature."
    formats = {"Estimate": "+.3f", "I²": ".0%"}
    table = Table("differences", caption, pd.DataFrame(rows), formats) if rows else None
    return [table, *figures, _tabulate_consensus(results)]


def _tabulate_consensus(results: ValidationResults) -> Table | None:
    rows = [
        (name, votes.n, votes.n_unanimous, votes.n_tied, votes.accuracy, votes.unanimous_accuracy)
        for name, cohort in results.cohorts.items()
        if (votes := cohort.consensus) is not None
    ]
    columns = ["Cohort", "Patients", "Unanimous", "Tied", "Accuracy", "Accuracy if unanimous"]
    caption = (
        "Consensus calls: the majority of the signatures, with no call for a tie. A table of "
        "weights votes by the cohort's median. The call of each patient is in consensus.csv."
    )
    frame = pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")
    return Table("consensus", caption, frame) if rows else None


def _build_patient_blocks(assessments: Mapping[str, Assessment]) -> list[Block]:
    """Tabulate the flow and the characteristics, with one column for each cohort."""
    flows, characteristics = {}, {}
    for name, assessment in assessments.items():
        results = assessment.results
        flows[name] = {f"Left out: {step.reason}": step.sample_count for step in results.flow}
        characteristics[name] = {row.name: row.summaries["All"] for row in results.characteristics}
    steps = list(dict.fromkeys(step for flow in flows.values() for step in flow))
    rows = [
        ["In the expression table", *(a.results.n_samples for a in assessments.values())],
        *([step, *(flow.get(step, 0) for flow in flows.values())] for step in steps),
        ["In the estimates", *(a.results.n_validated for a in assessments.values())],
    ]
    # Sorting keeps the levels of a variable together when some cohorts lack a level.
    names = {name for summaries in characteristics.values() for name in summaries}
    summaries = [
        [name, *(own.get(name, "") for own in characteristics.values())]
        for name in sorted(names, key=lambda name: (name != "Patients", name.casefold()))
    ]
    return [
        Table("flow", "Flow of samples.", pd.DataFrame(rows, columns=["Step", *assessments])),
        Table(
            "characteristics",
            "Characteristics of the patients in the estimates.",
            pd.DataFrame(summaries, columns=["Characteristic", *assessments]),
        ),
    ]


def _tabulate_failures(run: ValidationRun) -> Table | None:
    rows = [
        (*names, run.shareable_errors[cause]) for *names, cause in text.list_failures(run.results)
    ]
    caption = (
        "Failures. Sample names and paths are left out here; results.json has the full causes."
    )
    frame = pd.DataFrame(rows, columns=["Cohort", "Signatures", "Cause"])
    return Table("failures", caption, frame) if rows else None


def _build_cohort_blocks(name: str, assessments: Mapping[str, Assessment]) -> list[Block]:
    """Build the ROC curves of every signature, and the details of the first."""
    title, assessment = next(iter(assessments.items()))
    results = assessment.results
    blocks: list[Block] = [
        f"The outcome is {prediction.describe_outcome(results)}."
        + f" Apart from the ROC curves, this section is about '{title}'." * (len(assessments) > 1),
        prediction.draw_roc_curves(name, assessments),
        prediction.draw_confusion_matrix(name, results),
    ]
    if calibration := prediction.build_calibration_blocks(name, results):
        blocks += [Heading("Calibration"), *calibration]
    for group in results.survival:
        blocks.append(Heading(f"Survival of {prediction.GROUP_TITLES[group]}"))
        blocks += prediction.build_survival_blocks(f"{name}-{group}", assessment, group)
    if regression := prediction.build_regression_blocks(name, results):
        blocks += [Heading("Adjustment for covariates"), *regression]
    notes = {note: note for note in results.notes}
    for other, own in assessments.items():
        notes = {note: f"For '{other}': {note}" for note in own.results.notes} | notes
    ordered = dict.fromkeys(note for own in assessments.values() for note in own.results.notes)
    return (
        [*blocks, Heading("Notes"), BulletList([notes[note] for note in ordered])]
        if notes
        else blocks
    )


def _tabulate_signatures(results: ValidationResults) -> Table:
    rows = []
    for name, signature in results.signatures.items():
        kind = f"Trained model ({signature.task})"
        if signature.weight_column is not None:
            kind = f"Weighted sum (column '{signature.weight_column}')"
        found = [
            signature.n_features - len(signature.cohorts[cohort].missing)
            if cohort in signature.cohorts
            else None
            for cohort in results.cohorts
        ]
        rows.append([name, kind, signature.n_features, *found])
    columns = ["Signature", "Kind", "Features", *(f"Found in {name}" for name in results.cohorts)]
    frame = pd.DataFrame(rows, columns=columns, dtype=object).dropna(axis=1, how="all")
    return Table("signatures", "Signatures, and their features that each cohort provides.", frame)
