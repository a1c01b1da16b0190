"""GCT files: a version, the table's size, sample annotations in version 1.3, and genes as rows."""

from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ...exceptions import InputError
from .._grid import Grid
from .._parsing import parse_records
from .._records import Lines, read_lines, split_lines, split_record
from .base import FileFormat, ParseOptions

_MISSING_ANNOTATION = "-666"  # The Connectivity Map's code.


class _Preamble(NamedTuple):
    gene_count: int
    sample_count: int
    first_sample: int
    header: tuple[int, str]
    annotations: list[list[str]]


def _read_preamble(path: Path) -> tuple[_Preamble, Lines]:
    records = (entry for entry in split_lines(read_lines(path), "\t") if entry[1].strip())
    next(records)
    line, record = next(records, (2, ""))
    sizes = record.split()
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise InputError(f"Line {line} of a GCT file should give the numbers of genes and samples.")
    # Version 1.2 has one column of descriptions, and no rows that describe the samples.
    gene_count, sample_count, gene_fields, sample_fields = [*map(int, sizes), 1, 0][:4]
    header = next(records, (line + 1, ""))
    annotations = [split_record(record) for _, record in islice(records, sample_fields)]
    return _Preamble(gene_count, sample_count, 1 + gene_fields, header, annotations), records


def _read_expression(path: Path, options: ParseOptions) -> Grid:
    preamble, records = _read_preamble(path)
    grid = parse_records(chain([preamble.header], records), allow_titles=False)
    grid.first_sample = preamble.first_sample
    shape = len(grid.numbers), sum(map(bool, grid.header[grid.first_sample :]))
    if shape != (preamble.gene_count, preamble.sample_count):
        raise InputError(
            f"The size line promises {preamble.gene_count:,} genes and {preamble.sample_count:,} "
            f"samples, but the table has {shape[0]:,} and {shape[1]:,}."
        )
    return grid


def _read_clinical(path: Path, options: ParseOptions) -> Grid:
    preamble, _ = _read_preamble(path)
    columns = slice(preamble.first_sample, preamble.first_sample + preamble.sample_count)
    samples = split_record(preamble.header[1])[columns]
    annotations = {}
    for row in preamble.annotations:
        cells = ["" if cell == _MISSING_ANNOTATION else cell for cell in row[columns]]
        annotations[row[0]] = (cells + [""] * len(samples))[: len(samples)]
    return Grid.from_samples(samples, annotations)


FORMAT = FileFormat(
    "a GCT file",
    signature=r'"?#1\.[23]"?[^\S\n]*(?:\n|$)',
    read_expression=_read_expression,
    read_clinical=_read_clinical,
    embeds_clinical=True,
)
