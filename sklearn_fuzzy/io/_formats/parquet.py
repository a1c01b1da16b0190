"""Parquet files, with a cost per column low enough for 25,000 columns."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ...exceptions import InputError
from .. import _limits
from .._cells import clean_cell
from .._grid import Grid
from .base import FileFormat, ParseOptions


def _read_grid(path: Path, options: ParseOptions) -> Grid:
    import pyarrow.parquet as pq

    try:
        # pandas.read_parquet goes through the dataset layer, which is far slower on wide files.
        with pq.ParquetFile(path) as file:
            _limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read(use_threads=False)
        return _convert_table(table)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The file cannot be read as a Parquet table ({error}).") from None


def _convert_table(table: pa.Table) -> Grid:
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    # pandas stores the row names last, and a RangeIndex only as metadata.
    columns = sorted(
        zip(table.column_names, table.columns, strict=True), key=lambda c: c[0] not in index
    )
    if index and isinstance(span := index[0], dict) and (span["name"] or span["start"]):
        names = pa.chunked_array([np.arange(span["start"], span["stop"], span["step"])])
        if len(names) == len(table):
            columns.insert(0, (span["name"] or "", names))
    types = [column.type for _, column in columns]
    is_numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in types]
    text_count = is_numeric.count(False) * len(table)
    _limits.check_limit(text_count, _limits.MAX_TEXT_CELLS, "cells of text")
    values = (
        column.to_numpy() if numeric else column.cast(pa.string()).fill_null("").to_pylist()
        for (_, column), numeric in zip(columns, is_numeric, strict=True)
    )
    grid = Grid.from_columns([clean_cell(name) for name, _ in columns], values, len(table))
    grid.categorical = {j for j, kind in enumerate(types) if pa.types.is_dictionary(kind)}
    return grid


FORMAT = FileFormat(
    "a Parquet file",
    suffixes=(".parquet", ".pq"),
    read_expression=_read_grid,
    read_clinical=_read_grid,
)
