"""Published prognostic rules on clinical variables."""

from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._table.columns import (
    check_same_rows,
    get_sample_index,
    read_codes,
    read_non_negative,
    reject_rows,
)

_BINARY_CODES = (0, 1)
_GRADES = (1, 2, 3)


def st_gallen_high_risk(
    *,
    er_positive: ArrayLike,
    node_positive: ArrayLike,
    size_cm: ArrayLike,
    grade: ArrayLike,
    age: ArrayLike,
) -> pd.Series:
    """Apply the St Gallen criteria.

    A patient is high risk if ER negative, node positive, over 2 cm, of grade 2 or 3, or under 35.

    Parameters
    ----------
    er_positive, node_positive : array-like of shape (n_samples,)
        Booleans, or 0 and 1.
    size_cm, grade, age : array-like of shape (n_samples,)
        Tumour size in centimetres, histologic grade from 1 to 3, and age in years.

    Returns
    -------
    Series of dtype "boolean"
        NA only where a missing value could change the answer.
    """
    high_risk = (
        _to_nullable(read_codes(er_positive, "er_positive", _BINARY_CODES)) == 0,
        _to_nullable(read_codes(node_positive, "node_positive", _BINARY_CODES)) == 1,
        _to_nullable(read_non_negative(size_cm, "size_cm")) > 2,
        _to_nullable(read_codes(grade, "grade", _GRADES)) > 1,
        _to_nullable(read_non_negative(age, "age")) < 35,
    )
    check_same_rows(
        er_positive=er_positive, node_positive=node_positive, size_cm=size_cm, grade=grade, age=age
    )
    index = get_sample_index(er_positive, node_positive, size_cm, grade, age)
    return reduce(or_, high_risk).set_axis(index).rename("st_gallen_high_risk")


def nih_high_risk(*, node_positive: ArrayLike, size_cm: ArrayLike) -> pd.Series:
    """Apply the NIH criteria: high risk if node positive or over 1 cm.

    Parameters
    ----------
    node_positive : array-like of shape (n_samples,)
        Booleans, or 0 and 1.
    size_cm : array-like of shape (n_samples,)
        Tumour size in centimetres.

    Returns
    -------
    Series of dtype "boolean"
        NA only where a missing value could change the answer.
    """
    has_positive_nodes = (
        _to_nullable(read_codes(node_positive, "node_positive", _BINARY_CODES)) == 1
    )
    is_large = _to_nullable(read_non_negative(size_cm, "size_cm")) > 1
    check_same_rows(node_positive=node_positive, size_cm=size_cm)
    return (
        (has_positive_nodes | is_large)
        .set_axis(get_sample_index(node_positive, size_cm))
        .rename("nih_high_risk")
    )


def nottingham_index(
    *, size_cm: ArrayLike, grade: ArrayLike, positive_nodes: ArrayLike
) -> pd.DataFrame:
    """Compute the Nottingham prognostic index: 0.2 x size + grade + node stage.

    Parameters
    ----------
    size_cm, grade : array-like of shape (n_samples,)
        Tumour size in centimetres, and histologic grade from 1 to 3.
    positive_nodes : array-like of shape (n_samples,)
        The number of involved nodes. Zero is stage 1, one to three stage 2, and more stage 3.

    Returns
    -------
    DataFrame
        `index`, and its `group`: "good" up to 3.4, "moderate" up to 5.4, then "poor". Both are
        missing where an input is.
    """
    nodes = read_non_negative(positive_nodes, "positive_nodes")
    reject_rows(positive_nodes, nodes % 1 > 0, "positive_nodes must be a count")
    sizes, grades = read_non_negative(size_cm, "size_cm"), read_codes(grade, "grade", _GRADES)
    check_same_rows(size_cm=size_cm, grade=grade, positive_nodes=positive_nodes)
    stage = np.where(np.isnan(nodes), np.nan, 1 + (nodes > 0) + (nodes > 3))
    # Rounding keeps an index of exactly 3.4 or 5.4 in the lower group.
    index = np.round(0.2 * sizes + grades + stage, 6)
    group = pd.cut(index, [0, 3.4, 5.4, np.inf], labels=["good", "moderate", "poor"])
    return pd.DataFrame(
        {"index": index, "group": group}, get_sample_index(size_cm, grade, positive_nodes)
    )


def _to_nullable(numbers: np.ndarray) -> pd.Series:
    """Convert to a nullable dtype, whose comparisons follow three-valued logic."""
    return pd.Series(numbers, dtype="Float64")
