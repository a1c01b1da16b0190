import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import consensus_calls, grade_agreement


def test_agreement_counts_every_patient_once():
    grade = [1, 1, 2, 2, 2, 3, np.nan]
    calls = ["1-like", "3-like", "1-like", "3-like", "3-like", "3-like", "1-like"]
    table = grade_agreement(grade, calls, equivocal=[0, 0, 0, 1, 0, 0, 0])
    assert table.index.tolist() == ["1", "2", "3", "unknown"]
    assert table.to_dict("list") == {
        "1-like": [1, 1, 0, 1],
        "3-like": [1, 1, 1, 0],
        "equivocal": [0, 1, 0, 0],
        "total": [2, 3, 1, 1],
    }
    assert grade_agreement(grade, calls)["3-like"].tolist() == [1, 2, 1, 0]


def test_consensus_shows_disagreement_and_abstention():
    scores = pd.DataFrame(
        {"A": [0.9, 0.7, 0.4, np.nan, np.nan], "B": [0.7, 0.1, 0.62, 0.2, np.nan]}, list("pqrst")
    )
    result = consensus_calls(scores, labels=("1-like", "3-like"))
    assert result.index.equals(scores.index)
    np.testing.assert_allclose(result.score, [0.8, 0.4, 0.51, 0.2, np.nan])
    assert result.call.fillna("").tolist() == ["3-like", "1-like", "3-like", "1-like", ""]
    assert result.disagree.tolist() == [False, True, True, False, False]
    assert result.equivocal.tolist() == [False, False, True, False, True]
    assert result.n_high.tolist() == [2, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({}, "at least one"),
        ({"GGI": [0.2, -1.3]}, "'GGI' must lie between 0 and 1, but row 1"),
        ({"A": [0.2], "B": [0.2, 0.3]}, "numbers of samples differ"),
        ({"A": pd.Series([0, 1], ["p", "q"]), "B": pd.Series([0, 1], ["q", "p"])}, "orders"),
    ],
)
def test_consensus_refuses_bad_scores(scores, message):
    with pytest.raises(ValueError, match=message):
        consensus_calls(scores)
