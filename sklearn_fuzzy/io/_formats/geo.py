"""GEO series matrices: metadata of the series and its samples, then the expression table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..._names import normalize_name
from ...exceptions import InputError
from .._grid import Grid
from .._parsing import parse_records
from .._records import Lines, read_lines, split_lines, split_record
from .base import FileFormat, ParseOptions

_TABLE = "!series_matrix_table"
_SAMPLE_FIELDS = ("title", "source_name_ch1", "source_name_ch2")
# A key may hold a legend in parentheses, as in "er (0: negative; 1: positive): 1".
_KEY = r"(?:[^:;,(]|\([^()]*\))"
_KEY_AND_VALUE = re.compile(r"((?:\([^()]*\)|[^:()])*|[^:]*):(.*)", re.DOTALL)
_NEXT_CHARACTERISTIC = re.compile(rf"[;,]\s*(?=[A-Za-z]{_KEY}*(?::\s|(?<!\d):(?!//)))(?![^()]*\))")


def read_metadata_lines(path: Path) -> Lines:
    """Yield the lines of a GEO file, whose free text may be in any submitter's encoding."""
    return read_lines(path, errors="replace")


def take_until(lines: Lines, marker: str) -> Lines:
    """Yield the lines before `marker`, and refuse a file that ends without it."""
    for entry in lines:
        if entry[1][: len(marker)].lower() == marker:
            return
        yield entry
    raise InputError(f"The file is cut short: it lacks the line {marker}.")


def _read_metadata(records: Lines) -> list[list[str]]:
    return [split_record(record) for _, record in take_until(records, f"{_TABLE}_begin")]


def _read_expression(path: Path, options: ParseOptions) -> Grid:
    records = split_lines(read_metadata_lines(path), "\t")
    metadata = _read_metadata(records)
    grid = parse_records(take_until(records, f"{_TABLE}_end"), allow_titles=False)
    if not len(grid.numbers):
        urls = [u for key, *cells in metadata if key == "!Series_supplementary_file" for u in cells]
        names = ", ".join(url.rpartition("/")[2] for url in urls if url)
        raise InputError(
            "This series matrix holds no expression table, only the samples' descriptions, as is "
            "usual for sequencing studies. Take the values from the series' supplementary files"
            f"{f' ({names})' if names else ''}, and use this file as the clinical table."
        )
    grid.first_sample = 1
    return grid


def _read_clinical(path: Path, options: ParseOptions) -> Grid:
    """Collect the characteristics by key: where a sample lacks one, its later ones shift up."""
    metadata = _read_metadata(split_lines(read_metadata_lines(path), "\t"))
    accessions = {key: cells for key, *cells in metadata}.get("!Sample_geo_accession", [])
    samples = list(filter(None, accessions))
    if not samples:
        raise InputError("This series matrix lacks the line !Sample_geo_accession.")
    spellings: dict[str, str] = {}
    values: defaultdict[str, list[dict[str, None]]] = defaultdict(lambda: [{} for _ in samples])
    line_counts: Counter[str] = Counter()
    for key, *cells in metadata:
        field = key.removeprefix("!Sample_")
        if field.startswith("characteristics_") or field in _SAMPLE_FIELDS:
            default = f"{field}.{line_counts[field]}" if line_counts[field] else field
            line_counts[field] += 1
            for sample, cell in enumerate(cells[: len(samples)]):
                for heading, value in _parse_cell(cell, field, default):
                    heading = spellings.setdefault(normalize_name(heading), heading)
                    values[heading][sample][value] = None
    columns = {heading: list(map("; ".join, column)) for heading, column in values.items()}
    return Grid.from_samples(samples, columns)


def _parse_cell(cell: str, field: str, default_heading: str) -> Iterator[tuple[str, str]]:
    """Yield the heading and value of each characteristic in `cell`."""
    is_characteristic = field not in _SAMPLE_FIELDS
    channel = "" if field.endswith("_ch1") else f"_{field.rpartition('_')[2]}"
    parts = _NEXT_CHARACTERISTIC.split(cell) if is_characteristic else [cell]
    if ":" not in parts[0]:  # The separator was part of the key.
        parts = [cell]
    for part in filter(None, parts):
        if is_characteristic and (pair := _KEY_AND_VALUE.fullmatch(part)):
            yield pair[1].strip() + channel, pair[2].strip()
        else:
            yield default_heading, part


FORMAT = FileFormat(
    "a GEO series matrix",
    signature=r'(?i)"?!(?:series|sample)_',
    read_expression=_read_expression,
    read_clinical=_read_clinical,
    embeds_clinical=True,
)
