"""Registry of file formats. A format is one module that defines `FORMAT`, and an entry here."""

import re
from pathlib import Path
from typing import Literal

import pandas as pd

from ...exceptions import InputError
from .._grid import Grid
from .._records import read_head
from .._sources import UNSUPPORTED_FORMATS, UnsupportedFormat
from . import cls, delimited, firehose, gct, geo, gmt, h5ad, parquet, qpcr, soft, workbook
from .base import FileFormat, ParseOptions

FORMATS = [
    module.FORMAT for module in (cls, firehose, gct, geo, gmt, h5ad, parquet, qpcr, soft, workbook)
]


def detect_format(path: Path) -> FileFormat:
    """Detect a file's format by its suffix, or else by its first lines."""
    known: list[FileFormat | UnsupportedFormat] = [*FORMATS, *UNSUPPORTED_FORMATS]
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    found = next((entry for entry in known if suffix in entry.suffixes), None)
    if found is None:
        if not path.is_file():
            raise InputError("This is a directory, a pipe or a device. Give a file.")
        head = read_head(path)
        matches = (entry for entry in known if entry.signature and re.match(entry.signature, head))
        found = next(matches, delimited.FORMAT)
    if isinstance(found, UnsupportedFormat):
        raise InputError(f"This is {found.title}, which is not read. {found.remedy}")
    return found


def read_table(
    path: Path, content: Literal["expression", "clinical"], options: ParseOptions
) -> Grid | pd.DataFrame:
    """Read the expression table or the clinical table of a file."""
    file_format = detect_format(path)
    read = file_format.read_expression if content == "expression" else file_format.read_clinical
    if read is None:
        raise InputError(
            f"This is {file_format.title}, which holds no {content} table. {file_format.usage}"
        )
    if options.layer is not None and not file_format.has_layers:
        raise InputError(f"The option layer (--layer) does not apply to {file_format.title}.")
    table = read(path, options)
    if isinstance(table, Grid) and not table.numbers.size:
        raise InputError("The table has a header but no rows.")
    return table
