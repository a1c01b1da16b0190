"""Text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

from functools import partial
from pathlib import Path

from .._grid import Grid
from .._parsing import parse_records
from .._records import read_delimited
from .base import FileFormat, ParseOptions


def _read_grid(path: Path, options: ParseOptions, all_verbatim: bool = False) -> Grid:
    records, separator = read_delimited(path, allow_spaces=True)
    return parse_records(
        records, separator=separator, decimal=options.decimal, all_verbatim=all_verbatim
    )


FORMAT = FileFormat(
    "delimited text",
    read_expression=_read_grid,
    read_clinical=partial(_read_grid, all_verbatim=True),
    read_records=lambda path: read_delimited(path, allow_spaces=False)[0],
)
