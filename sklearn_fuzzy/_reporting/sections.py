"""Tables, figures and sentences that the reports of studies and validations share.

``name`` is the stem of the files of a block, and must not hold text from the user.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd

from .. import plotting
from .._results.common import Characteristic, Estimate, GroupSurvival, Performance
from .._settings.outcome import SIGNIFICANCE_LEVEL
from .document import Block, Figure, Table
from .text import format_estimate, format_number, format_p_value, format_time

if TYPE_CHECKING:
    from ..model_selection import Calibration
    from ..survival import RegressionTables

METRIC_TITLES = {
    "c_index": "Harrell's C-index",
    "uno_c_index": "Uno's C-index",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}


def build_flow_table(name: str, sample_count: int, steps: Iterable[Any], last_row: str) -> Table:
    """Tabulate the samples from the input to the analysis; ``steps`` are exclusions."""
    rows: list[tuple[str, int | None, int]] = [("In the expression table", None, sample_count)]
    rows += [(f"Left out: {s.reason}", s.sample_count, s.remaining_count) for s in steps]
    rows.append((last_row, None, rows[-1][2]))
    frame = pd.DataFrame(
        rows, columns=["Step", "Samples left out", "Samples remaining"], dtype=object
    )
    return Table(name, "Flow of samples.", frame)


def build_characteristics_table(name: str, rows: Sequence[Characteristic]) -> Table:
    """Tabulate the patient characteristics."""
    frame = pd.DataFrame([{"Characteristic": row.name, **row.summaries} for row in rows])
    return Table(name, "Patient characteristics.", frame)


def build_performance_table(
    name: str,
    caption: str,
    models: Mapping[str, Performance],
    extra_columns: Mapping[str, Sequence[Any]] | None = None,
    formats: Mapping[str, str] | None = None,
) -> Table:
    """Tabulate each model's metrics with their CIs. The first model is highlighted."""
    columns: dict[str, Sequence[Any]] = {"Model": list(models)}
    for metric, title in METRIC_TITLES.items():
        if any(metric in model.intervals for model in models.values()):
            columns[title] = [model.get_estimate(metric) for model in models.values()]
    frame = pd.DataFrame({**columns, **(extra_columns or {})})
    return Table(name, caption, frame, dict(formats or {}), highlighted_rows=1)


def build_calibration_blocks(
    name: str, models: Mapping[str, "Calibration"], outcome_label: str
) -> list[Block]:
    """Build the calibration table, calibration curves and decision curves of some models.

    With more than two classes, the curves are those of the first model's classes.
    """
    first = next(iter(models.values()))
    rows = [
        (title, c.brier_score, c.null_brier_score, c.calibration_slope, c.intercept)
        for title, c in models.items()
    ]
    columns = ["Model", "Brier score", "Brier score without predictors", "Slope", "Intercept"]
    table = Table(
        f"{name}-calibration",
        "Calibration. A lower Brier score is better. A slope of 1 and an intercept of 0 are ideal; "
        "a slope below 1 means that the probabilities are too extreme.",
        pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all"),
        dict.fromkeys(columns[1:3], ".3f"),
    )
    treat_all: Any = first.decision_curves[0].treat_all
    if len(first.curves) == 1:
        curves = {title: (c.curves[0], c.decision_curves[0]) for title, c in models.items()}
    else:
        curves = {c.label: (c, d) for c, d in zip(first.curves, first.decision_curves, strict=True)}
        treat_all = np.max([curve.treat_all for curve in first.decision_curves], axis=0)
    calibration_figure = Figure.draw_display(
        f"{name}-calibration",
        "Observed against predicted probability in quantile groups, with 95% CIs. The diagonal is "
        "perfect calibration.",
        plotting.CalibrationDisplay.from_curves,
        {title: msgspec.structs.asdict(curve) for title, (curve, _) in curves.items()},
        outcome_label=outcome_label,
    )
    decision_figure = Figure.draw_display(
        f"{name}-decision-curve",
        "Decision curves: the net benefit of treating the patients whose predicted probability "
        "reaches each threshold, beside treating all and none."
        + " Each class is compared with the rest; 'all' is for the largest class."
        * (len(first.curves) > 1),
        plotting.DecisionCurveDisplay.from_net_benefits,
        first.decision_curves[0].thresholds,
        {title: curve.net_benefit for title, (_, curve) in curves.items()},
        treat_all,
    )
    return [table, calibration_figure, decision_figure]


def build_regression_blocks(name: str, tables: "RegressionTables") -> list[Block]:
    """Build the table of univariable and multivariable models, and the latter's forest plot."""
    measure = tables.measure.replace("_", " ")
    has_covariates = len(tables.multivariable) > 1
    frames = []
    for title, terms in {
        "Univariable": tables.univariable,
        "Multivariable": tables.multivariable,
    }.items():
        columns = [f"{title} {measure}", f"{title} p", f"{title} n"]
        rows = [(Estimate(t.ratio, t.ci_low, t.ci_high), t.p, t.n) for t in terms]
        frames.append(pd.DataFrame(rows, pd.Index([t.term for t in terms], name="Term"), columns))
    frame = pd.concat(frames[: 1 + has_covariates], axis=1, sort=False).reset_index()
    model = "Cox" if tables.measure == "hazard_ratio" else "Logistic"
    caption = f"{model} regression, with 95% CIs. Each model uses its complete cases."
    blocks: list[Block] = [Table(f"{name}-regression", caption, frame, highlighted_rows=1)]
    if has_covariates:
        terms_frame = pd.DataFrame(map(msgspec.structs.asdict, tables.multivariable))
        blocks.append(
            Figure.draw_display(
                f"{name}-regression",
                f"Multivariable {measure}s, with 95% CIs.",
                plotting.ForestDisplay.from_table,
                terms_frame.set_index("term").rename(columns={"ratio": "estimate"}),
                label=measure.capitalize(),
            )
        )
    return blocks


def build_survival_blocks(
    name: str,
    result: GroupSurvival,
    follow_up: pd.DataFrame,
    is_high_risk: np.ndarray,
    group_titles: tuple[str, str],
    time_unit: str | None,
) -> list[Block]:
    """Build the tables and Kaplan-Meier curves of two groups; the high-risk one is titled last."""
    comparisons = {"All follow-up": result}
    if (limited := result.to_horizon) is not None and limited.horizon is not None:
        comparisons[f"Up to {format_time(limited.horizon, time_unit)}"] = limited
    rows = [
        {
            "Follow-up": title,
            "Patients": row.n,
            "Events": row.n_events,
            "Cox hazard ratio": row.ratio,
            "Log-rank p": row.logrank_p,
            "Mantel-Cox ratio": Estimate(
                row.mantel_cox_ratio, row.mantel_cox_low, row.mantel_cox_high
            ),
            "Wilcoxon p": row.wilcoxon_p,
        }
        for title, row in comparisons.items()
    ]
    caption = f"{group_titles[1]} against {group_titles[0].lower()}, with 95% CIs."
    blocks: list[Block] = [Table(f"{name}-hazard-ratios", caption, pd.DataFrame(rows))]
    if result.multivariable is not None:
        terms = [
            (term.term, Estimate(term.hazard_ratio, term.ci_low, term.ci_high), term.p)
            for term in result.multivariable.terms
        ]
        caption = (
            f"The call adjusted for the covariates, in one Cox model of {result.multivariable.n} "
            f"patients ({result.multivariable.n_missing} left out for a missing value)."
        )
        frame = pd.DataFrame(terms, columns=["Term", "Hazard ratio", "p"])
        blocks.append(Table(f"{name}-adjusted-hazard-ratios", caption, frame, highlighted_rows=1))
    blocks.append(describe_score_hazard(result))
    if result.n:
        annotation = [f"Hazard ratio {format_estimate(result.ratio)}"]
        if result.logrank_p is not None:
            annotation.append(f"Log-rank p {format_p_value(result.logrank_p)}")
        groups = np.array(group_titles, dtype=object)[is_high_risk.astype(int)]
        options = {"order": group_titles, "annotation": "\n".join(annotation)}
        blocks.append(draw_kaplan_meier(name, follow_up, groups, time_unit, **options))
    return blocks


def draw_kaplan_meier(
    name: str, follow_up: pd.DataFrame, groups: np.ndarray, time_unit: str | None, **options: Any
) -> Figure:
    """Draw the Kaplan-Meier curve of each group."""
    return Figure.draw_display(
        f"{name}-kaplan-meier",
        "Kaplan-Meier curves by call, with 95% confidence bands and the numbers at risk.",
        plotting.KaplanMeierDisplay.from_predictions,
        follow_up["time"].to_numpy(),
        follow_up["event"].to_numpy(),
        groups,
        time_label=f"Time ({time_unit})" if time_unit else "Time",
        **options,
    )


def build_checklist_table(
    name: str, guideline: str, items: Iterable[tuple[str, str, str]]
) -> Table:
    """Tabulate the items of a reporting guideline: number, subject, and where it is answered."""
    frame = pd.DataFrame(list(items), columns=["Item", "Subject", "Where it is answered"])
    return Table(name, f"{guideline} items.", frame)


def describe_group_survival(result: GroupSurvival, patients: str, high_risk_group: str) -> str:
    """Describe a comparison of two groups; ``patients`` is such as "new patients"."""
    opening = f"Among the {result.n:,} {patients} with follow-up"
    p = result.logrank_p
    test = "" if p is None else f"; log-rank p {format_p_value(p)}"
    if result.hazard_ratio is None:
        return f"{opening}, the hazard ratio is not estimable, because {result.note}{test}."
    doubt = " That could be chance." if p is not None and p > SIGNIFICANCE_LEVEL else ""
    return (
        f"{opening}, the hazard ratio of {high_risk_group} against the others is "
        f"{format_estimate(result.ratio)}{test}.{doubt}"
    )


def describe_score_hazard(result: GroupSurvival) -> str | None:
    """Describe the hazard ratio per SD of the score, and the check of proportional hazards."""
    if (ratio := result.hazard_ratio_per_sd) is None:
        return None
    text = (
        f"The hazard ratio per SD of the score is {format_estimate(ratio)}; "
        f"p {format_p_value(ratio.p)}."
    )
    if (p := result.proportional_hazards_p) is None:
        return text
    finding = (
        "The effect changes over time, so the hazard ratios are averages over the follow-up"
        if p <= SIGNIFICANCE_LEVEL
        else "There is no evidence against proportional hazards"
    )
    return f"{text} {finding} (Grambsch-Therneau test, p {format_p_value(p)})."


def describe_calibration(performance: Performance) -> str | None:
    """Describe the Brier score and the calibration slope."""
    if performance.brier_score is None:
        return None
    return (
        f"The Brier score is {format_number(performance.brier_score, '.3f')}, and the calibration "
        f"slope {format_number(performance.calibration_slope)}."
    )
