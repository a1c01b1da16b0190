"""AnnData objects and .h5ad files, dense or sparse."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._names import find_name, label_text, match_genes
from ...exceptions import InputError
from .. import _limits
from .._header import is_gene_heading
from .base import FileFormat, ParseOptions

_RAW_LAYER = "raw"


def is_anndata(source: Any) -> bool:
    """Check for an AnnData object without importing its package."""
    return "anndata" in sys.modules and isinstance(source, sys.modules["anndata"].AnnData)


def convert_anndata(data: Any, options: ParseOptions) -> pd.DataFrame:
    """Convert `X` or a layer of an AnnData object to a frame of samples x genes."""
    layers = [name for name in data.layers if name is not None]
    layer = _choose_layer(options.layer, layers, data.raw is not None)
    holder = data if layer is None or layer in layers else data.raw
    _check_dense_size(holder.shape)
    matrix = data.layers[layer] if layer in layers else holder.X
    return _build_frame(matrix, data.obs_names, holder.var, options)


def _read_expression(path: Path, options: ParseOptions) -> pd.DataFrame:
    """Read only the requested matrix, after checking its shape."""
    with _open_file(path) as (file, read_element):
        layers = list(file.get("layers", ()))
        raw_prefix = next((prefix for prefix in ("raw/", "raw.") if f"{prefix}X" in file), None)
        layer = _choose_layer(options.layer, layers, raw_prefix is not None)
        prefix = "" if layer is None or layer in layers else raw_prefix
        element = file.get(f"layers/{layer}" if layer in layers else f"{prefix}X")
        if element is not None:
            sparse_shape = element.attrs.get("shape", element.attrs.get("h5sparse_shape"))
            _check_dense_size(element.shape if sparse_shape is None else sparse_shape)
        samples = _read_annotations(file, "obs", read_element).index
        genes = _read_annotations(file, f"{prefix}var", read_element)
        matrix = None if element is None else read_element(element)
    return _build_frame(matrix, samples, genes, options)


def _read_clinical(path: Path, options: ParseOptions) -> pd.DataFrame:
    with _open_file(path) as (file, read_element):
        return _read_annotations(file, "obs", read_element)


@contextmanager
def _open_file(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        import h5py
        from anndata.io import read_elem
    except ModuleNotFoundError as error:
        raise InputError(
            "Reading an .h5ad file needs the anndata extra. Install it with 'pip install anndata'."
        ) from error
    try:
        with h5py.File(path, "r") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern older versions of the format.
            if "obs" not in file or "var" not in file:
                raise InputError("This HDF5 file lacks the obs and var tables of AnnData.")
            yield file, read_elem
    except OSError as error:
        raise InputError(f"The file cannot be read as .h5ad ({error}).") from None


def _read_annotations(file: Any, key: str, read_element: Any) -> pd.DataFrame:
    table = read_element(file[key])
    if isinstance(table, pd.DataFrame):
        return table
    # Before anndata 0.7, the table was a record array, with its categories under uns.
    frame = pd.DataFrame(table).map(lambda c: c.decode() if isinstance(c, bytes) else c)
    for name in frame.columns:
        if (categories := file.get(f"uns/{name}_categories")) is not None:
            labels = np.atleast_1d(read_element(categories))
            frame[name] = pd.Categorical.from_codes(frame[name], labels)
    return frame.set_index(frame.columns[0])


def _choose_layer(layer: str | None, layers: list[str], has_raw: bool) -> str | None:
    available = list(dict.fromkeys([*layers, *[_RAW_LAYER] * has_raw]))
    return None if layer in (None, "X") else find_name(layer, available, "layer")


def _check_dense_size(shape: Any) -> None:
    sample_count, gene_count = map(int, shape)
    if (cell_count := sample_count * gene_count) > _limits.MAX_CELLS:
        raise InputError(
            f"The matrix is too large to hold dense: {sample_count:,} x {gene_count:,} is "
            f"{cell_count:,} cells ({8e-9 * cell_count:,.1f} GB), and the limit is "
            f"{_limits.MAX_CELLS:,} cells. Select fewer genes, or sum the cells of each patient."
        )


def _build_frame(
    matrix: Any, samples: pd.Index, genes: pd.DataFrame, options: ParseOptions
) -> pd.DataFrame:
    if matrix is None:
        raise InputError("The AnnData has no matrix X. Name a layer with layer (--layer).")
    matrix = matrix[:] if hasattr(matrix, "to_memory") else matrix  # A sparse matrix on disk.
    values = matrix.astype(float).toarray() if hasattr(matrix, "toarray") else matrix
    identifiers = [genes.index, *(genes[c] for c in genes if is_gene_heading(str(c)))]
    names = max(identifiers, key=lambda names: len(match_genes(options.genes, names)))
    return pd.DataFrame(
        np.asarray(values, dtype=float),
        index=samples.rename("sample"),
        columns=[label_text(name) for name in names],
        copy=False,
    )


FORMAT = FileFormat(
    "an AnnData file",
    suffixes=(".h5ad",),
    read_expression=_read_expression,
    read_clinical=_read_clinical,
    embeds_clinical=True,
    has_layers=True,
)
