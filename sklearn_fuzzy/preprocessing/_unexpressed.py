"""Filter for the genes that most samples do not express."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._base.selector import RankingSelector
from .._parameters import check_number
from .._table import CATEGORICAL, FeatureTypes, read_table
from ..exceptions import InputError


class UnexpressedFilter(RankingSelector):
    """Keep the genes that are expressed in enough of the training samples.

    A value is expressed if it is above the threshold; a missing value is not. An interval
    counts by its upper bound. Categorical features are always kept.

    Parameters
    ----------
    threshold : float, optional
        The detection limit, in the units of ``X``. By default it is the smallest value in the
        training table, such as a count of 0 or the floor that intensities were clipped to, so
        that a table with no floor loses only the genes that are mostly missing.
    min_fraction : float, default=0.5
        The fraction of samples that must express a gene.
    feature_types : str or mapping, default="auto"
        ``"auto"``, one of ``"numeric"``, ``"interval"`` and ``"categorical"``, or a mapping
        from columns to those.

    Attributes
    ----------
    threshold_ : float
        The detection limit used.
    expressed_fraction_ : ndarray of shape (n_features,)
        The fraction of training samples that express each feature; 1 for a category.
    selected_features_ : ndarray of str
        The features kept, in the order of ``X``.

    See Also
    --------
    SignedLogNormalizer : The next step of the hybrid method.

    References
    ----------
    .. [1] A. M. Dehnavi, M. R. Sehhati and H. Rabbani, "Hybrid method for prediction of metastasis
       in breast cancer patients using gene expression signals", Journal of Medical Signals and
       Sensors, 2013.

    Examples
    --------
    >>> from sklearn_fuzzy import UnexpressedFilter
    >>> UnexpressedFilter().fit([[0, 5], [0, 7], [2, 0]]).selected_features_.tolist()
    ['x1']
    """

    def __init__(
        self,
        *,
        threshold: float | None = None,
        min_fraction: float = 0.5,
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.threshold = threshold
        self.min_fraction = min_fraction
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the expressed genes of ``X``; ``y`` is ignored."""
        check_number("threshold", self.threshold, optional=True)
        check_number("min_fraction", self.min_fraction, low=0, high=1)
        table = read_table(self, X, reset=True)
        values = table.get_bounds()[1]
        measured = table.schema.kinds != CATEGORICAL
        if self.threshold is None:
            floors = np.fmin.reduce(values)[measured]
            self.threshold_ = float(np.fmin.reduce(floors)) if np.isfinite(floors).any() else 0.0
        else:
            self.threshold_ = float(self.threshold)
        counts = (values > self.threshold_).sum(axis=0, dtype=np.int32)
        self.expressed_fraction_ = np.where(measured, counts / len(table), 1)
        self.selected_indices_ = np.flatnonzero(self.expressed_fraction_ >= self.min_fraction)
        if not len(self.selected_indices_):
            raise InputError(
                f"No feature is above {self.threshold_:g} in {self.min_fraction:.0%} of the "
                f"{len(table)} samples. Lower threshold or min_fraction."
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags
