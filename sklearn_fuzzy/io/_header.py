"""Detection of a table's header row, and classification of its headings."""

import re
from collections import Counter
from collections.abc import Sequence

from .._names import quote_names
from .._table import find_bound_pairs, get_bound_names
from ..exceptions import InputError
from ._cells import clean_cell, is_number

Row = tuple[int, list[str]]

_SUFFIX = r"(?:s|ids?|names?|no|nr|number|code|barcode|identifier)?"
_SAMPLE_HEADING = re.compile(
    rf"(?:bcr)?(?:sample|patient|subject|case|specimen|participant|individual){_SUFFIX}"
    r"|geoaccession|gsm|barcode|(?:cases?)?submitterid"
)
_GENE_HEADING = re.compile(
    r"(?:gene|probe|probeset|feature|transcript|reporter|symbol|genesymbol|hugosymbol|hgncsymbol"
    r"|entrez|entrezgene|ensembl|ensemblgene|refseq|genbank|unigene|geneaccession|mirna)"
    rf"{_SUFFIX}|idref"
)
# R, pandas, readr and spreadsheets write these above row numbers.
_ROW_NUMBER_HEADING = re.compile(r"|index|rownames?|unnamed0|indexlevel0|x|[xv]?1|no|nr|row")
_IDENTIFIER_HEADING = re.compile(
    r"|id|name|index|rownames?|unnamed0|indexlevel0"
    rf"|{_SAMPLE_HEADING.pattern}|{_GENE_HEADING.pattern}"
)
_GENE_ANNOTATION_HEADING = re.compile(
    r"description|chr|chrom|chromosome|start|end|stop|strand|(?:gene)?length|gweight|gorder"
    r"|codeclass|(?:gene)?biotype|genetype|genedescription|accession"
)
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_ROW_NUMBER = re.compile(r"0|[1-9]\d*")


def extract_letters(heading: str) -> str:
    """Reduce `heading` to its letters and digits, in lower case."""
    return _NON_ALPHANUMERIC.sub("", heading.lower())


def is_sample_heading(heading: str) -> bool:
    """Check whether `heading` announces sample or patient names."""
    return _SAMPLE_HEADING.fullmatch(extract_letters(heading)) is not None


def is_gene_heading(heading: str) -> bool:
    """Check whether `heading` announces gene or probe identifiers."""
    return _GENE_HEADING.fullmatch(extract_letters(heading)) is not None


def is_identifier_heading(heading: str) -> bool:
    """Check whether `heading` announces names of any kind. An empty heading does."""
    return _IDENTIFIER_HEADING.fullmatch(extract_letters(heading)) is not None


def is_gene_annotation_heading(heading: str) -> bool:
    """Check whether `heading` announces a property of genes, and not a sample."""
    is_identifier = is_identifier_heading(heading) and not is_sample_heading(heading)
    return is_identifier or bool(_GENE_ANNOTATION_HEADING.fullmatch(extract_letters(heading)))


def is_row_numbering(heading: str, names: Sequence[str]) -> bool:
    """Check for distinct integers under an uninformative heading, in any order and with gaps."""
    return (
        _ROW_NUMBER_HEADING.fullmatch(extract_letters(heading)) is not None
        and all(map(_ROW_NUMBER.fullmatch, names))
        and len(set(names)) == len(names)
    )


def normalize_bound_names(header: list[str]) -> list[str]:
    """Spell the suffixes of interval bounds as the estimators expect them."""
    header = list(header)
    for name, (lower, upper) in find_bound_pairs(map(str.lower, header)).items():
        stems = {header[lower][: len(name)], header[upper][: len(name)]}
        if len(stems) == 1:
            header[lower], header[upper] = get_bound_names(*stems)
    return header


def find_header(rows: list[Row]) -> tuple[int, list[str]]:
    """Find the header's line number and headings among the first non-blank rows."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows]
    cell_counts = [len(cells) - cells.count("") for _, cells in rows]
    lower_half = sorted(cell_counts[len(cell_counts) // 2 :])
    typical_count = lower_half[len(lower_half) * 3 // 4]
    for index, (line, cells) in enumerate(rows):
        below = [cells for _, cells in rows[index + 1 :]]
        if _is_header(cells, below, cell_counts[index], typical_count):
            return line, _complete_header(cells, below)
    raise InputError("No row of the file names its columns.")


def check_header(line: int, cells: list[str]) -> None:
    """Refuse a header that consists mostly of fractional numbers."""
    fractions = [c for c in cells if re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", c)]
    if 2 * len(fractions) >= len(cells) and not is_identifier_heading(cells[0]):
        raise InputError(
            f"Line {line} holds values ({quote_names(fractions, 3)}) where the columns' names "
            "should be. Add a header."
        )


def is_units_row(rows: list[Row]) -> bool:
    """Check whether the first of `rows` has neither a name nor a number, unlike the rest."""
    if len(rows) < 2 or rows[0][1][0].strip() or any(map(is_number, rows[0][1])):
        return False
    return all(cells[0].strip() and any(map(is_number, cells)) for _, cells in rows[1:])


def _is_header(cells: list[str], below: list[list[str]], count: int, typical_count: int) -> bool:
    """Check whether a row is the header, given that all above it were titles or comments."""
    if not below:
        return True
    if cells[0].startswith("#"):
        # The last of cBioPortal's comment rows holds a display priority for each column.
        is_numeric = is_number(cells[0][1:]) and all(map(is_number, filter(None, cells[1:])))
        if is_numeric or below[0][0].startswith("#") or _starts_with_header(below):
            return False
    if not is_identifier_heading(cells[0]) and _starts_with_identifier_header(below, count):
        return False
    if count >= typical_count or (not cells[0] and count == typical_count - 1):
        return True
    if typical_count == 2:  # A title, or R's header of a single column.
        return len(cells) == 1 and _starts_with_values(below)
    return 2 * count > typical_count and not _starts_with_header(below)


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Check whether the first row looks like headings for the others."""
    first, *others = rows
    names = [cell for cell in first if cell]
    if not others or len(set(names)) < len(names) or any(map(is_number, names)):
        return False
    return is_identifier_heading(first[0]) or any(map(is_number, others[0][1:]))


def _starts_with_identifier_header(rows: list[list[str]], min_count: int) -> bool:
    """Check whether the first row is certainly a header, with a first cell such as "sample"."""
    first, *others = rows
    return (
        bool(first[0])
        and is_identifier_heading(first[0])
        and len(first) - first.count("") >= min_count
        and all(cells[0] != first[0] for cells in others)
        and _starts_with_header(rows)
    )


def _starts_with_values(rows: list[list[str]]) -> bool:
    """Check whether the first row's last cell is a value like those under it."""
    last = rows[0][-1]
    return is_number(last) or any(cells[-1] == last for cells in rows[1:])


def _complete_header(cells: list[str], below: list[list[str]]) -> list[str]:
    """Clean the headings, and insert the first one where R omits it."""
    names = [clean_cell(cell) for cell in cells]
    widths = Counter(map(len, below))
    is_one_short = bool(below) and widths.most_common(1)[0][0] == len(cells) + 1
    last = len(cells) - next(i for i, cell in enumerate([*reversed(cells), "x"]) if cell)
    if is_one_short and any(row[last] for row in below if len(row) > last):
        names.insert(0, "")
    return names
