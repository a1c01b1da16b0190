"""GMT files: a gene set on each line, after its name and description."""

from pathlib import Path

from ..._names import find_name, quote_names
from ...exceptions import InputError
from .._records import read_lines, split_lines, split_record
from .base import FileFormat


def read_gene_set(path: Path, name: str | None) -> list[str]:
    """Read the genes of the set called `name`, or of the only set."""
    rows = (split_record(record) for _, record in split_lines(read_lines(path), "\t"))
    sets = {row[0]: row[2:] for row in rows if row[0]}
    if name is not None:
        return sets[find_name(name, list(sets), "gene set")]
    if len(sets) > 1:
        raise InputError(
            f"This GMT file holds {len(sets):,} gene sets: {quote_names(sets, 3)}. Keep the line "
            "of one set, or name it with the option column of read_gene_list."
        )
    return next(iter(sets.values()), [])


FORMAT = FileFormat(
    "a GMT file of gene sets",
    suffixes=(".gmt",),
    usage="Give it as a gene list (--genes or --candidates), or use read_gene_list.",
)
