"""Write a set of result files atomically: all of them, or none."""

import json
import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from .. import io
from ..exceptions import InputError

RESULTS_FILE = "results.json"


class _Manifest(msgspec.Struct):
    files: list[str]


def check_writable(directory: Path) -> None:
    """Reject, ahead of a long run, a directory that could not take its results."""
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"Cannot write the results to {directory}: {existing} is not a directory.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write the results to {directory}: {existing} is read-only.")


def check_no_input_overwrite(inputs: Iterable[Any], outputs: Iterable[Path]) -> None:
    """Reject outputs that are files which the run reads. Inputs in memory are skipped."""
    files = [
        path for path in inputs if isinstance(path, str | os.PathLike) and os.path.exists(path)
    ]
    for output in filter(Path.exists, outputs):
        if any(map(output.samefile, files)):
            raise InputError(f"The results would replace the input {output}. Write them elsewhere.")


def list_previous_outputs(directory: Path) -> list[str]:
    """List the files that an earlier run recorded in the directory's ``results.json``."""
    try:
        recorded = msgspec.json.decode((directory / RESULTS_FILE).read_bytes(), type=_Manifest)
    except (OSError, msgspec.DecodeError):
        return []
    # Intersecting with the listing keeps an edited manifest from naming a file elsewhere.
    paths = (path for pattern in ("*", "figures/*", "tables/*") for path in directory.glob(pattern))
    present = {path.relative_to(directory).as_posix() for path in paths if path.is_file()}
    return sorted(present.intersection(recorded.files))


def write_output_directory(
    directory: Path, results: Any, files: Mapping[str, str | pd.DataFrame], inputs: Iterable[Any]
) -> None:
    """Write ``results.json`` and ``files``, and remove the other outputs of an earlier run."""
    content = convert_to_json_types(results) | {"files": [RESULTS_FILE, *files]}
    previous_outputs = list_previous_outputs(directory)
    check_no_input_overwrite(
        inputs, (directory / name for name in (*content["files"], *previous_outputs))
    )
    files = {RESULTS_FILE: format_json(content), **files}
    write_files_atomically(directory, files, stale=previous_outputs)


def write_files_atomically(
    directory: Path, files: Mapping[str, str | pd.DataFrame], stale: Iterable[str] = ()
) -> None:
    """Write ``files`` and remove the ``stale`` ones, or on any failure change nothing.

    Both are named by their paths relative to ``directory``.
    """
    for name in files:
        if (directory / name).is_dir():
            raise InputError(f"Cannot write {directory / name}: it is a directory.")
        check_writable((directory / name).parent)
    names = [
        *files,
        *(name for name in stale if name not in files and (directory / name).is_file()),
    ]
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".writing-") as temporary:
        for index, content in enumerate(files.values()):
            if isinstance(content, str):
                io.write_text(Path(temporary, str(index)), content)
            else:
                io.write_csv(content, Path(temporary, str(index)))
        moves = []
        for index, name in enumerate(names):
            if os.path.lexists(directory / name):
                moves.append((directory / name, Path(temporary, f"previous-{index}")))
            if name in files:
                (directory / name).parent.mkdir(exist_ok=True)
                moves.append((Path(temporary, str(index)), directory / name))
        _move_all_or_none(moves)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    started = []
    try:
        for source, destination in moves:
            started.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(started):
            if not os.path.lexists(source):
                destination.replace(source)
        raise


def format_json(results: Any) -> str:
    """Format results as strict JSON, in which a value that is not finite is null."""
    content = convert_to_json_types(results)
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def convert_to_json_types(value: Any) -> Any:
    """Convert nested structs, mappings, sequences and NumPy values to the types of JSON."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value, enc_hook=convert_to_json_types)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_types(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
