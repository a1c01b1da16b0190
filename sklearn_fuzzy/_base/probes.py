"""Assign probes to genes."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._names import label_text
from .._parameters import check_option
from .._table import NUMERIC, Schema
from ..exceptions import InputError

ProbeMap: TypeAlias = Mapping[Any, Any] | pd.Series


def assign_genes(
    schema: Schema, mapping: ProbeMap | None, unmapped: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gene code of each feature, -1 if it is dropped, and the gene names."""
    check_option("unmapped", unmapped, ("drop", "keep"))
    if mapping is None:
        return np.arange(len(schema)), schema.names
    if not isinstance(mapping, Mapping | pd.Series):
        raise InputError(f"mapping must be a dict or a Series; got {type(mapping).__name__}.")
    gene_of = _read_mapping(mapping)
    genes = np.array(list(map(gene_of.get, schema.names.tolist())), dtype=object)
    is_probe = schema.kinds == NUMERIC
    is_mapped = is_probe & pd.notna(genes)
    if not is_mapped.any():
        raise InputError(
            f"mapping has none of the numeric features of X. X has {schema.names[:3].tolist()}; "
            f"mapping has {list(gene_of)[:3]}."
        )
    if conflicts := set(schema.names[~is_probe]).intersection(genes[is_mapped]):
        raise InputError(f"{min(conflicts)!r} is both a gene in mapping and a non-numeric feature.")
    own_name = ~is_mapped if unmapped == "keep" else ~is_probe
    genes[own_name] = schema.names[own_name]
    codes, names = pd.factorize(genes)
    return codes, np.asarray(names, dtype=object)


def _read_mapping(mapping: ProbeMap) -> dict[str, str]:
    """Convert probes and genes to text, without the probes that have no gene."""
    probes = _convert_to_text(mapping.keys())
    genes = _convert_to_text(mapping if isinstance(mapping, pd.Series) else mapping.values())
    pairs = list(compress(zip(probes, genes, strict=True), genes))
    gene_of = dict(pairs)
    if len(gene_of) < len(pairs):
        for probe, gene in pairs:
            if gene_of[probe] != gene:
                raise InputError(f"mapping gives the probe {probe!r} more than one gene.")
    return gene_of


def _convert_to_text(labels: Any) -> list[str]:
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    return values if set(map(type, values)) == {str} else list(map(label_text, values))


def select_first_per_gene(ranked: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Keep the highest-ranked feature of each gene, in the order of ``ranked``."""
    return ranked[np.sort(np.unique(codes[ranked], return_index=True)[1])]
