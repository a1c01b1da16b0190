"""Genomic grade index."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._base.selector import check_selection_size
from ..exceptions import InputError
from ._gene_rule import GeneRule, compute_observed_mean, select_most_correlated


class GenomicGradeIndex(GeneRule):
    """Sum the genes that are up in high grade, and subtract those that are up in low grade.

    The sum is scaled so that the training patients of ``classes_[0]`` (grade 1) average -1 and
    those of ``classes_[1]`` (grade 3) average +1.

    Parameters
    ----------
    n_features_to_select : int or None, default=97
        How many of the genes most correlated with the grade to use. None uses all.
    up, down : list of str, optional
        A published list to use instead: the genes higher, and lower, in ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    selected_features_ : ndarray of str
        The genes.
    signs_ : ndarray of shape (n_selected,)
        +1 for a gene that is added and -1 for one that is subtracted.
    means_ : ndarray of shape (n_selected,)
        Training means, which replace missing values.
    class_sums_ : ndarray of shape (2,)
        Each class's mean sum, with the genes measured from ``means_``.

    See Also
    --------
    TemplateClassifier : The rule of the 70-gene signature.

    References
    ----------
    .. [1] C. Sotiriou et al., "Gene expression profiling in breast cancer: understanding the
       molecular basis of histologic grade to improve prognosis", Journal of the National Cancer
       Institute, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import GenomicGradeIndex
    >>> y = np.repeat([1, 3], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 100))
    >>> X[20:, :5] += 3
    >>> X[:20, 5:10] += 3
    >>> GenomicGradeIndex(10).fit(X, y).predict(X[[0, -1]]).tolist()
    [1, 3]
    """

    def __init__(
        self,
        n_features_to_select: int | None = 97,
        *,
        up: Sequence[str] | None = None,
        down: Sequence[str] | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.up = up
        self.down = down

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the genes, unless they are given, and learn the scale.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Log expression. NaN is missing, and an interval counts as its midpoint.
        y : array-like of shape (n_samples,)
            Two classes, such as grades 1 and 3.

        Returns
        -------
        self
        """
        table, codes = self._read_training(X, y)
        if self.up is None and self.down is None:
            size = check_selection_size(self.n_features_to_select, table)
            self.selected_indices_, correlations = select_most_correlated(table, codes, size)
            self.signs_ = np.where(correlations < 0, -1.0, 1.0)
        else:
            self.selected_indices_, self.signs_ = self._find_listed_genes()
        genes = self._extract_genes(table)
        self.means_ = compute_observed_mean(genes)
        self.class_sums_ = np.bincount(codes, self._compute_sums(genes)) / np.bincount(codes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the index, which is 0 if the training classes had equal sums."""
        sums = self._compute_sums(self._read_genes(X))
        low, high = self.class_sums_
        return (2 * sums - low - high) / (high - low) if high != low else np.zeros(len(sums))

    def predict(self, X: Any) -> np.ndarray:
        """Predict ``classes_[1]`` where the index is at least 0, else ``classes_[0]``."""
        high = self.decision_function(X) >= 0
        return self.classes_[high.astype(np.intp)]

    def _compute_sums(self, genes: np.ndarray) -> np.ndarray:
        deviations = genes - self.means_
        deviations[np.isnan(deviations)] = 0.0
        return deviations @ self.signs_

    def _find_listed_genes(self) -> tuple[np.ndarray, np.ndarray]:
        up, down = ([] if genes is None else list(genes) for genes in (self.up, self.down))
        names = pd.Index(up + down, dtype=object)
        if names.empty or names.has_duplicates:
            raise InputError("up and down must name at least one gene, and none twice.")
        indices = pd.Index(self.schema_.names).get_indexer(names)
        if len(absent := names[indices < 0]):
            raise InputError(f"X lacks {len(absent)} of the listed genes: {list(absent[:10])}.")
        return indices, np.repeat([1.0, -1.0], [len(up), len(down)])
