"""Several prototypes for each class, for classes with subtypes."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._table import INTERVAL, Table
from .._table.labels import Labels
from .memberships import SIMILARITY, Membership
from .summary import Prototypes, Summary, build_prototypes, summarize_classes


def split_classes(
    table: Table,
    labels: Labels,
    summary: Summary,
    membership: Membership,
    count: int,
    random_state: Any,
) -> tuple[Prototypes, np.ndarray, np.ndarray]:
    """Fit up to ``count`` prototypes per class by k-means; also return their classes and priors.

    The prototypes keep the SD of their class, which a few samples could not estimate.
    """
    from sklearn.cluster import KMeans  # Slow to import, and only needed here.

    class_prototypes = build_prototypes(summary, table.schema, membership)
    points = _compute_coordinates(table, class_prototypes)
    subtypes, classes = np.full(len(table), -1), np.empty(0, dtype=np.intp)
    for code in range(len(labels.classes)):
        members = np.flatnonzero((labels.codes == code) & (labels.weights > 0))
        clusters = KMeans(min(count, len(members)), n_init=1, random_state=random_state)
        with warnings.catch_warnings():  # Repeated rows give fewer clusters, as they should.
            warnings.simplefilter("ignore", ConvergenceWarning)
            assignments = clusters.fit_predict(
                points[members], sample_weight=labels.weights[members]
            )
        distinct, assignments = np.unique(assignments, return_inverse=True)
        subtypes[members] = assignments + len(classes)
        classes = np.append(classes, [code] * len(distinct))
    subtype_summary = summarize_classes(table, subtypes, labels.weights, len(classes))
    split = build_prototypes(subtype_summary, table.schema, membership, scaled_by=summary)
    unobserved = np.isnan(split.centers)
    own_extent = (split.forms == SIMILARITY) & ~unobserved
    split = split._replace(
        centers=np.where(unobserved, class_prototypes.centers[classes], split.centers),
        extents=np.where(own_extent, split.extents, class_prototypes.extents[classes]),
    )
    sizes = np.bincount(subtypes + 1, labels.weights)[1:]
    return split, classes, sizes / labels.class_sizes[classes]


def _compute_coordinates(table: Table, prototypes: Prototypes) -> np.ndarray:
    """Stack the scaled bounds and halved level indicators, centered and mean-imputed."""
    schema = table.schema
    lower, upper = ((bound - prototypes.lows) / prototypes.spans for bound in table.get_bounds())
    blocks = [lower, upper[:, schema.kinds == INTERVAL]]
    for feature, levels in schema.levels.items():
        blocks.append((table.values[:, [schema.first[feature]]] == np.arange(len(levels))) / 2)
    points = np.ma.masked_invalid(np.hstack(blocks))
    return (points - points.mean(axis=0)).filled(0.0)
