"""Readers of expression tables. They return samples x features, whatever the orientation."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._names import find_duplicate_names, label_text, quote_names
from ..exceptions import InputError
from ._features import (
    FeatureOptions,
    FeatureTable,
    convert_frame,
    describe_annotations,
)
from ._formats import detect_format, gct, h5ad, read_table
from ._formats.base import ParseOptions
from ._genes import check_no_dates
from ._grid import Grid, to_slice
from ._keys import Key, choose_keys, get_index_key, list_column_keys
from ._layout import NUMBERED_NOTE, interpret_grid
from ._records import FilePath, guard_file
from ._scale import SCALE_ATTRIBUTE
from ._sources import SUMMARY_FEATURE


def read_expression(
    path: Any,
    *,
    samples: Iterable[str] | None = None,
    genes: Iterable[str] | None = None,
    samples_in: Literal["auto", "rows", "columns"] = "auto",
    categorical: Iterable[str] = (),
    repeated_genes: Literal["error", "mean"] = "error",
    decimal: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Read a table of gene expression, or of any other features.

    Parameters
    ----------
    path : path-like, DataFrame or AnnData
        A file in one of the formats of :doc:`/file-formats`, or a table in memory.
    samples, genes : iterable of str, optional
        Names that the file is expected to have. They decide which axis holds the samples and
        which column names the rows. They do not filter the table.
    samples_in : {"auto", "rows", "columns"}, default="auto"
        Where the samples are. Series matrices and GCT files always have them in columns.
    categorical : iterable of str, default=()
        Features to read as categories whatever they hold.
    repeated_genes : {"error", "mean"}, default="error"
        What to do when several features have one name.
    decimal : {".", ","}, optional
        The decimal mark of a text file. By default its first rows decide.
    sheet : str, optional
        The worksheet. By default the first that holds a table.
    layer : str, optional
        The layer of an AnnData (``"raw"`` for its raw matrix), or the measure of a Firehose
        table. By default ``X``, or the first measure.

    Returns
    -------
    DataFrame of shape (n_samples, n_features)
        The columns of a file are float64 or category; a text file of more than 20,000,000
        integers is float32. Names are strings, and samples without names are numbered from 1.
        ``attrs["notes"]`` says what was left out or assumed.

    Raises
    ------
    InputError
        If the file is ambiguous, too large, or has text among a gene's numbers.
    """
    options = FeatureOptions(
        samples=list_names(samples),
        genes=list_names(genes),
        categorical=list_names(categorical),
        samples_in=samples_in,
        repeated_genes=repeated_genes,
    )
    table = load_features(path, options, ParseOptions(decimal, sheet, layer, tuple(options.genes)))
    if options.samples:
        match = choose_keys(list_feature_keys(table), [Key("sample", list(options.samples))])
        table = rename_samples(table, match.left) if match else table
    frame = finalize_features(table)
    frame.attrs["notes"] = table.notes
    if repeated := find_duplicate_names(frame.index):
        frame.attrs["notes"].append(f"{len(repeated):,} sample name(s) occur more than once.")
    return frame


def read_gct(path: FilePath) -> pd.DataFrame:
    """Read a GCT file of version 1.2 or 1.3, without its descriptions.

    Parameters
    ----------
    path : path-like
        The file, plain or gzipped.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)
        `read_clinical` reads the sample annotations of version 1.3.
    """
    with guard_file(path) as file:
        if detect_format(file) is not gct.FORMAT:
            raise InputError("A GCT file starts with the line #1.2 or #1.3.")
    return read_expression(path)


def list_names(names: Iterable[str] | None) -> list[str]:
    """Convert one name, several or None to a list of strings."""
    if isinstance(names, str):
        return [names]
    return [] if names is None else [label_text(name) for name in names]


def load_features(source: Any, options: FeatureOptions, parsing: ParseOptions) -> FeatureTable:
    """Load the features of a path, a frame or an AnnData."""
    if isinstance(source, str | os.PathLike):
        with guard_file(source) as file:
            return _convert_table(read_table(file, "expression", parsing), options, is_file=True)
    if h5ad.is_anndata(source):
        return _convert_table(h5ad.convert_anndata(source, parsing), options, is_file=True)
    if not isinstance(source, pd.DataFrame):
        raise InputError(
            "expression must be a path, a pandas DataFrame or an AnnData; got "
            f"{type(source).__name__}."
        )
    if parsing.layer is not None:
        raise InputError("The option layer (--layer) does not apply to a DataFrame.")
    table = _convert_table(source, options, is_file=False)
    keys = list_feature_keys(table, excluded=[*options.genes, *options.outcomes])
    # pandas.read_csv turns a file's row numbers into the column "Unnamed: 0".
    if counters := [key.column for key in keys[1:] if key.is_row_numbers and key.is_declared]:
        table.annotations |= {
            name: table.features[name].to_numpy() for name in counters if name in table.features
        }
        table.features = table.features.drop(columns=counters, errors="ignore")
        table.notes += describe_annotations(counters)
    names = [key for key in keys if key.is_declared and key.is_unique and all(key.names)]
    key = next((key for key in names if not key.is_row_numbers), None)
    return rename_samples(table, key) if key and keys[0].is_row_numbers else table


def list_feature_keys(
    table: FeatureTable, shared_headings: Iterable[str] = (), excluded: Sequence[str] = ()
) -> list[Key]:
    """List the index and the columns that could name the samples."""
    features, index = table.features, get_index_key(table.features)
    # Numeric names under an unknown heading come first, or have that heading in another table.
    integer_columns = {*shared_headings, *features.columns[: index.is_row_numbers]}
    return [
        index,
        *list_column_keys(pd.DataFrame(table.annotations), table.annotations, excluded),
        *list_column_keys(features, integer_columns, excluded),
    ]


def rename_samples(table: FeatureTable, key: Key) -> FeatureTable:
    """Take `key` out of the features, and name the samples with it if it is unique."""
    if key.column is None or key.is_row_numbers:
        return table
    features, annotations, notes = table.features, dict(table.annotations), table.notes
    if key.column in features.columns:
        annotations[key.heading] = features[key.column].to_numpy()
        features = features.drop(columns=key.column)
    if key.is_unique and all(key.names):
        index = get_index_key(features)
        del annotations[key.heading]
        annotations[index.heading] = np.array(index.names, dtype=object)
        features = features.copy(deep=False)
        features.index = pd.Index(key.names, name=key.heading)
        notes = [note for note in notes if note != NUMBERED_NOTE]
        notes.append(f"Took the sample names from {key.heading!r}.")
    return replace(table, features=features, annotations=annotations, notes=notes)


def finalize_features(table: FeatureTable) -> pd.DataFrame:
    """Return the features as the public readers do."""
    frame = table.features.copy(deep=False)
    frame.index = frame.index.rename("sample")
    frame.attrs = {SCALE_ATTRIBUTE: table.scale} if table.scale else {}
    return frame


def _convert_table(
    source: Grid | pd.DataFrame, options: FeatureOptions, is_file: bool
) -> FeatureTable:
    if isinstance(source, Grid):
        table = interpret_grid(source, options)
    else:
        table = convert_frame(source, replace(options, samples_in="rows") if is_file else options)
    names = table.features.columns.tolist()
    check_no_dates(names)
    is_summary = np.array([bool(SUMMARY_FEATURE.fullmatch(name)) for name in names], dtype=bool)
    if is_summary.any():
        summaries = quote_names(table.features.columns[is_summary])
        table.notes.append(f"Left out the read counter's summaries, not genes: {summaries}.")
        table.features = table.features.iloc[:, to_slice(np.flatnonzero(~is_summary))]
    return _merge_repeated_genes(table, options.repeated_genes)


def _merge_repeated_genes(table: FeatureTable, rule: str) -> FeatureTable:
    frame = table.features
    if frame.columns.is_unique:
        return table
    is_repeated = frame.columns.duplicated(keep=False)
    repeated = frame.loc[:, is_repeated]
    names = quote_names(repeated.columns.unique())
    if rule == "error" or any(dtype.kind not in "fiu" for dtype in repeated.dtypes):
        raise InputError(
            f"Several features have the same name: {names}. Rename them, or to average numeric "
            "ones, set the option repeated_genes (--repeated-genes) to 'mean'."
        )
    means = repeated.T.groupby(level=0).mean().T
    return replace(
        table,
        features=pd.concat([frame.loc[:, ~is_repeated], means], axis=1)[frame.columns.unique()],
        notes=[*table.notes, f"Averaged the features that have the same name: {names}."],
    )
