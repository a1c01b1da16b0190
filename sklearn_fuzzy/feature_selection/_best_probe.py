"""Supervised selection of one probe for each gene."""

from typing import Any, Self

from .._base.probes import ProbeMap, assign_genes, select_first_per_gene
from .._base.selector import RankingSelector
from .._table import FeatureTypes, read_table
from ._margin import MEMBAS


class BestProbeSelector(RankingSelector):
    """Keep, for each gene, the probe that `MEMBAS` ranks highest.

    It uses the labels, so put it in the pipeline that is cross-validated: run once on all the
    samples, it gives later estimates an optimistic bias. The output keeps the probes' names.
    Categorical and interval features are always kept.

    Parameters
    ----------
    mapping : mapping or Series, optional
        Each probe's gene. Without it, every probe is a gene of its own.
    unmapped : {"drop", "keep"}, default="drop"
        What to do with the probes that have no gene.
    membership, class_weight, rival, feature_types
        As in `MEMBAS`.

    Attributes
    ----------
    selected_features_ : ndarray of str
        The probes kept, best first.
    genes_ : ndarray of str
        The gene of each of them.
    margins_ : ndarray of shape (n_features,)
        Every feature's margin.

    See Also
    --------
    ProbeCollapser : Combines the probes of each gene without the labels.

    References
    ----------
    .. [1] "Fuzzy logic selection as a new reliable tool to identify molecular grade signatures in
       breast cancer: the INNODIAG study", BMC Medical Genomics, 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fuzzy import BestProbeSelector
    >>> X = pd.DataFrame({"p1": [1.0, 2, 8, 9], "p2": [5.0, 2, 4, 3], "p3": [1.0, 0, 3, 5]})
    >>> mapping = {"p1": "ESR1", "p2": "ESR1", "p3": "AURKA"}
    >>> BestProbeSelector(mapping).fit_transform(X, [0, 0, 1, 1]).columns.tolist()
    ['p1', 'p3']
    """

    def __init__(
        self,
        mapping: ProbeMap | None = None,
        *,
        unmapped: str = "drop",
        membership: str = "gaussian",
        class_weight: str | None = "balanced",
        rival: str = "mean",
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.mapping = mapping
        self.unmapped = unmapped
        self.membership = membership
        self.class_weight = class_weight
        self.rival = rival
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Rank the probes and keep the best of each gene.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            One column for each probe.
        y : array-like of shape (n_samples,)
            Two or more classes.
        sample_weight : array-like of shape (n_samples,), optional
            Frequencies: a weight of 2 is equivalent to repeating the row.

        Returns
        -------
        self
        """
        table = read_table(self, X, reset=True)
        codes, genes = assign_genes(table.schema, self.mapping, self.unmapped)
        ranker = MEMBAS(
            len(codes), membership=self.membership, class_weight=self.class_weight, rival=self.rival
        ).fit(table, y, sample_weight)
        self.margins_ = ranker.margins_
        ranked = ranker.selected_indices_
        self.selected_indices_ = select_first_per_gene(ranked[codes[ranked] >= 0], codes)
        self.genes_ = genes[codes[self.selected_indices_]]
        return self
