"""Format 2: every target, counts, Ct values, strata and the scale check."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import sklearn_fuzzy as sf
from sklearn_fuzzy.signature import Signature

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_fuzzy.signature.CohortWarning")


def make_expression(seed=0, sample_count=200):
    rng = np.random.default_rng(seed)
    y = np.arange(sample_count) % 2
    values = rng.normal(size=(sample_count, 300)) + rng.uniform(6, 11, 300)
    values[:, :10] += 1.5 * y[:, None]
    return pd.DataFrame(values).add_prefix("G"), y


def export_pipeline(X, y, *steps):
    model = make_pipeline(*steps, sf.MEMBAS(10), sf.LAMDA()).fit(X, y)
    return model, Signature.from_estimator(model, X, y)


def count_wrong_calls(signature, X, expected):
    """Count the calls that differ from ``expected``; a refused batch has none."""
    try:
        calls = signature.predict(X)["call"]
    except sf.InputError:
        return 0
    return (calls.notna() & (calls != np.asarray(expected))).sum()


def test_tied_score_gets_the_call_of_the_model():
    X, y = pd.DataFrame({"g": [0.0, 1.0, 3.0, 4.0]}), np.array([0, 0, 1, 1])
    model, tie = sf.LAMDA().fit(X, y), pd.DataFrame({"g": [2.0]})
    for pos_label in (0, 1):
        calls = Signature.from_estimator(model, X, y, pos_label=pos_label).predict(tie)
        assert calls["score"][0] == 0.5
        assert calls["call"][0] == model.predict(tie)[0]


def test_count_signature_scores_one_patient_at_any_depth():
    X, y = make_expression()
    counts = np.exp2(X).round()
    model, signature = export_pipeline(counts[:100], y[:100], sf.CountNormalizer())
    patient = counts[100:101]
    score = signature.predict(3 * patient[signature.columns])["score"][0]
    assert score == pytest.approx(model.predict_proba(patient)[0, 1], abs=1e-9)


@pytest.mark.parametrize("earlier_steps", [[], [sf.SignedLogNormalizer(log=False)]])
def test_strata_signature_scores_training_batches_and_rejects_a_new_one(earlier_steps):
    X, y = make_expression()
    codes, offsets = np.arange(200) // 2 % 2, np.random.default_rng(1).normal(size=(3, 300))
    measured = (X + offsets[codes]).assign(batch=np.array(["A", "B"])[codes])
    steps = *earlier_steps, sf.StratumCenterer("batch")
    model, signature = export_pipeline(measured[:100], y[:100], *steps)
    new = measured[100:]
    calls = signature.predict(new.drop(columns="batch"))
    assert calls["call"].tolist() == model.predict(new).tolist()
    assert np.isclose(calls["score"], model.predict_proba(new)[:, 1], atol=1e-9).mean() >= 0.98
    shifted = X[100:] + offsets[2] + 1
    with pytest.raises(sf.InputError, match="another scale"):
        signature.predict(shifted)
    assert (signature.predict(shifted, align="cohort")["call"] == y[100:]).mean() > 0.9


@pytest.mark.parametrize("shift", [-2, -0.6, 0.6, 2])
@pytest.mark.parametrize("has_controls", [True, False])
def test_shifted_batch_gets_few_wrong_calls(shift, has_controls):
    X, y = make_expression()
    model, signature = export_pipeline(X[:100], y[:100])
    new = X[100:] if has_controls else X[100:][signature.columns]
    expected = model.predict(X[100:])
    assert signature.predict(new)["call"].tolist() == expected.tolist()
    assert count_wrong_calls(signature, new + shift, expected) <= 10


def test_zero_filled_genes_get_no_wrong_call():
    X, y = make_expression()
    signature = export_pipeline(X[:100], y[:100])[1]
    new = X[101:111:2].assign(**dict.fromkeys(signature.columns[:6], 0.0))
    with pytest.raises(sf.InputError, match="Leave unmeasured values empty"):
        signature.predict(new)


def test_alignment_error_of_few_references_is_not_a_shift():
    X, y = make_expression()
    aligned = export_pipeline(X[:100], y[:100])[1].align(X[100:110] + 3, y[100:110])
    assert (aligned.predict(X[110:] + 3)["call"] == y[110:]).mean() > 0.85


def test_ct_values_need_their_scale_and_then_score_one_patient(tmp_path):
    X, y = make_expression()
    signature, cycles = export_pipeline(X[:100], y[:100])[1], 30 - X
    with pytest.raises(sf.InputError, match="--scale ct"):
        signature.align(cycles[100:130], y[100:130])
    signature.align(cycles[100:130], y[100:130], scale="ct").save(tmp_path / "aligned.json")
    aligned = Signature.load(tmp_path / "aligned.json")
    calls = aligned.predict(cycles[130:])
    assert (calls["call"] == y[130:]).mean() > 0.9
    # Less RNA raises every Ct value of a sample alike.
    assert aligned.predict(cycles[130:131] + 2)["score"][0] == pytest.approx(calls["score"][0])
