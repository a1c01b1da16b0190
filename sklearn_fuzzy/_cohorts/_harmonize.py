"""A common scale for cohorts from different platforms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import io
from ._matrix import get_numeric_mask, take_values


def standardize_cohort(
    expression: pd.DataFrame,
    scale: str,
    probe_genes: pd.Series | None = None,
    strata: pd.Series | None = None,
) -> pd.DataFrame:
    """Compute each gene's z-scores on the log scale, without labels.

    The probes of a gene are averaged, and each stratum is centered. Columns that are not numeric
    or do not vary are left out.
    """
    from ..preprocessing import CountNormalizer, ScaleConverter

    is_numeric = get_numeric_mask(expression)
    values = take_values(expression, is_numeric)
    if scale != "log":
        converter = CountNormalizer() if scale == "counts" else ScaleConverter(scale=scale)
        values = np.asarray(converter.fit_transform(values))
    table = pd.DataFrame(values, expression.index, expression.columns[is_numeric])
    if probe_genes is not None:
        table = table.T.groupby(probe_genes, sort=False).mean().T
    is_variable = table.max() > table.min()
    if strata is not None:
        table = table - table.groupby(strata.to_numpy()).transform("mean")
    spreads = table.std()
    table = ((table - table.mean()) / spreads).astype(np.float32)
    return table.loc[:, is_variable & (spreads > 0)]


def restrict_to_shared_genes(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Keep the genes that every table has, in the order and spelling of the first."""
    spellings = [io.match_genes(tables[0].columns, table.columns) for table in tables]
    shared = [gene for gene in tables[0].columns if all(gene in found for found in spellings)]
    return [
        table[[found[gene] for gene in shared]].set_axis(shared, axis=1)
        for table, found in zip(tables, spellings, strict=True)
    ]
