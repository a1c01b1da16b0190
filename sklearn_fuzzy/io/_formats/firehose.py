"""Tables of the Broad GDAC Firehose: a row of sample names, then a row that names each measure."""

from itertools import chain
from pathlib import Path

from ..._names import find_name, quote_names
from .._cells import is_number
from .._grid import Grid
from .._parsing import parse_records
from .._records import read_lines, split_lines, split_record
from .._sources import FIREHOSE_COUNT_MEASURES
from .base import FileFormat, ParseOptions


def _read_expression(path: Path, options: ParseOptions) -> Grid:
    records = (entry for entry in split_lines(read_lines(path), "\t") if entry[1].strip())
    header, second = next(records), next(records, (2, ""))
    measures = split_record(second[1])
    has_measures = len(measures) > 1 and not any(map(is_number, measures[1:]))
    preamble = [header] if has_measures else [header, second]
    grid = parse_records(chain(preamble, records), decimal=".", allow_titles=False)
    grid.first_sample = 1
    if has_measures:
        available = list(dict.fromkeys(filter(None, measures[1:])))
        chosen = find_name(options.layer or available[0], available, "layer")
        grid.scale = "counts" if chosen in FIREHOSE_COUNT_MEASURES else None
        # The readers skip a column whose heading is empty.
        for column, measure in enumerate(measures[1 : len(grid.header)], start=1):
            if measure != chosen:
                grid.header[column] = ""
        if others := [measure for measure in available if measure != chosen]:
            grid.notes.append(
                f"Read the measure {chosen!r}, not {quote_names(others)}. The option layer "
                "(--layer) selects another."
            )
    return grid


FORMAT = FileFormat(
    "a Firehose table",
    signature=r'"?Hybridization REF"?\t',
    read_expression=_read_expression,
    has_layers=True,
    usage="Give it as the expression table.",
)
