"""Text files as numbered lines, and as records: rows whose cells are joined by `CELL_END`."""

import csv
import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from ..exceptions import InputError
from . import _limits

FilePath = str | os.PathLike[str]
Lines = Iterator[tuple[int, str]]

CELL_END = "\x1f"  # ASCII's unit separator, which str.strip treats as whitespace.
BLOCK_LENGTH = 1 << 20

_SIZE_ESTIMATE_LENGTH = 4 << 20  # Characters read before the size of the whole is estimated.
_HEAD_LENGTH = 1 << 14
_QUOTED = re.compile(r'"(?:[^"\\]|\\"?)*"')
_BLANK = re.compile(r'[\s,;"]*')


@contextmanager
def guard_file(path: FilePath) -> Iterator[Path]:
    """Check the file's size, and prefix its path to each `InputError` raised in the block."""
    file = Path(path)
    try:
        _limits.check_limit(file.stat().st_size, _limits.MAX_BYTES, "bytes")
        yield file
    except UnicodeDecodeError:
        raise InputError(
            f"{file}: The file is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file}: The file cannot be read as gzip ({error}).") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def read_head(path: Path) -> str:
    """Read the start of a text file, to recognize its format."""
    with path.open("rb") as raw, _open_text(path, raw, "replace") as text:
        return text.read(_HEAD_LENGTH).lstrip()


def read_lines(path: Path, errors: str = "strict") -> Lines:
    """Yield the file's numbered lines. `errors` is the error handler of the UTF-8 codec."""
    with path.open("rb") as raw, _open_text(path, raw, errors) as text:
        length = number = 0
        is_estimated = False
        while line := text.readline(_limits.MAX_LINE_LENGTH + 1):
            number += 1
            length += len(line)
            _limits.check_text(number, len(line), length)
            if not is_estimated and length > _SIZE_ESTIMATE_LENGTH:
                # Counting is much faster than parsing, so a table near the limit is counted first.
                width = 1 + max(map(_QUOTED.sub("", line).count, "\t;,"))
                cell_count = width * number * path.stat().st_size / raw.tell()
                if cell_count > _limits.MAX_CELLS / 2 or length > 20 * raw.tell():
                    _check_cell_count(path, width)
                is_estimated = True
            if "\0" in line:
                raise InputError(
                    f"Line {number} holds a NUL character, so the file is not plain UTF-8 text. "
                    "Save it as 'CSV UTF-8' or as .xlsx."
                )
            yield number, line


def _open_binary(path: Path, raw: io.BufferedReader) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw


def _open_text(path: Path, raw: io.BufferedReader, errors: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(_open_binary(path, raw), encoding="utf-8-sig", errors=errors)


def _check_cell_count(path: Path, width: int) -> None:
    row_count = 0
    with path.open("rb") as raw, _open_binary(path, raw) as file:
        while chunk := file.read(BLOCK_LENGTH):
            row_count += chunk.count(b"\n")
            _limits.check_shape(row_count, width)
            _limits.check_limit(file.tell(), _limits.MAX_BYTES, "bytes")


def peek_lines(lines: Lines) -> tuple[list[tuple[int, str]], Lines]:
    """Return enough non-blank lines to detect the layout, and an iterator over all lines."""
    consumed, preview, length = [], [], 0
    for entry in lines:
        consumed.append(entry)
        if not _BLANK.fullmatch(entry[1]):
            preview.append(entry)
            length += len(entry[1])
        if len(preview) >= 500 or (len(preview) >= 8 and length > BLOCK_LENGTH // 16):
            break
    return preview, chain(consumed, lines)


def read_delimited(path: Path, *, allow_spaces: bool, errors: str = "strict") -> tuple[Lines, str]:
    """Return a delimited file's records and its separator."""
    preview, lines = peek_lines(read_lines(path, errors))
    separator = (
        _detect_separator(preview, "\t;,")
        or _detect_separator(preview, "| " if allow_spaces else "")
        or "\t"
    )
    return split_lines(lines, separator), separator


def _detect_separator(preview: list[tuple[int, str]], candidates: str) -> str | None:
    """Choose the separator that splits the most lines into the same number of cells."""
    lines = [_QUOTED.sub("x", line).strip(" \n") for _, line in preview]
    lines = [line for line in lines if not line.startswith("#")] or lines
    best, best_votes = None, 0
    for separator in candidates:
        counts = [line.count(separator) for line in lines]
        votes = max(Counter(filter(None, counts)).values(), default=0)
        below_titles = counts[len(counts) // 2 :]
        if votes > best_votes and 2 * sum(map(bool, below_titles)) >= len(below_titles):
            best, best_votes = separator, votes
    return best


def split_lines(lines: Lines, separator: str) -> Lines:
    """Convert lines to records. Only the quoted part of a line goes through the csv module."""
    # R's write.table escapes a quote with a backslash, where CSV doubles it.
    cell = rf'(?:"(?:[^"\\]|\\"|\\(?!"))*"|[^"{separator}]*)'
    backslash_line = re.compile(rf"{cell}(?:[{separator}]{cell})*\s*")
    for number, line in lines:
        if CELL_END in line:
            raise InputError(f"Line {number} holds a control character.")
        if '"' not in line:
            yield number, line.rstrip("\n").replace(separator, CELL_END)
            continue
        if '\\"' in line and backslash_line.fullmatch(line):
            line = line.replace('\\"', '""')
        is_multiline = line.count('"') % 2 == 1
        cut = -1 if is_multiline else line.find(separator, line.rfind('"'))
        head, tail = (line, "") if cut < 0 else (line[:cut], line[cut:].rstrip("\n"))
        source = chain([head], (text for _, text in lines) if is_multiline else ())
        try:
            cells = next(
                csv.reader(source, delimiter=separator, skipinitialspace=True, strict=is_multiline)
            )
        except csv.Error as error:
            raise InputError(f"The quotes on line {number} do not pair up ({error}).") from None
        yield number, CELL_END.join(cells) + tail.replace(separator, CELL_END)


def split_record(record: str) -> list[str]:
    """Split a record into cells without surrounding whitespace."""
    return [cell.strip() for cell in record.split(CELL_END)]
