"""Gene lists, identifier maps, and the dates that spreadsheets make of gene names."""

import re
import warnings
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from .._names import find_duplicate_names, find_name, match_genes, normalize_gene, quote_names
from ..exceptions import InputError
from . import _limits
from ._cells import clean_cell, is_missing, is_number
from ._formats import detect_format, gmt, read_table
from ._formats.base import ParseOptions
from ._grid import Grid
from ._header import find_header, is_gene_heading, is_identifier_heading
from ._records import CELL_END, FilePath, guard_file, peek_lines

_MONTH = r"(?:jan|feb|mar|mär|mrz|mars|apr|may|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez|déc)\.?"
_DATE = re.compile(
    rf"\d\d?[-./ ] ?{_MONTH}(?:[-./ ]\d{{2,4}})?|{_MONTH}[-/ ]\d\d"
    r"|(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4})(?:[ T]00:00(?::00)?)?",
    re.IGNORECASE,
)
_PROBE_HEADING = re.compile(r"id|id_ref|(?:probe|reporter).*", re.IGNORECASE)
_SYMBOL_HEADING = re.compile(r"gene|.*symbol", re.IGNORECASE)
_MAX_AMBIGUOUS_FRACTION = 0.02
_DAY_NUMBERS = range(36_526, 51_136)  # How a spreadsheet stores the days of 2000 to 2039.


def _find_dates(genes: list[str]) -> list[str]:
    dates = list(filter(_DATE.fullmatch, genes))
    numbers = [gene for gene in genes if gene.isdecimal()]
    if len(numbers) < len(genes) / 5 and all(
        len(n) == 5 and int(n) in _DAY_NUMBERS for n in numbers
    ):
        dates += numbers
    return dates


def _explain_dates(dates: list[str]) -> str:
    return (
        f"Some gene names look like dates: {quote_names(dict.fromkeys(dates))}. A spreadsheet does "
        "that to names such as MARCH1 and SEPT2, and the date does not say which gene it was."
    )


def check_no_dates(genes: list[str]) -> None:
    """Refuse gene names that a spreadsheet has turned into dates."""
    if dates := _find_dates(genes):
        raise InputError(f"{_explain_dates(dates)} Restore the names from the original file.")


def _warn_about_dates(genes: list[str], file: Path) -> set[str]:
    """Return the names that are dates, with a warning that they are left out."""
    if dates := _find_dates(genes):
        warnings.warn(f"{file}: {_explain_dates(dates)} Left those rows out.", stacklevel=3)
    return set(dates)


def read_gene_list(
    path: FilePath,
    *,
    genes: Iterable[str] | None = None,
    column: str | None = None,
    skip_dates: bool = False,
) -> list[str]:
    """Read gene names, one a line or from a column of a table.

    Parameters
    ----------
    path : path-like
        Text or GMT, plain or gzipped; xlsx; or Parquet.
    genes : iterable of str, optional
        The names in the data. The column that has the most of them is read, and they are
        returned as the data spells them. Names that the data lacks stay in the list.
    column : str, optional
        The column to read. Without it or `genes`, the first whose heading says that it names
        genes (``gene``, ``probe``, ``symbol``, ``feature``...), or else the first.
        In a GMT file with several gene sets, the name of the set.
    skip_dates : bool, default=False
        Whether to leave out, with a warning, names that a spreadsheet turned into dates. By
        default they are an error.

    Returns
    -------
    list of str
        The names in the file's order, each once.
    """
    known = [] if genes is None else list(genes)
    keys = set(map(normalize_gene, known))
    with guard_file(path) as file:
        if detect_format(file) is gmt.FORMAT:
            names = gmt.read_gene_set(file, column)
        elif column is None:
            names = _find_gene_column(_read_columns(file), keys)
        else:
            names = _find_by_name(_read_columns(file), column)[1:]
        names = list(dict.fromkeys(filter(None, _clear_missing(names))))
        if not names:
            raise InputError("The file holds no gene names.")
        if skip_dates:
            dates = _warn_about_dates(names, file)
            names = [name for name in names if name not in dates]
        else:
            check_no_dates(names)
    spelling = match_genes(names, known)
    return [spelling.get(name, name) for name in names]


def read_identifier_map(
    path: FilePath,
    *,
    source: str | None = None,
    target: str | None = None,
    identifiers: Iterable[str] | None = None,
) -> pd.Series:
    """Read a table that gives each probe's gene, or maps any identifiers to others.

    Parameters
    ----------
    path : path-like
        A table: text, plain or gzipped; xlsx; or Parquet.
    source, target : str, optional
        The columns to map from and to. By default, from the one headed ``probe`` or ``ID`` to
        the one headed ``symbol`` or ``gene``; without such headings, from the first to the second.
    identifiers : iterable of str, optional
        The names in the data. Without `source`, the column that has the most of them is the
        source.

    Returns
    -------
    Series of str
        The targets, indexed by source. Rows that lack either are left out, and so, with a
        warning, are targets that a spreadsheet turned into dates, and the few sources that have
        several targets.

    Raises
    ------
    InputError
        If more than 2% of the sources have several targets.
    """
    with guard_file(path) as file:
        columns = _read_columns(file)
        if len(columns) < 2:
            raise InputError("An identifier map needs two columns, such as probe and gene.")
        if source is target is None and _lacks_header(columns):
            columns = [[f"column {j + 1}", *cells] for j, cells in enumerate(columns)]
        sources = (
            _find_by_heading(columns, _PROBE_HEADING)
            if source is None
            else _find_by_name(columns, source)
        )
        if source is None and identifiers is not None:
            keys = set(map(normalize_gene, identifiers))
            sources = max([sources, *columns], key=lambda cells: _count_known(cells, keys))
        others = [cells for cells in columns if cells is not sources]
        targets = (
            _find_by_heading(others, _SYMBOL_HEADING)
            if target is None
            else _find_by_name(columns, target)
        )
        rows = zip(_clear_missing(sources[1:]), _clear_missing(targets[1:]), strict=True)
        pairs = list(dict.fromkeys(pair for pair in rows if all(pair)))
        if not pairs:
            raise InputError(f"No row has both {sources[0]!r} and {targets[0]!r}.")
        check_no_dates([pair[0] for pair in pairs])
        # Published annotation tables have dates, and the rest of such a table is valid.
        dates = _warn_about_dates([pair[1] for pair in pairs], file)
        pairs = [pair for pair in pairs if pair[1] not in dates]
        if repeated := find_duplicate_names(pair[0] for pair in pairs):
            problem = (
                f"{quote_names(repeated)} in {sources[0]!r} have more than one {targets[0]!r}."
            )
            if len(repeated) > _MAX_AMBIGUOUS_FRACTION * len(dict(pairs)):
                raise InputError(f"{problem} Keep one row for each.")
            warnings.warn(f"{file}: {problem} Left them out.", stacklevel=2)
            ambiguous = set(repeated)
            pairs = [pair for pair in pairs if pair[0] not in ambiguous]
    return pd.Series(dict(pairs), name=targets[0]).rename_axis(sources[0])


def _find_gene_column(columns: list[list[str]], keys: set[str]) -> list[str]:
    """Return the column with the most of `keys`, or else with a heading for genes."""
    first_row = [cells[0] for cells in columns]
    has_heading = any(cell and is_identifier_heading(cell) for cell in first_row)
    if len(columns[0]) == 1:  # Names side by side, or a header alone.
        return [] if has_heading else first_row
    cells = max(
        columns,
        key=lambda c: (_count_known(c, keys), is_gene_heading(c[0])),
    )
    has_heading |= len(columns) > 1 and not _lacks_header(columns)
    return cells[1:] if has_heading and normalize_gene(cells[0]) not in keys else cells


def _count_known(cells: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(normalize_gene, set(cells))))


def _lacks_header(columns: list[list[str]]) -> bool:
    """Check whether the first row is data, like ``1007_s_at, DDR1`` or ``TP53, 0.4``."""
    first_row = [cells[0] for cells in columns]
    if any(map(is_number, first_row)):
        return True
    is_heading = any(map(is_identifier_heading, first_row))
    return not is_heading and all(re.search(r"\d", cell) or cell.isupper() for cell in first_row)


def _find_by_heading(columns: list[list[str]], heading: re.Pattern[str]) -> list[str]:
    """Find the first column that matches `heading`, or else the first of all."""
    return max(columns, key=lambda cells: bool(heading.fullmatch(cells[0])))


def _find_by_name(columns: list[list[str]], name: str) -> list[str]:
    header = [cells[0] for cells in columns]
    return columns[header.index(find_name(name, header, "column"))]


def _clear_missing(names: list[str]) -> list[str]:
    """Blank out missing values. A single NA is a gene's name; several are R's missing value."""
    is_name = names.count("NA") == 1
    return [
        "" if (is_missing(name) or name == "---") and not (is_name and name == "NA") else name
        for name in (re.sub(r"^(\d+)\.0$", r"\1", name) for name in names)
    ]


def read_text_table(path: FilePath) -> pd.DataFrame:
    """Read a small table as text, without interpreting any cell.

    Parameters
    ----------
    path : path-like
        Text, plain or gzipped; xlsx; or Parquet. Titles and comment lines are skipped.

    Returns
    -------
    DataFrame of str
        The cells without surrounding whitespace, under the header as it is written. The index
        holds each row's number in the file.
    """
    with guard_file(path) as file:
        lines, columns = _read_numbered_columns(file)
    frame = pd.DataFrame({j: cells[1:] for j, cells in enumerate(columns)}, lines, dtype=object)
    return frame.set_axis([cells[0] for cells in columns], axis=1)


def _read_columns(path: Path) -> list[list[str]]:
    return _read_numbered_columns(path)[1]


def _read_numbered_columns(path: Path) -> tuple[list[int], list[list[str]]]:
    """Read the line numbers, and each column as text from its heading on. Rows may be ragged."""
    read_records = detect_format(path).read_records
    if read_records is None:
        table = read_table(path, "expression", ParseOptions())
        if not isinstance(table, Grid):
            return list(range(1, table.shape[1] + 1)), [["gene", *table.columns]]
        columns = [[heading, *table.get_names(j)] for j, heading in enumerate(table.header)]
        return table.lines.tolist(), columns
    entries = (entry for entry in read_records(path) if not entry[1].startswith(("#", "!", "^")))
    preview, records = peek_lines(entries)
    if not preview:
        raise InputError("The file is empty.")
    header_line, header = find_header([(line, text.split(CELL_END)) for line, text in preview])
    lines, rows, width = [], [header], len(header)
    for line, record in records:
        if line > header_line and record.strip():
            lines.append(line)
            rows.append([clean_cell(cell) for cell in record.split(CELL_END, width)[:width]])
            _limits.check_limit(len(rows) * width, _limits.MAX_TEXT_CELLS, "cells of text")
    return lines, [list(cells) for cells in zip_longest(*rows, fillvalue="") if any(cells)]
