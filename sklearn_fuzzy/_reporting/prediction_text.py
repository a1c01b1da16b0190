"""Sentences on a signature's calls and on its validation in one cohort."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from .text import format_class, format_count, format_estimate, format_p_value, format_time

if TYPE_CHECKING:
    from .._results.prediction import Conclusion, PredictionResults

INVERSION_ADVICE = (
    "Check which class is positive (--positive), the coding of events (--event-value), and whether "
    "the values are Ct values (--scale ct)."
)
_MAX_SUMMARY_FEATURES = 10


def describe_calls(calls: pd.DataFrame, call_names: Sequence[object]) -> str:
    """Count the calls of each kind."""
    counts = [f"{(calls['call'] == name).sum():,} '{name}'" for name in call_names]
    uncalled_count = calls["call"].isna().sum()
    uncalled = f"; {uncalled_count:,} without a call" if uncalled_count else ""
    return (
        f"Scored {format_count(len(calls), 'sample')}: {', '.join(counts)}; "
        f"{calls['equivocal'].sum():,} equivocal{uncalled}."
    )


def describe_explained_sample(calls: pd.DataFrame, sample: str, table: pd.DataFrame) -> str:
    """Describe the score of a sample whose contributions are in ``table``."""
    row = calls[calls["sample"] == sample].iloc[0]
    call = "no call" if pd.isna(row["call"]) else f"call '{row['call']}'"
    call += ", equivocal" if row["equivocal"] else ""
    return (
        f"Sample {sample}: score {row['score']:.3f}, {call}. "
        f"A positive contribution favors '{table.attrs['class']}'."
    )


def format_explanation(calls: pd.DataFrame, sample: str, table: pd.DataFrame) -> str:
    """Format the largest contributions to one sample's score for a terminal."""
    shown = table.head(_MAX_SUMMARY_FEATURES).reset_index()
    numbers = shown.to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{describe_explained_sample(calls, sample, table)}\n{numbers}"


def describe_conclusion(
    conclusion: "Conclusion", metric: str | None, subject: str, place: str, overlap_checked: bool
) -> str:
    """State a conclusion about ``subject`` as a sentence without its final period."""
    claim = "separates the classes" if metric == "auc" else "predicts survival"
    proviso = "" if overlap_checked else ", if the patients are new"
    sentences = {
        "confirmed": f"{subject[0].upper()}{subject[1:]} {claim} {place}{proviso}",
        "no_evidence": f"There is no evidence that {subject} {claim} {place}",
        "inverted": f"The scores of {subject} are inverted {place}, and rank patients in reverse",
        "untested": "No verdict: there are no new patients of two classes, nor any with an event",
    }
    return sentences[conclusion]


def describe_verdict(results: "PredictionResults") -> str:
    """State in one sentence whether the signature holds in the cohort."""
    sentence = describe_conclusion(
        results.conclusion,
        results.primary_metric,
        "the signature",
        "in this cohort",
        results.overlap_checked,
    )
    return f"{sentence}."


def describe_findings(results: "PredictionResults") -> list[str]:
    """Describe the estimates, in one paragraph for each kind."""
    from .sections import describe_calibration, describe_group_survival

    paragraphs = [_describe_classification(results), _describe_concordance(results)]
    if results.task == "survival":
        paragraphs.reverse()
    if results.conclusion == "inverted":
        paragraphs.append(INVERSION_ADVICE)
    if results.validation is not None:
        paragraphs.append(describe_calibration(results.validation))
    patients = {"all": "new patients", "intermediate": "patients of neither class"}
    for name, comparison in results.survival.items():
        group = "the high-risk group" if results.task == "survival" else "positive calls"
        paragraphs.append(describe_group_survival(comparison, patients[name], group))
    return [paragraph for paragraph in paragraphs if paragraph]


def _describe_classification(results: "PredictionResults") -> str | None:
    metrics, classes = results.metrics, results.classes
    if (auc := metrics.get("auc")) is None:
        return None
    name = "AUC" if classes.positive else "mean AUC of each class against the rest"
    text = (
        f"In {format_count(auc.n, 'new patient')}, the {name} is {format_estimate(auc)}; "
        f"p {format_p_value(auc.p)}. The balanced accuracy is "
        f"{format_estimate(metrics['balanced_accuracy'])}."
    )
    if classes.positive is None or classes.negative is None:
        return text
    positive, negative = (
        f"{format_class(classes.target, label)}, n = {classes.counts[label]:,}"
        for label in (classes.positive, classes.negative)
    )
    return (
        f"{text} Sensitivity is {metrics['sensitivity'].estimate:.0%} ({positive}) and "
        f"specificity {metrics['specificity'].estimate:.0%} ({negative})."
    )


def _describe_concordance(results: "PredictionResults") -> str | None:
    if (c_index := results.metrics.get("c_index")) is None:
        return None
    patients, events = (
        format_count(c_index.n, "new patient"),
        format_count(c_index.n_trials, "event"),
    )
    text = (
        f"In {patients} with {events}, Harrell's C-index is "
        f"{format_estimate(c_index)}; p {format_p_value(c_index.p)}."
    )
    if (auc := results.metrics.get("horizon_auc")) is None or results.horizon is None:
        return text
    horizon = format_time(results.horizon, results.time_unit)
    return f"{text} The AUC at {horizon} is {format_estimate(auc)}."
