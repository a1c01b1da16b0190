"""Readers of clinical tables: labels, follow-up and covariates, with a row for each sample."""

import os
from typing import Any

import numpy as np
import pandas as pd

from .._names import find_column, find_duplicate_names, label_text, quote_names
from ..exceptions import InputError
from ._axes import skip_row_numbers
from ._cells import AMBIGUOUS_THOUSANDS, is_number
from ._codes import normalize_missing
from ._formats import h5ad, read_table
from ._formats.base import ParseOptions
from ._grid import Grid
from ._header import is_identifier_heading, is_row_numbering, is_sample_heading
from ._records import guard_file
from ._tcga import find_layout


def read_clinical(
    path: Any, *, decimal: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table of labels, follow-up and covariates.

    Parameters
    ----------
    path : path-like, DataFrame or AnnData
        A file in one of the formats of :doc:`/file-formats`, or a table in memory. A file's
        sample names are in its first column. If that holds row numbers or repeats, they are in
        a later column with a heading such as ``sample``. The tables of cBioPortal, GDC and Xena
        are named by their barcodes.
    decimal : {".", ","}, optional
        The decimal mark of a text file. By default its first rows decide.
    sheet : str, optional
        The worksheet. By default the first that holds a table.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Indexed by sample name. A column of numbers is numeric. Any other holds strings, with
        one spelling for labels that differ only in letter case or spaces. Missing values are
        NaN. ``attrs["notes"]`` says what was left out or assumed.
    """
    table = load_clinical(path, ParseOptions(decimal, sheet))
    frame = table.drop(columns="", errors="ignore").rename_axis("sample")
    frame.attrs = dict(table.attrs)
    return frame


def numeric_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return a column that must hold numbers, such as the time of follow-up.

    Parameters
    ----------
    frame : DataFrame
        A clinical table.
    name : str
        The column's name as it was typed.

    Returns
    -------
    Series of float
        NaN where a value is missing.

    Raises
    ------
    InputError
        If the column holds text. The message names the sample.
    """
    column = normalize_missing(frame[[find_column(frame, name)]]).iloc[:, 0]
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    texts = column[column.notna() & ~np.isfinite(numbers)]
    if len(texts):
        raise InputError(
            f"The value of {column.name!r} for sample {label_text(texts.index[0])!r} is "
            f"{quote_names(texts.iloc[:1])}, which is not a number."
        )
    return numbers


def load_clinical(source: Any, options: ParseOptions) -> pd.DataFrame:
    """Load a clinical table whose index is named by its heading in the source."""
    if isinstance(source, str | os.PathLike):
        with guard_file(source) as file:
            table = read_table(file, "clinical", options)
            source = _convert_grid(table) if isinstance(table, Grid) else table
    elif h5ad.is_anndata(source):
        source = source.obs
    frame = normalize_missing(pd.DataFrame(source))
    frame.index = pd.Index(list(map(label_text, frame.index)), name=frame.index.name)
    if repeated := find_duplicate_names(frame.columns):
        raise InputError(f"Several clinical columns have the same name: {quote_names(repeated)}.")
    frame.attrs = {"notes": list(getattr(source, "attrs", {}).get("notes", ()))}
    return frame


def _convert_grid(grid: Grid) -> pd.DataFrame:
    columns = [column for column in range(len(grid.header)) if not grid.is_blank(column)]
    name_column = _find_name_column(grid, columns)
    columns.remove(name_column)
    if unnamed := [column + 1 for column in columns if column and not grid.header[column]]:
        raise InputError(f"Column {unnamed[0]} has values but no name.")
    if repeated := find_duplicate_names(grid.header[column] for column in columns):
        raise InputError(f"Several columns have the same name: {quote_names(repeated)}.")
    names = grid.get_names(name_column)
    if "" in names:
        raise InputError(f"The sample in row {grid.lines[names.index('')]} has no name.")
    _check_no_thousands(grid, set(columns))
    frame = pd.DataFrame(
        {grid.header[column]: grid.convert_column(column) for column in columns},
        index=pd.Index(names, name=grid.header[name_column]),
    )
    frame.attrs["notes"] = grid.notes
    return frame


def _check_no_thousands(grid: Grid, columns: set[int]) -> None:
    """Refuse 1.200 among decimal commas: it stays text, which a later step would read as 1.2."""
    for row, column, text in zip(grid.text.rows, grid.text.columns, grid.text.texts, strict=True):
        if "." in text and AMBIGUOUS_THOUSANDS.fullmatch(text) and column in columns:
            raise InputError(
                f"The file has decimal commas, but {grid.header[column]!r} in row "
                f"{grid.lines[row]} is {text!r}. Save the numbers without thousands separators."
            )


def _find_name_column(grid: Grid, columns: list[int]) -> int:
    """Take the first column, unless it is a variable or a row counter beside the names."""
    if layout := find_layout(grid.header):
        return grid.header.index(layout.key)
    first = columns[0]
    names = grid.get_names(first)
    headed = [
        column
        for column in columns[1:]
        if is_identifier_heading(grid.header[column])
        and len(set(grid.get_names(column))) > len(names) / 2
    ]
    samples = [column for column in headed if is_sample_heading(grid.header[column])]
    if first == 0 and is_row_numbering(grid.header[0], names):
        return skip_row_numbers(grid, [j for j in samples + headed if all(grid.get_names(j))])
    is_variable = len(set(names)) < len(names) or "" in names or all(map(is_number, names))
    return (
        samples[0]
        if samples and is_variable and not is_sample_heading(grid.header[first])
        else first
    )
