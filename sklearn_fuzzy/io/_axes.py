"""Orientation of a grid, and the column that names its rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from .._names import normalize_gene, normalize_name, quote_names
from .._table import find_bound_pairs
from ..exceptions import InputError
from . import _sources
from ._grid import Grid
from ._header import is_gene_heading, is_identifier_heading, is_row_numbering, is_sample_heading
from ._sample_names import pair_samples

_MANY_GENES = 1000
_MAX_CANDIDATE_COLUMNS = 20
_MAX_EXAMINED_NAMES = 2000


def detect_samples_in_rows(
    grid: Grid, name_column: int | None, samples: Sequence[str], features: Sequence[str]
) -> bool:
    """Decide whether the rows are samples, given names that the table is expected to have."""
    for for_rows, for_columns in _collect_evidence(grid, name_column or 0, samples, features):
        if max(for_rows, for_columns) > 2 * min(for_rows, for_columns):
            return for_rows > for_columns
    in_rows = _guess_from_layout(grid, name_column)
    if in_rows is None:
        raise InputError(_explain_ambiguity(grid, name_column or 0, samples, features))
    return in_rows


def _collect_evidence(
    grid: Grid, name_column: int, samples: Sequence[str], features: Sequence[str]
) -> Iterator[tuple[float, float]]:
    """Yield the evidence for samples in rows and in columns, most reliable first."""
    if samples:
        keys = set(map(normalize_name, samples))
        in_header = len(keys.intersection(map(normalize_name, grid.header)))
        _, in_rows = find_best_column(grid, samples, normalize_name)
        # Numbered samples can match numbered probes too, but only a small fraction of them.
        yield in_rows / len(grid.numbers), in_header / len(grid.header)
        yield in_rows, in_header
    if features:
        keys = set(map(normalize_gene, features))
        in_header = len(keys.intersection(map(normalize_gene, grid.header)))
        yield in_header, find_best_column(grid, features, normalize_gene)[1]
    rows = grid.get_names(name_column)[:_MAX_EXAMINED_NAMES]
    header = grid.header[name_column + 1 :][:_MAX_EXAMINED_NAMES]
    if samples:
        yield len(pair_samples(rows, samples).pairs), len(pair_samples(header, samples).pairs)
    sample_pattern, gene_pattern = _sources.SAMPLE_IDENTIFIER, _sources.GENE_IDENTIFIER
    yield _match_most(sample_pattern, rows), _match_most(sample_pattern, header)
    yield _match_most(gene_pattern, header), _match_most(gene_pattern, rows)


def _match_most(pattern: re.Pattern[str], names: list[str]) -> bool:
    return 2 * sum(map(bool, map(pattern.fullmatch, names))) > len(names)


def find_best_column(
    grid: Grid, names: Sequence[str], normalize: Callable[[str], str]
) -> tuple[int, int]:
    """Find the column that holds the most of `names`, and their count."""
    keys = set(map(normalize, names))
    if not keys:
        return 0, 0
    candidates = [
        column
        for column in sorted({0, *grid.verbatim, *grid.text.by_column})
        if column == 0 or is_identifier_heading(grid.header[column]) or grid.is_text(column)
    ][:_MAX_CANDIDATE_COLUMNS]
    counts = [len(keys.intersection(map(normalize, set(grid.get_names(j))))) for j in candidates]
    return candidates[int(np.argmax(counts))], max(counts)


def find_name_column(grid: Grid, features: Sequence[str]) -> int | None:
    """Find the column that names the rows, from the table alone. It is none of `features`."""
    headed = [
        column
        for column in grid.verbatim
        if is_identifier_heading(grid.header[column])
        and (grid.header[column] or (column == 0 and not grid.is_blank(column)))
    ]
    distinct = [column for column in headed if _is_mostly_distinct(grid.get_names(column))]
    later = [column for column in distinct if column > 0]
    heading, names = grid.header[0], grid.get_names(0)
    is_feature = normalize_name(heading) in set(map(normalize_name, features))
    if is_row_numbering(heading, names) and not is_feature:
        column = skip_row_numbers(grid, later)
        if column or is_identifier_heading(heading):  # Otherwise "x" may be a variable.
            return column
    is_description = 2 * sum(" " in name for name in names) > len(names)
    may_describe = is_gene_heading(heading) or not (is_identifier_heading(heading) or is_feature)
    if later and is_description and may_describe:
        return later[0]
    if 0 in distinct:
        return 0
    if not is_feature and 0 not in chain(*find_bound_pairs(grid.header).values()):
        if grid.is_text(0) and _is_mostly_distinct(names):
            return 0
        is_padded = any(len(name) > 1 and name[0] == "0" for name in names)
        if is_padded and all(map(str.isdecimal, names)) and _is_mostly_distinct(names):
            return 0
        if is_counter(grid, 0):
            return later[0] if later else 0
    # A column called "case" or "gene" with few values is a variable, unless it comes first.
    return next((j for j in headed if j == 0 or j in distinct), None)


def is_counter(grid: Grid, column: int) -> bool:
    """Check whether a column holds row numbers, or increasing integers."""
    names = grid.get_names(column)
    is_increasing = len(names) > 5 and bool(np.all(np.diff(grid.numbers[:, column]) > 0))
    return is_row_numbering(grid.header[column], names) or (
        is_increasing and all(map(str.isdecimal, names))
    )


def skip_row_numbers(grid: Grid, headed_columns: list[int]) -> int:
    """Find the names after a column of row numbers, or return 0 if there are none."""
    is_consecutive = bool(np.all(np.diff(grid.numbers[:, 0]) == 1))
    for column in headed_columns:
        names = grid.get_names(column)
        # Integers with gaps may be Entrez identifiers, beside symbols that repeat.
        is_sample_key = is_sample_heading(heading := grid.header[column]) or heading.lower() == "id"
        if is_consecutive or is_sample_key or len(set(names) - {""}) == len(names):
            return column
    names = grid.get_names(1) if len(grid.header) > 1 and grid.is_text(1) else []
    is_name = len(set(names) - {""}) == len(names) > 10 and not any(" " in n for n in names)
    return int(is_name)


def _is_mostly_distinct(names: list[str]) -> bool:
    return len(set(names)) > 0.8 * len(names)


def _guess_from_layout(grid: Grid, name_column: int | None) -> bool | None:
    if name_column is None or find_bound_pairs(grid.header):
        return True
    heading = grid.header[name_column]
    is_headed = is_sample_heading(heading) or is_gene_heading(heading)
    row_count, column_count = grid.numbers.shape
    if max(row_count, column_count) >= max(_MANY_GENES, 3 * min(row_count, column_count)):
        # The first cell may name either axis, so "sample" above 20,000 rows decides nothing.
        if row_count > column_count and is_sample_heading(heading):
            return True if row_count < 5 * _MANY_GENES else None
        if not is_headed:
            axis = "rows" if row_count > column_count else "columns"
            grid.notes.append(f"Took the {max(row_count, column_count):,} {axis} to be the genes.")
        return row_count < column_count
    if is_headed:
        return is_sample_heading(heading)
    has_gene_annotation = any(map(_sources.GENE_TABLE_HEADING.fullmatch, grid.header))
    return False if has_gene_annotation else None


def _explain_ambiguity(
    grid: Grid, column: int, samples: Sequence[str], features: Sequence[str]
) -> str:
    header = grid.header[:column] + grid.header[column + 1 :]
    searches = "".join(
        f" Looking for the {kind} {quote_names(names, 3)} did not settle it."
        for kind, names in (("samples", samples), ("features", features))
        if names
    )
    return (
        f"Cannot tell whether the samples are the rows ({quote_names(grid.get_names(column), 3)}) "
        f"or the columns ({quote_names(header, 3)}).{searches} Set the option samples_in "
        "(--samples-in) to 'rows' or 'columns', or write 'sample' or 'gene' above the row names."
    )
