"""Excel workbooks."""

import re
import zipfile
from functools import partial
from pathlib import Path

from ..._names import find_name, label_text, quote_names
from ...exceptions import InputError
from .. import _limits
from .._grid import Grid
from .._parsing import parse_records
from .._records import CELL_END, Lines
from .base import FileFormat, ParseOptions

_SHEET_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def _read_grid(path: Path, options: ParseOptions, all_verbatim: bool = False) -> Grid:
    records, notes = _read_sheet(path, options.sheet)
    grid = parse_records(records, decimal=".", all_verbatim=all_verbatim)
    grid.notes += notes
    return grid


def _read_sheet(path: Path, sheet: str | None) -> tuple[Lines, list[str]]:
    """Return records and notes of the named sheet, or of the first visible one with a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_workbook_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet is None:
                visible = SheetVisibleEnum.Visible
                names = [entry.name for entry in book.sheets_metadata if entry.visible == visible]
            else:
                names = [find_name(sheet, book.sheet_names, "sheet")]
            if not names:
                raise InputError("The workbook has no visible sheet.")
            load_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
            tables = (one for one in map(load_sheet, names) if min(one.height, one.width) > 1)
            chosen = next(tables, None) or load_sheet(names[0])
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"The file cannot be read as an Excel workbook ({error}).") from None
    others = [name for name in names if name != chosen.name]
    notes = [f"Read the sheet {chosen.name!r}, not {quote_names(others)}."] if others else []
    first_column = chosen.start[1] if chosen.start else 0
    rows = chosen.to_python(skip_empty_area=False)
    return enumerate((CELL_END.join(map(label_text, row[first_column:])) for row in rows), 1), notes


def _check_workbook_size(path: Path) -> None:
    """Check each sheet's extent: it is loaded dense, so one distant cell can exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        _limits.check_limit(byte_count, _limits.MAX_WORKBOOK_BYTES, "bytes in an unpacked workbook")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _SHEET_EXTENT.search(member.read(4096))
            if extent:
                width = sum((code - 64) * 26**i for i, code in enumerate(reversed(extent[1])))
                cell_count = width * int(extent[2])
                _limits.check_limit(cell_count, _limits.MAX_SHEET_CELLS, "cells in a worksheet")


FORMAT = FileFormat(
    "an Excel workbook",
    suffixes=(".xlsx", ".xlsm"),
    read_expression=_read_grid,
    read_clinical=partial(_read_grid, all_verbatim=True),
    read_records=lambda path: _read_sheet(path, None)[0],
)
