"""Conversion of a grid or a frame to features: numbers and categories, apart from annotations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._names import (
    find_name,
    label_text,
    match_genes,
    match_names,
    normalize_name,
    quote_names,
    unify_spelling,
)
from .._parameters import check_option
from ..exceptions import InputError
from ._codes import normalize_missing
from ._grid import Grid, to_slice
from ._scale import SCALE_ATTRIBUTE
from ._sources import NON_DETECT_CODES

# Beside this many numeric features, a text column describes the samples and is not a feature.
_MIN_GENE_MATRIX_WIDTH = 500
_MAX_LEVELS = 10
_FORMATTED_NUMBER = re.compile(
    r"[-+(]?[$€£]?\s?[-+]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[%$€£)]?|[-+]?inf(?:inity)?", re.I
)


@dataclass(frozen=True)
class FeatureOptions:
    """Options of the public readers that concern the interpretation of a table."""

    samples: Sequence[str] = ()
    genes: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    columns: Sequence[str] = ()  # These and the outcomes may hold numbers, text or both.
    categorical: Sequence[str] = ()
    samples_in: str = "auto"
    repeated_genes: str = "error"

    def __post_init__(self) -> None:
        check_option("samples_in", self.samples_in, ("auto", "rows", "columns"))
        check_option("repeated_genes", self.repeated_genes, ("error", "mean"))


@dataclass
class FeatureTable:
    """Features and sample annotations with the same rows. The notes name no sample."""

    features: pd.DataFrame  # The index's name is the heading of the sample names.
    annotations: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    scale: str | None = None


def describe_annotations(headings: Sequence[str]) -> list[str]:
    """Return the note, if any, on columns that are not data."""
    names = list(dict.fromkeys(filter(None, headings)))
    return [f"Left out as annotation, not data: {quote_names(names, 10)}."] if names else []


def remove_non_detects(grid: Grid) -> None:
    """Turn the codes of qPCR wells without amplification into missing values."""
    codes = {text for text in set(grid.text.texts) if text.lower() in NON_DETECT_CODES}
    if codes:
        is_code = np.array([text in codes for text in grid.text.texts])
        grid.text = grid.text.select_cells(~is_code)
        grid.scale = "ct"
        grid.notes.append(f"Read {is_code.sum():,} cell(s) of {quote_names(codes)} as missing.")


def convert_grid(grid: Grid, samples: pd.Index, options: FeatureOptions) -> FeatureTable:
    """Build the features of a grid whose rows are `samples`."""
    numeric_count = len(grid.header) - len(grid.text.by_column)
    forced = _find_categorical(grid.header, options)
    categories, annotations, notes = _classify_text(grid, samples, options, forced, numeric_count)
    # The extremes need no temporary of the matrix's size.
    extremes = (reduce(grid.numbers, axis=None) for reduce in (np.fmin.reduce, np.fmax.reduce))
    if any(map(np.isinf, extremes)):
        row, column = np.argwhere(np.isinf(grid.numbers))[0]
        raise InputError(f"{_describe_cell(grid, samples, row, column)} is infinite.")
    numeric = np.delete(np.arange(len(grid.header)), [*annotations, *categories])
    frame = pd.DataFrame(grid.numbers[:, to_slice(numeric)], columns=numeric, copy=False)
    if categories:
        frame = pd.concat([frame, pd.DataFrame(categories)], axis=1).sort_index(axis=1)
    frame.columns = pd.Index([grid.header[column] for column in frame.columns.tolist()])
    frame.index = samples
    columns = {grid.header[column]: grid.convert_column(column) for column in annotations}
    return FeatureTable(frame, columns, [*grid.notes, *notes], grid.scale)


def convert_frame(source: pd.DataFrame, options: FeatureOptions) -> FeatureTable:
    """Apply to the text columns of a frame the rules that apply to a file's."""
    frame = (source.T.infer_objects() if options.samples_in == "columns" else source).copy(False)
    frame.attrs = {}
    frame.columns = pd.Index([str(name) for name in frame.columns.tolist()])
    frame.index = pd.Index(list(map(label_text, frame.index)), name=frame.index.name)
    header = frame.columns.tolist()
    forced = {header[column] for column in _find_categorical(header, options)}
    dtypes = frame.dtypes.tolist()
    positions = [j for j, dtype in enumerate(dtypes) if dtype.kind == "O" and _is_text(dtype)]
    for position in set(map(header.index, forced)).difference(positions):
        frame.isetitem(position, frame.iloc[:, position].astype("category").array)
    texts = [list(map(label_text, frame.iloc[:, j])) for j in positions]
    grid = Grid.from_columns([header[j] for j in positions], texts, len(frame))
    grid.file_columns = np.array(positions, dtype=np.intp) + 1
    remove_non_detects(grid)
    for column, position in enumerate(positions):
        # Digits stored as strings are category codes, unless a missing-value code made them text.
        if (
            pd.api.types.infer_dtype(frame.iloc[:, position]) == "string"
            and not grid.is_text(column)
            and grid.get_labels(column) == texts[column]
            and len(set(texts[column])) <= _MAX_LEVELS
        ):
            grid.categorical.add(column)
    categories, annotations, notes = _classify_text(
        grid,
        frame.index,
        options,
        {column for column, name in enumerate(grid.header) if name in forced},
        len(header) - len(grid.text.by_column),
    )
    for column, position in enumerate(positions):
        frame.isetitem(position, categories.get(column, grid.numbers[:, column]))
    if annotations:
        frame = frame.iloc[
            :, np.delete(np.arange(len(header)), [positions[j] for j in annotations])
        ]
    columns = {grid.header[column]: grid.convert_column(column) for column in annotations}
    notes = [*source.attrs.get("notes", ()), *grid.notes, *notes]
    scale = grid.scale or source.attrs.get(SCALE_ATTRIBUTE)
    return FeatureTable(normalize_missing(frame), columns, notes, scale)


def _is_text(dtype: np.dtype) -> bool:
    return pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.StringDtype)


def _find_categorical(header: list[str], options: FeatureOptions) -> set[int]:
    names = list(dict.fromkeys(header))
    return {header.index(find_name(name, names, "feature")) for name in options.categorical}


def _classify_text(
    grid: Grid, samples: pd.Index, options: FeatureOptions, forced: set[int], numeric_count: int
) -> tuple[dict[int, pd.Categorical], list[int], list[str]]:
    """Split the text columns into categories and annotations, and return notes on both."""
    columns = sorted({*grid.text.by_column, *grid.categorical, *forced})
    headings = [grid.header[column] for column in columns]
    outcomes = set(match_names(options.outcomes, headings).values())
    required = set(match_genes(options.genes, headings).values())
    categories, annotations, detected = {}, [], []
    for column, heading in zip(columns, headings, strict=True):
        labels = unify_spelling(grid.get_labels(column))
        if column not in forced and heading not in outcomes:
            is_typed = column in grid.categorical
            if not (is_typed or match_names(options.columns, [heading])):
                _check_categorical(grid, column, samples)
            is_free_text = len(set(labels)) > max(_MAX_LEVELS, len(labels) / 2)
            is_annotation = numeric_count >= _MIN_GENE_MATRIX_WIDTH or is_free_text
            if is_annotation and heading not in required and not is_typed:
                annotations.append(column)
                continue
            detected.append(heading)
        categories[column] = pd.Categorical(labels)
    notes = describe_annotations([grid.header[column] for column in annotations])
    if detected:
        notes.append(f"Read as categories: {quote_names(detected, 10)}.")
    return categories, annotations, notes


def has_formatted_numbers(grid: Grid, column: int) -> bool:
    """Check whether most text in a column is numbers with a unit or thousands separators."""
    texts = grid.text.texts[grid.text.by_column[column][:100]]
    return 2 * sum(bool(_FORMATTED_NUMBER.fullmatch(text)) for text in texts) > len(texts)


def _check_categorical(grid: Grid, column: int, samples: pd.Index) -> None:
    """Refuse text among numbers, unless they are levels such as 0, 1+, 2+ and 3+."""
    indices = grid.text.by_column[column]
    numbers = grid.numbers[:, column][~np.isnan(grid.numbers[:, column])]
    level_count = len(set(map(normalize_name, grid.text.texts[indices])))
    are_levels = (
        np.all(numbers % 1 == 0)
        and len(np.unique(numbers)) <= min(2 * level_count, _MAX_LEVELS)
        and level_count >= 2
        and len(indices) >= max(2 * level_count, len(numbers) / 3)
    )
    if (len(numbers) and not are_levels) or has_formatted_numbers(grid, column):
        row, text = grid.text.rows[indices[0]], grid.text.texts[indices[0]]
        raise InputError(
            f"{_describe_cell(grid, samples, row, column)} is {quote_names([text])}, which is not "
            "a plain number. Correct it, or leave the cell empty if the value is missing. If the "
            "feature's values are categories, name it in the option categorical (--categorical)."
        )


def _describe_cell(grid: Grid, samples: pd.Index, row: int, column: int) -> str:
    line, file_column = grid.locate_cell(row, column)
    return (
        f"The value of {grid.header[column]!r} for sample {samples[row]!r} "
        f"(row {line}, column {file_column})"
    )
