"""Atomic file output, with names that stay text in a spreadsheet."""

import glob
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..exceptions import InputError
from ._cells import FORMULA, NUMBER

_TOKEN_LENGTH = 12
_STALE_AFTER_SECONDS = 600


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block ends without error.

    Parameters
    ----------
    path : path-like
        The file to create or replace. Missing directories are created.

    Yields
    ------
    Path
        A path in the same directory, with the same suffix.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {target}: it exists, and is not an ordinary file.")
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_files(target)
    temporary = target.with_name(f".{uuid.uuid4().hex[:_TOKEN_LENGTH]}.{target.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _remove_stale_files(target: Path) -> None:
    """Remove the temporary files of killed writers. A recent one may have a live writer."""
    for path in target.parent.glob(f".{'[0-9a-f]' * _TOKEN_LENGTH}.{glob.escape(target.name)}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_AFTER_SECONDS:
                path.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically.

    Parameters
    ----------
    path : path-like
        The file to create or replace.
    text : str
        Its contents.
    """
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], *, index: bool = False) -> None:
    """Write a table as CSV atomically.

    Text that a spreadsheet would run as a formula, such as ``=1+1``, gets an apostrophe in
    front. The readers of this package take it off again.

    Parameters
    ----------
    frame : DataFrame
        The table.
    path : path-like
        The file to create or replace.
    index : bool, default=False
        Whether to write the row names as the first column.
    """
    safe = frame.rename(index=_escape_formula, columns=_escape_formula)
    safe.index.names = [_escape_formula(name) for name in frame.index.names]
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(
                position, frame.iloc[:, position].astype(object).map(_escape_formula).array
            )
    with atomic_path(path) as temporary:
        # With both characters in the line end, a cell that holds either one is quoted.
        safe.to_csv(temporary, index=index, encoding="utf-8", lineterminator="\r\n")


def _escape_formula(cell: Any) -> Any:
    if isinstance(cell, str) and FORMULA.match(cell) and not re.fullmatch(NUMBER, cell):
        return "'" + cell
    return cell
