"""Missing-value codes and event codes in clinical columns, from files and frames alike."""

from typing import Any

import pandas as pd

from .._names import find_name, label_text, normalize_name, quote_names
from ..exceptions import InputError
from . import _sources
from ._header import extract_letters

_CODES = _sources.MISSING_CODES | _sources.NON_DETECT_CODES


def normalize_missing(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace missing-value codes, such as ``[Not Available]`` and ``--``, with NaN.

    Parameters
    ----------
    frame : DataFrame
        Any table. It is not modified.

    Returns
    -------
    DataFrame
        The same shape. A text column that holds only numbers and codes becomes numeric.
    """
    result = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and (column := _replace_codes(frame.iloc[:, position])) is not None:
            result.isetitem(position, column.array)
    return result


def _replace_codes(column: pd.Series) -> pd.Series | None:
    """Return `column` without its codes, or None if it has none."""
    texts = {cell for cell in column.tolist() if isinstance(cell, str)}
    codes = [text for text in texts if normalize_name(text) in _CODES]
    if not codes:
        return None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(codes)
    column = column.mask(column.isin(codes))
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    return numbers if numbers.count() == column.count() else column


def read_events(column: pd.Series, event_value: Any = None) -> pd.Series:
    """Convert a status column to event indicators.

    Parameters
    ----------
    column : Series of shape (n_samples,)
        0 and 1, booleans, or status words such as ``Dead``, ``0:LIVING`` and
        ``Recurred/Progressed``.
    event_value : label or list of labels, optional
        The values that mean an event. Every other value then means censoring.

    Returns
    -------
    Series of shape (n_samples,)
        1.0 for an event, 0.0 for censoring, and NaN where the status is missing.

    Raises
    ------
    InputError
        If `event_value` is not given and a value is unknown, or the column's name suggests that
        1 means no event, as ``censored`` does.
    """
    values = normalize_missing(column.to_frame()).iloc[:, 0].astype(object)
    texts = values.map(lambda value: label_text(value).strip())
    labels = sorted(set(texts) - {""})
    is_list = pd.api.types.is_list_like(event_value)
    event_values = list(event_value) if is_list else [] if event_value is None else [event_value]
    if event_values:
        events = {label for value in event_values for label in _find_labels(value, labels)}
        codes = {label: int(label in events) for label in labels}
    else:
        codes = _decode_labels(labels, label_text(column.name))
    return texts.map(codes).astype(float).rename(column.name)


def _find_labels(value: Any, labels: list[str]) -> list[str]:
    """Find the labels that `value` names in full, or by either side of ``1:DECEASED``."""

    def list_spellings(label: str) -> list[str]:
        prefixed = _sources.STATUS_CODE_PREFIX.fullmatch(label)
        return [normalize_name(part) for part in (label, *(prefixed.groups() if prefixed else ()))]

    found = [label for label in labels if normalize_name(value) in list_spellings(label)]
    return found or [find_name(value, labels, "event value")]


def _decode_labels(labels: list[str], heading: str) -> dict[str, int]:
    remedy = "Name the values that mean an event with the option event_value (--event-value)."
    codes = {}
    for label in labels:
        if prefixed := _sources.STATUS_CODE_PREFIX.fullmatch(label):
            codes[label] = int(prefixed[1])
        elif (word := extract_letters(label)) in _sources.STATUS_WORDS:
            codes[label] = _sources.STATUS_WORDS[word]
        elif (word := normalize_name(label)) not in _sources.BOOLEAN_WORDS:
            raise InputError(
                f"The event column {heading!r} holds {quote_names(labels, 12)}, and "
                f"{label!r} is neither 0, 1 nor a known status word. {remedy}"
            )
        elif _sources.NON_EVENT_HEADING.search(heading):
            raise InputError(
                f"The event column is called {heading!r}, so {quote_names(labels)} could be "
                f"coded either way. {remedy}"
            )
        else:
            codes[label] = _sources.BOOLEAN_WORDS[word]
    return codes
