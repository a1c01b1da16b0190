"""The outcome of each sample: its class, its follow-up, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import io
from .._names import Note, quote_names, unify_spelling
from .._settings.outcome import OutcomeOptions
from .._table.columns import read_non_negative
from ..exceptions import InputError

UNKNOWN_LABEL = "unknown"
DAYS_PER_UNIT = {"days": 1.0, "months": 365.25 / 12, "years": 365.25}
_MAX_DISPLAY_LABELS = 8


@dataclass(frozen=True, eq=False)
class Outcome:
    """Observed outcome of each sample.

    Attributes
    ----------
    task : {"binary", "multiclass", "survival"}
        Kind of the target.
    name : str
        Name of the target.
    class_names : tuple of str
        Name of each code: (negative, positive) for two classes, ("censored", "event") for survival.
    observed : Series of str
        Label of each sample as the table has it, or `UNKNOWN_LABEL`.
    codes : ndarray of shape (n_samples,)
        Index in ``class_names``; -1 for a sample of no class, or without follow-up.
    follow_up : DataFrame or None
        Columns ``time`` and ``event`` (0 or 1), with NaN for a missing value.
    """

    task: str
    name: str
    class_names: tuple[str, ...]
    observed: pd.Series
    codes: np.ndarray
    follow_up: pd.DataFrame | None = None

    def get_class_names(self, codes: np.ndarray, neither: str = UNKNOWN_LABEL) -> np.ndarray:
        """Convert codes to class names, and -1 to ``neither``."""
        return np.array([*self.class_names, neither], dtype=object)[codes]

    @property
    def display_labels(self) -> np.ndarray:
        """Labels for tables and plots: the observed ones, or the classes if those are many."""
        if self.observed.nunique() <= _MAX_DISPLAY_LABELS:
            return self.observed.to_numpy()
        return self.get_class_names(self.codes, "other")

    @property
    def classes(self) -> np.ndarray:
        """Class of each sample, or -1; a survival outcome has no classes."""
        return np.full(len(self.codes), -1) if self.task == "survival" else self.codes

    def take(self, mask: np.ndarray) -> Self:
        """Select samples by a Boolean mask."""
        follow_up = None if self.follow_up is None else self.follow_up[mask]
        return replace(
            self, observed=self.observed[mask], codes=self.codes[mask], follow_up=follow_up
        )


def read_outcome(
    clinical: pd.DataFrame, settings: OutcomeOptions, class_names: Sequence[Any] | None = None
) -> Outcome:
    """Read the outcome that ``settings`` names.

    ``class_names`` are those of a signature to validate, with the positive class last if there
    are two. Without them the classes come from ``settings`` and the table.
    """
    follow_up = _read_follow_up(clinical, settings)
    if settings.target is not None:
        labels = read_labels(clinical, settings.target)
        if settings.positive is not None or len(class_names or ()) == 2:
            outcome = _read_two_classes(labels, settings, class_names)
        else:
            outcome = _read_several_classes(labels, class_names)
        return replace(outcome, follow_up=follow_up)

    assert follow_up is not None
    time, event = follow_up["time"], follow_up["event"]
    is_known = time.notna() & event.notna()
    if (limit := settings.event_within) is None:
        task, name, names = "survival", str(settings.event), ("censored", "event")
        codes, neither = np.where(is_known, event, -1).astype(np.intp), UNKNOWN_LABEL
    else:
        if limit > time.max():
            raise InputError(
                f"event_within={limit:g} is beyond the follow-up, which ends at {time.max():g}. "
                "It has the same unit as the times."
            )
        task, name = "binary", f"{settings.event} within {limit:g} ({settings.time})"
        names, neither = ("no event", "event"), "too little follow-up"
        codes = np.select([(event == 1) & (time <= limit), is_known & (time >= limit)], [1, 0], -1)
    observed = pd.Series(np.array([*names, neither], dtype=object)[codes], clinical.index)
    return Outcome(task, name, names, observed.where(is_known, UNKNOWN_LABEL), codes, follow_up)


def read_labels(clinical: pd.DataFrame, name: str) -> pd.Series:
    """Read a column as text, with one spelling for each label and None for a missing value."""
    column = io.normalize_missing(clinical[[io.find_column(clinical, name)]]).iloc[:, 0]
    labels = unify_spelling([io.label_text(label).strip() for label in column])
    return pd.Series(labels, column.index, dtype=object, name=column.name)


def read_covariates(clinical: pd.DataFrame, settings: OutcomeOptions) -> pd.DataFrame | None:
    """Read the covariates that ``settings`` names, with NaN for a missing value."""
    names = list(dict.fromkeys(io.find_column(clinical, name) for name in settings.covariates))
    if not names:
        return None
    for outcome in settings.outcome_columns:
        if io.find_column(clinical, outcome) in names:
            raise InputError(f"{outcome!r} is an outcome, so it cannot also be a covariate.")
    covariates = io.normalize_missing(clinical[names])
    for name in names:
        # A word among many different numbers is an error; it must not make each a category.
        numbers = pd.to_numeric(covariates[name].astype(object), errors="coerce")
        if numbers.nunique() > _MAX_DISPLAY_LABELS:
            covariates[name] = io.numeric_column(covariates, name)
    return covariates


def describe_outcome(outcome: Outcome) -> list[Note]:
    """Build the notes on pooled labels, missing follow-up and short follow-up."""
    notes = []
    pooled = outcome.observed[outcome.codes == 0].unique()
    if len(pooled) > 1:
        name = outcome.class_names[0]
        notes.append(Note(f"The class {name!r} pools the labels {quote_names(pooled)}."))
    if outcome.follow_up is None or outcome.task == "survival":
        return notes
    missing = outcome.observed.index[outcome.follow_up.isna().any(axis=1)]
    if len(missing):
        text = f"{len(missing):,} sample(s) lack follow-up, and are left out of survival analyses."
        notes.append(Note(text, tuple(missing)))
    if outcome.task == "binary":
        notes += _describe_short_follow_up(outcome, outcome.follow_up)
    return notes


def _describe_short_follow_up(outcome: Outcome, follow_up: pd.DataFrame) -> list[Note]:
    """Report event-free samples censored too early to tell, if the classes encode the event."""
    known = follow_up.assign(code=outcome.codes).dropna().query("code >= 0")
    rates = known.groupby("code")["event"].mean().sort_values()
    if len(rates) < 2 or rates.iloc[0] > 0.2 or rates.iloc[1] < 0.8:
        return []
    event_free, with_event = (known[known["code"] == code] for code in rates.index)
    median = with_event.loc[with_event["event"] == 1, "time"].median()
    early = event_free.index[(event_free["event"] == 0) & (event_free["time"] < median)]
    if early.empty:
        return []
    name = outcome.class_names[rates.index[0]]
    text = (
        f"Short follow-up: {len(early):,} of the {len(event_free):,} samples of the class {name!r} "
        f"were censored before the median event time ({median:g}), and may yet have an event. "
        "A survival study (--time and --event alone) or --event-within accounts for censoring."
    )
    return [Note(text, tuple(early))]


def _read_two_classes(
    labels: pd.Series, settings: OutcomeOptions, class_names: Sequence[Any] | None
) -> Outcome:
    positive, negative, hint = settings.positive, settings.negative, ""
    if class_names is not None:
        hint = " --positive and --negative say how this cohort writes the classes."
        positive = class_names[-1] if positive is None else positive
        if negative is None:
            negative = io.match_names(class_names[:1], labels.dropna()).get(class_names[0])
    try:
        positive = io.find_label(labels, positive)
        negative = None if negative is None else io.find_label(labels, negative)
    except InputError as error:
        raise InputError(f"In the column {labels.name!r}: {error}{hint}") from None
    if positive == negative:
        raise InputError(f"The positive and the negative class are both {positive!r}.{hint}")
    is_negative = labels.notna() & (labels != positive) if negative is None else labels == negative
    others = labels[is_negative].unique()
    if not len(others):
        raise InputError(f"The column {labels.name!r} holds only one class, {positive!r}.")
    names = others[0] if len(others) == 1 else f"not {positive}", str(positive)
    codes = np.select([labels == positive, is_negative], [1, 0], -1)
    return Outcome("binary", str(labels.name), names, _fill_unknown(labels), codes)


def _read_several_classes(labels: pd.Series, class_names: Sequence[Any] | None) -> Outcome:
    present = labels.dropna().unique().tolist()
    if class_names is None:
        names = _sort_classes(labels)
        spelling = dict(zip(names, names, strict=True))
    else:
        names = list(map(io.label_text, class_names))
        if not (spelling := io.match_names(names, present)):
            raise InputError(
                f"The column {labels.name!r} has none of the signature's classes, "
                f"{quote_names(names, 10)}. Its labels are {quote_names(present, 10)}."
            )
    code_of = {label: names.index(name) for name, label in spelling.items()}
    codes = np.array([code_of.get(label, -1) for label in labels], dtype=np.intp)
    return Outcome("multiclass", str(labels.name), tuple(names), _fill_unknown(labels), codes)


def _sort_classes(labels: pd.Series) -> list[str]:
    """Sort the labels of a multiclass target, numerically if all are numbers."""
    counts = labels.value_counts().sort_index()
    numbers = pd.to_numeric(counts.index.to_series(), errors="coerce")
    if len(counts) < 2:
        found = f"only one class, {counts.index[0]!r}" if len(counts) else "no labels"
        raise InputError(f"The column {labels.name!r} holds {found}.")
    if len(counts) == 2:
        raise InputError(
            f"The column {labels.name!r} has two classes, {quote_names(counts.index)}. Name the "
            "class of interest with --positive."
        )
    if numbers.isna().any():
        return counts.index.tolist()
    if len(counts) > _MAX_DISPLAY_LABELS and ((numbers % 1).any() or counts.median() < 5):
        raise InputError(
            f"The column {labels.name!r} is a numeric measurement with {len(counts):,} different "
            "values, not a set of classes. Divide it into classes first, or, if it is a "
            "follow-up time, give it as --time with --event."
        )
    return numbers.sort_values().index.tolist()


def _fill_unknown(labels: pd.Series) -> pd.Series:
    return labels.where(labels.notna(), UNKNOWN_LABEL)


def _read_follow_up(clinical: pd.DataFrame, settings: OutcomeOptions) -> pd.DataFrame | None:
    if settings.time is None or settings.event is None:
        return None
    time_name, event_name = (io.find_column(clinical, n) for n in (settings.time, settings.event))
    if time_name == event_name:
        raise InputError(f"--time and --event both name the column {time_name!r}.")
    columns = io.normalize_missing(clinical[[time_name, event_name]])
    time = io.numeric_column(columns, time_name)
    read_non_negative(time, f"The follow-up time {time_name!r}")
    event = io.read_events(columns[event_name], settings.event_value or None)
    return pd.DataFrame({"time": time, "event": event}, dtype=float)
