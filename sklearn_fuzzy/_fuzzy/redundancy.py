"""Feature ranking that penalizes correlation with the features already selected."""

import numpy as np

from .._table import Table
from .._table.labels import Labels
from .adequacy import compute_log_marginal_adequacy
from .margins import compute_class_margins, select_top_features
from .memberships import Membership
from .summary import build_prototypes, summarize_classes

_SHORTLIST_SIZE = 500


def rank_with_redundancy_penalty(
    table: Table,
    labels: Labels,
    membership: Membership,
    nearest: bool,
    margins: np.ndarray,
    discount: float,
    size: int,
) -> np.ndarray:
    """Rank greedily by margin * (1 - discount * mean correlation with the selected features).

    The correlation is that of the samples' margins within their classes, which exists for
    every type of feature. The shortlist does not depend on ``size``, so that a smaller
    selection is a prefix of a larger one.
    """
    ranking = select_top_features(margins, max(size, _SHORTLIST_SIZE))
    shortlist = ranking[:_SHORTLIST_SIZE][margins[ranking[:_SHORTLIST_SIZE]] > 0]
    if len(shortlist) < 2:
        return ranking[:size]
    profiles = _compute_margin_profiles(
        table.select_features(shortlist), labels, membership, nearest
    )
    shortlist_margins, correlation_sums = margins[shortlist], np.zeros(len(shortlist))
    is_selected = np.zeros(len(shortlist), dtype=bool)
    for count in range(min(size, len(shortlist))):
        discounted = shortlist_margins * (1 - discount * correlation_sums / max(count, 1))
        best = np.where(is_selected, -np.inf, discounted).argmax()
        ranking[count], is_selected[best] = shortlist[best], True
        correlation_sums += profiles[best] @ profiles.T
    return ranking[:size]


def _compute_margin_profiles(
    table: Table, labels: Labels, membership: Membership, nearest: bool
) -> np.ndarray:
    """Compute (n_features, n_samples) profiles whose dot products are correlations."""
    summary = summarize_classes(table, labels.codes, labels.weights, len(labels.classes))
    prototypes = build_prototypes(summary, table.schema, membership)
    profiles = []
    for code in range(len(labels.classes)):
        members = labels.codes == code
        adequacy = np.exp(compute_log_marginal_adequacy(table.take(members), prototypes))
        own = np.nan_to_num(compute_class_margins(adequacy.transpose(1, 2, 0), nearest)[code])
        weights = labels.weights[members] / labels.weights[members].sum()
        profiles.append((own - (own @ weights)[:, None]) * np.sqrt(weights))
    joined = np.hstack(profiles)
    return joined / np.maximum(np.linalg.norm(joined, axis=1, keepdims=True), 1e-12)
