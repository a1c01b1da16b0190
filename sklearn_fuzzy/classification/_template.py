"""Template rule of the 70-gene signature."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._base.selector import check_selection_size
from .._parameters import check_number, check_option
from .._simd.jit import compile_kernel
from .._table.labels import get_positive_index
from ._gene_rule import GeneRule, compute_observed_mean, select_most_correlated


class TemplateClassifier(GeneRule):
    """Call a patient low risk if the profile correlates with the mean low-risk profile.

    This is the rule of van 't Veer et al. (2002). To apply a published list, pass only its columns.

    Parameters
    ----------
    n_features_to_select : int or None, default=70
        How many of the genes most correlated with the outcome to use. None uses all.
    threshold : float, default=0.4
        The correlation above which a patient is low risk.
    center : "auto" or bool, default="auto"
        Whether to subtract each gene's training mean. The published rule does not, as it works
        on log ratios. On intensities or counts it would call everyone low risk, so "auto"
        centers when the mean high-risk profile would itself be called low risk.
    pos_label : label, optional
        The high-risk class; ``classes_[1]`` by default. The other class gives the template.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    selected_features_ : ndarray of str
        The genes, best first.
    template_ : ndarray of shape (n_selected,)
        The mean low-risk profile, less ``offset_``.
    offset_ : ndarray of shape (n_selected,)
        What is subtracted from each gene: its training mean, or 0.

    See Also
    --------
    GenomicGradeIndex : A signed sum of genes, scaled between two classes.

    References
    ----------
    .. [1] L. J. van 't Veer et al., "Gene expression profiling predicts clinical outcome of breast
       cancer", Nature, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import TemplateClassifier
    >>> y = np.repeat(['good', 'poor'], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 100))
    >>> X[20:, :5] += 3
    >>> X[:20, 5:10] += 3
    >>> TemplateClassifier(10).fit(X, y).predict(X[[0, -1]]).tolist()
    ['good', 'poor']
    """

    def __init__(
        self,
        n_features_to_select: int | None = 70,
        *,
        threshold: float = 0.4,
        center: str | bool = "auto",
        pos_label: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.threshold = threshold
        self.center = center
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the genes and average the low-risk patients.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Log expression. NaN is missing, and an interval counts as its midpoint.
        y : array-like of shape (n_samples,)
            Two classes.

        Returns
        -------
        self
        """
        check_number("threshold", self.threshold, low=-1, high=1)
        check_option("center", self.center, ["auto", True, False])
        table, codes = self._read_training(X, y)
        size = check_selection_size(self.n_features_to_select, table)
        self.selected_indices_, _ = select_most_correlated(table, codes, size)
        genes = self._extract_genes(table)
        high_risk = codes == get_positive_index(self.classes_, self.pos_label)
        template = compute_observed_mean(genes[~high_risk])
        is_high_risk_similar = (
            _correlate_rows(compute_observed_mean(genes[high_risk])[None], template)[0]
            > self.threshold
        )
        center = is_high_risk_similar if self.center == "auto" else self.center
        self.offset_ = compute_observed_mean(genes) if center else np.zeros(len(template))
        self.template_ = template - self.offset_
        return self

    def correlation(self, X: Any) -> np.ndarray:
        """Correlate each sample with the template over its observed genes; 0 if undefined."""
        return _correlate_rows(
            np.subtract(self._read_genes(X), self.offset_, order="C"), self.template_
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the correlation's distance from the threshold, positive for ``classes_[1]``."""
        risk = self.threshold - self.correlation(X)
        return risk if get_positive_index(self.classes_, self.pos_label) else -risk

    def predict(self, X: Any) -> np.ndarray:
        """Predict the low-risk class where the correlation exceeds the threshold."""
        low_risk = self.correlation(X) > self.threshold
        positive = get_positive_index(self.classes_, self.pos_label)
        return self.classes_[np.where(low_risk, 1 - positive, positive)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # A correlation over two features is only a sign.
        return tags


@compile_kernel
def _correlate_rows(profiles: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Compute Pearson's r of each row with the template, over the genes observed in both."""
    result = np.zeros(len(profiles))
    for row in range(len(profiles)):
        count = sum_x = sum_y = xx = xy = yy = 0.0
        for gene, y in enumerate(template):
            if not np.isnan(profiles[row, gene] + y):
                count, sum_x, sum_y = count + 1, sum_x + profiles[row, gene], sum_y + y
        for gene, y in enumerate(template):
            dx, dy = profiles[row, gene] - sum_x / count, y - sum_y / count
            if not np.isnan(dx + dy):
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
        if xx * yy > 0:
            result[row] = xy / np.sqrt(xx * yy)
    return result
