"""Separation of a grid into sample names, annotations and data cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._names import find_duplicate_names, normalize_gene, normalize_name
from ..exceptions import InputError
from ._axes import detect_samples_in_rows, find_best_column, find_name_column, is_counter
from ._cells import is_missing
from ._features import (
    FeatureOptions,
    FeatureTable,
    convert_grid,
    describe_annotations,
    has_formatted_numbers,
    remove_non_detects,
)
from ._grid import Grid
from ._header import (
    is_gene_annotation_heading,
    is_identifier_heading,
    normalize_bound_names,
)

_TOTAL_LABELS = ("total", "totals", "grand total", "sum", "mean", "average")
NUMBERED_NOTE = "No column names the samples, so they are numbered from 1."


def interpret_grid(grid: Grid, options: FeatureOptions) -> FeatureTable:
    """Orient a grid, and separate its names, annotations and features."""
    remove_non_detects(grid)
    grid.header = normalize_bound_names(grid.header)
    expected = [*options.genes, *options.outcomes, *options.categorical]
    name_column = 0 if grid.first_sample else find_name_column(grid, expected)
    if grid.first_sample or options.samples_in != "auto":
        in_rows = not grid.first_sample and options.samples_in == "rows"
    else:
        in_rows = detect_samples_in_rows(grid, name_column, options.samples, expected)
    identifiers: dict[str, np.ndarray] = {}
    if in_rows:
        samples, values, identifiers = _take_sample_rows(grid, name_column, expected)
    else:
        gene_column, gene_count = find_best_column(grid, expected, normalize_gene)
        name_column = gene_column if gene_count else name_column or 0
        samples, values = _take_sample_columns(grid, name_column, options.samples)
    if not values.numbers.size:
        raise InputError(
            "Found no values beside the names. Cells must be separated by commas, "
            "semicolons or tabs, and hold plain numbers. A table of identifiers alone is a "
            "probe map (--probe-map) or a gene list (--genes)."
        )
    table = convert_grid(values, samples, options)
    table.annotations = identifiers | table.annotations
    return table


def _take_sample_rows(
    grid: Grid, name_column: int | None, expected: list[str]
) -> tuple[pd.Index, Grid, dict[str, np.ndarray]]:
    """Return the sample names, the data cells and the other identifier columns."""
    if name_column is None:
        heading, names = "", [str(row + 1) for row in range(len(grid.numbers))]
        grid.notes.append(NUMBERED_NOTE)
    else:
        heading, names = grid.header[name_column], grid.get_names(name_column)
        if "" in names:
            raise InputError(f"The sample in row {grid.lines[names.index('')]} has no name.")
        if name_column or not is_identifier_heading(heading):
            grid.notes.append(f"Took the sample names from {heading!r}.")
    features = set(map(normalize_name, expected))
    counters = {j for j in range(name_column or 0) if is_counter(grid, j)}
    identifiers = {
        column: grid.convert_column(column)
        for column in sorted({*grid.verbatim, *counters})
        if column != name_column
        and normalize_name(grid.header[column]) not in features
        and (is_identifier_heading(grid.header[column]) or column in counters)
        and len(set(grid.get_names(column))) > len(names) / 2
    }
    columns = _list_data_columns(grid, name_column, set(identifiers))
    rows = _list_data_rows(grid, names)
    return (
        pd.Index([names[row] for row in rows], name=heading),
        grid.select_cells(rows, columns),
        {grid.header[column]: values[rows] for column, values in identifiers.items()},
    )


def _take_sample_columns(
    grid: Grid, name_column: int, samples: Sequence[str]
) -> tuple[pd.Index, Grid]:
    """Return the sample names and the transposed data cells."""
    if grid.first_sample is None:
        keys = set(map(normalize_name, samples))
        annotations = {
            column
            for column, heading in enumerate(grid.header)
            if normalize_name(heading) not in keys
            and (
                is_gene_annotation_heading(heading)
                or (column < max(name_column, 1) and is_counter(grid, column))
                or (grid.is_text(column) and not has_formatted_numbers(grid, column))
            )
        }
        columns = _list_data_columns(grid, name_column, annotations)
    else:
        columns = np.flatnonzero(list(map(bool, grid.header)))
        columns = columns[columns >= grid.first_sample]
    genes = grid.get_names(name_column)
    # A single NA is a gene's name; several are missing names.
    if codes := set(filter(is_missing, find_duplicate_names(genes))):
        genes = ["" if gene in codes else gene for gene in genes]
    rows = _list_data_rows(grid, genes)
    values = grid.select_cells(rows, columns)
    header = normalize_bound_names([genes[row] for row in rows])
    return pd.Index(values.header, name="sample"), values.swap_axes(header)


def _list_data_rows(grid: Grid, names: list[str]) -> np.ndarray:
    """List the rows that have a name, apart from a spreadsheet's total at the end."""
    is_data = np.array(list(map(bool, names)))
    if not is_data.all():
        grid.notes.append(
            f"Left out {np.count_nonzero(~is_data):,} row(s) without a name, the first being "
            f"row {grid.lines[names.index('')]}."
        )
    if normalize_name(names[-1]).rstrip(":") in _TOTAL_LABELS:
        is_data[-1] = False
        grid.notes.append(f"Left out the last row, {names[-1]!r}.")
    return np.flatnonzero(is_data)


def _list_data_columns(grid: Grid, name_column: int | None, annotations: set[int]) -> np.ndarray:
    columns: list[int] = []
    excluded: list[int] = []
    for column, heading in enumerate(grid.header):
        if column == name_column or (not heading and grid.is_blank(column)):
            continue
        if not heading and column > 0:
            raise InputError(
                f"Column {column + 1} has values but no name. If the header lacks a cell above "
                "the row names, move it one cell to the right."
            )
        (excluded if column in annotations else columns).append(column)
    grid.notes += describe_annotations([grid.header[column] for column in excluded])
    return np.array(columns, dtype=np.intp)
