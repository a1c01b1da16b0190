"""GEO SOFT files. A DataSet (GDS) holds both tables, and a platform (GPL) a probe map."""

from collections import defaultdict
from pathlib import Path

from ...exceptions import InputError
from .._grid import Grid
from .._parsing import parse_records
from .._records import Lines, read_delimited, split_lines
from .base import FileFormat, ParseOptions
from .geo import read_metadata_lines, take_until


def _read_subsets(lines: Lines) -> list[dict[str, str]]:
    """Read the attributes of each subset of samples, up to the start of the table."""
    entities: list[dict[str, str]] = []
    for _, line in take_until(lines, "!dataset_table_begin"):
        key, _, value = (part.strip() for part in line.partition("="))
        if key.lower() in ("^series", "^platform", "^sample", "^annotation"):
            raise InputError(
                "This is a GEO SOFT file of a series or a platform, and only those of DataSets "
                "(GDS) are read. Download the series matrix file instead."
            )
        if key.startswith("^"):
            entities.append({})
        elif key.startswith("!subset_"):
            entities[-1][key.removeprefix("!subset_")] = value
    return [entity for entity in entities if {"type", "description", "sample_id"} <= set(entity)]


def _read_expression(path: Path, options: ParseOptions) -> Grid:
    lines = read_metadata_lines(path)
    _read_subsets(lines)
    records = split_lines(take_until(lines, "!dataset_table_end"), "\t")
    grid = parse_records(records, decimal=".", allow_titles=False)
    # The "full" variant appends gene annotations to the samples.
    grid.header[2:] = [name if name.startswith("GSM") else "" for name in grid.header[2:]]
    grid.first_sample = 2
    return grid


def _read_clinical(path: Path, options: ParseOptions) -> Grid:
    labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for subset in _read_subsets(read_metadata_lines(path)):
        members = map(str.strip, subset["sample_id"].split(","))
        labels[subset["type"]] |= dict.fromkeys(members, subset["description"])
    samples = list(dict.fromkeys(sample for column in labels.values() for sample in column))
    columns = {name: [column.get(s, "") for s in samples] for name, column in labels.items()}
    return Grid.from_samples(samples, columns)


FORMAT = FileFormat(
    "a GEO SOFT file",
    signature=r"(?i)\^(?:database|dataset|series|platform|sample|annotation)\b",
    read_expression=_read_expression,
    read_clinical=_read_clinical,
    read_records=lambda path: read_delimited(path, allow_spaces=False, errors="replace")[0],
    embeds_clinical=True,
)
