import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

import sklearn_fuzzy as sf
from sklearn_fuzzy.plotting import ContributionDisplay
from sklearn_fuzzy.signature import CohortWarning, Signature

pytestmark = pytest.mark.filterwarnings("error::sklearn_fuzzy.signature.CohortWarning")


def other_platform(X):
    random = np.random.default_rng(0)
    return X * random.uniform(0.1, 0.4, X.shape[1]) - random.uniform(1, 3, X.shape[1])


def fitted(simulated, *steps, X=None):
    X = simulated.training if X is None else X
    y = simulated.clinical["grade"][X.index]
    return Signature.from_estimator(make_pipeline(*steps).fit(X, y), X, y)


def test_one_patient_scores_as_in_a_batch(simulated):
    signature, new = simulated.signature, simulated.new[:30]
    alone = pd.concat([signature.predict(row) for _, row in new.iterrows()], ignore_index=True)
    pd.testing.assert_frame_equal(alone, signature.predict(new), atol=1e-12, rtol=0)
    assert alone["call"].tolist() == simulated.model.predict(new).tolist()


def test_columns_match_by_name(simulated):
    signature, new = simulated.signature, simulated.new
    typed = new.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").assign(remark="x")
    pd.testing.assert_frame_equal(signature.predict(typed), signature.predict(new))
    with pytest.raises(ValueError, match="matched by name"):
        signature.predict(new.to_numpy())
    with pytest.raises(ValueError, match="Several columns are named"):
        signature.predict(pd.concat([new, new], axis=1))
    with pytest.raises(ValueError, match=f"{signature.columns[0]}.*'high'"):
        signature.predict(new.assign(**{signature.columns[0]: "high"}))


@pytest.mark.parametrize("form", ["absent", "empty"])
def test_missing_genes_are_listed_or_refused(simulated, form):
    signature, new = simulated.signature, simulated.new

    def without(count, form=form):
        lost = signature.columns[:count]
        return (
            new.drop(columns=lost)
            if form == "absent"
            else new.assign(**dict.fromkeys(lost, np.nan))
        )

    with pytest.warns(CohortWarning, match=f"7 of the signature's 10.*{signature.columns[2]}"):
        calls = signature.predict(without(3))
    assert calls.attrs["missing"] == signature.columns[:3]
    np.testing.assert_allclose(
        calls["score"], simulated.model.predict_proba(without(3, "empty"))[:, 1]
    )
    with pytest.raises(ValueError, match=f"6 of .* at least 70%.*{signature.columns[3]}"):
        signature.predict(without(4))
    with pytest.raises(ValueError, match="has 0 of"):
        signature.predict(without(10), min_coverage=0)


def test_references_do_not_count_as_coverage(simulated):
    signature = fitted(simulated, sf.ReferenceGeneNormalizer(), sf.MEMBAS(3), sf.LAMDA())
    with pytest.raises(ValueError, match="has 1 of the signature's 3"):
        signature.predict(simulated.new.drop(columns=signature.features[:2]))
    unlogged = signature.predict(2 ** (simulated.new + 7), align="cohort")["score"]
    expected = signature.predict(simulated.new, align="cohort")["score"]
    np.testing.assert_allclose(unlogged, expected, atol=0.01)
    shifted = signature.predict(simulated.new + 7)
    np.testing.assert_allclose(shifted["score"], signature.predict(simulated.new)["score"])


def test_bad_samples_get_no_call_in_a_batch_and_are_refused_alone(simulated):
    signature = simulated.signature
    new = simulated.new[signature.columns].copy()
    new.iloc[0], new.iloc[1, :6] = 2 ** new.iloc[0], np.nan
    with pytest.warns(CohortWarning, match="No call for 1 sample"):
        calls = signature.predict(new)
    assert calls["note"][:3].tolist() == ["values on another scale", "too many missing values", ""]
    assert calls["call"].isna().sum() == calls["equivocal"][:2].sum() == 2
    for row, message in enumerate(["another scale", "No sample has values"]):
        with pytest.raises(ValueError, match=message):
            signature.predict(new.iloc[[row]])


def test_identifier_maps(simulated):
    signature, new = simulated.signature, simulated.new
    expected = signature.predict(new)["score"]
    probes = pd.concat([(new + 1).add_suffix("_a"), (new - 1).add_suffix("_b")], axis=1)
    with pytest.warns(CohortWarning, match="Averaged"):
        calls = signature.predict(probes, identifiers={name: name[:-2] for name in probes})
    np.testing.assert_allclose(calls["score"], expected)
    symbols = {name: f"{name} symbol" for name in new}
    calls = signature.predict(new.rename(columns=symbols), identifiers=symbols)
    np.testing.assert_allclose(calls["score"], expected)


@pytest.mark.parametrize("collapser", [sf.ProbeCollapser, sf.BestProbeSelector])
def test_a_gene_stands_in_for_its_probes(simulated, collapser):
    def probes(X):
        return pd.concat([X.add_suffix("_a"), X.add_suffix("_b")], axis=1)

    X = probes(simulated.training)
    mapping = {name: name[:-2] for name in X}
    signature = fitted(simulated, collapser(mapping), sf.MEMBAS(5), sf.LAMDA(), X=X)
    with pytest.warns(CohortWarning, match="in place of the probes"):
        calls = signature.predict(simulated.new)
    np.testing.assert_allclose(calls["score"], signature.predict(probes(simulated.new))["score"])


def test_categories_and_intervals_as_people_give_them():
    random = np.random.default_rng(0)
    y = np.arange(40) % 2
    size = random.normal(size=40) + y
    X = pd.DataFrame({"stage": 1.0 + y * (size > 0), "er": np.where(size > 1, "pos", "neg")})
    X = X.assign(size_lower=size, size_upper=size + 1)
    model = sf.LAMDA(feature_types={"stage": "categorical"}).fit(X, y)
    typed = pd.DataFrame({"Stage": X["stage"].astype(int).astype(str), "ER": X["er"].str.upper()})
    typed["size"] = pd.arrays.IntervalArray.from_arrays(size, size + 1)
    signature = Signature.from_estimator(model, X, y)
    np.testing.assert_allclose(signature.predict_proba(typed), model.predict_proba(X))
    with pytest.warns(CohortWarning, match="Training had no 'weak' in 'er'"):
        signature.predict(typed[:1].assign(ER="weak"))


@pytest.mark.parametrize("size", [1, 5, 150])
@pytest.mark.parametrize(
    ("change", "cause"), [(np.exp2, "unlogged.*log2 would fit"), (other_platform, "platform")]
)
def test_another_scale_is_refused_with_its_cause(simulated, size, change, cause):
    with pytest.raises(ValueError, match=f"another scale.*{cause}.*--align cohort"):
        simulated.signature.predict(change(simulated.new)[:size])


@pytest.mark.parametrize("size", [1, 150])
def test_logarithms_are_refused_where_training_had_intensities(simulated, size):
    signature = fitted(simulated, sf.MEMBAS(10), sf.LAMDA(), X=2 ** (simulated.training + 3))
    with pytest.raises(ValueError, match="look logged"):
        signature.predict(simulated.new[:size] + 3)


def test_another_spread_is_refused_like_a_shift_beyond_one_class(simulated):
    signature, new = simulated.signature, simulated.new
    with pytest.raises(ValueError, match="varies only"):
        signature.predict(new.mean() + (new - new.mean()) / 4)
    low = new[simulated.grade == 1]
    outward = low.mean() - new.mean()
    with pytest.raises(ValueError, match="as far beyond a class mean"):
        signature.predict(low + 0.85 * np.sign(outward) * simulated.training.std())


@pytest.mark.parametrize("grade", [1, 2, 3])
def test_a_batch_of_one_class_passes(simulated, grade):
    calls = simulated.signature.predict(simulated.new[simulated.grade == grade])
    assert not calls.attrs["notes"]


def test_cohort_alignment_is_the_z_score_formula(simulated):
    signature, training, foreign = (
        simulated.signature,
        simulated.training,
        other_platform(simulated.new),
    )
    calls = signature.predict(foreign, align="cohort")
    by_hand = (foreign - foreign.mean()) / foreign.std(ddof=0) * training.std(
        ddof=0
    ) + training.mean()
    np.testing.assert_allclose(calls["score"], simulated.model.predict_proba(by_hand)[:, 1])
    assert "similar case mix" in calls.attrs["notes"][0]
    unlogged = signature.predict(2 ** (simulated.new + 5), align="cohort")
    np.testing.assert_allclose(unlogged["score"], calls["score"], atol=0.01)
    with pytest.raises(ValueError, match="at least 20 samples; there are 19"):
        signature.predict(foreign[:19], align="cohort")


def test_reference_alignment_needs_no_similar_mix_and_can_be_saved(simulated, tmp_path):
    signature, foreign, grade = simulated.signature, other_platform(simulated.new), simulated.grade
    lopsided = grade.index[grade == 1][:30].append(grade.index[grade == 3][:3])
    signature.align(foreign.loc[lopsided], grade[lopsided]).save(tmp_path / "aligned.json")
    aligned, truth = Signature.load(tmp_path / "aligned.json"), signature.predict(simulated.new)

    def error(other):
        return np.abs(other.predict(foreign)["score"] - truth["score"]).mean()

    assert error(aligned) < error(signature.align(foreign.loc[lopsided])) / 3
    assert aligned.predict(foreign[7:8])["score"][0] == aligned.predict(foreign)["score"][7]
    with pytest.raises(ValueError, match="another scale"):
        aligned.predict(simulated.new[:1])
    with pytest.raises(ValueError, match="at least 10 reference samples"):
        signature.align(foreign, ["high"] * len(foreign))


def test_kept_features_are_not_aligned(simulated):
    signature, new = simulated.signature, simulated.new
    kept = signature.align(new[:20], keep=signature.columns)
    np.testing.assert_allclose(kept.predict_proba(new), signature.predict_proba(new))


def test_no_error_rate_is_claimed_after_aligning(simulated):
    X = simulated.training
    y = simulated.clinical["grade"][X.index]
    model = sf.EquivocalZoneClassifier(simulated.model, cv=2).fit(X, y)
    notes = (
        Signature.from_estimator(model, X, y).predict(simulated.new, align="cohort").attrs["notes"]
    )
    assert "No error rate is claimed" in notes[-1]


def test_explanations(simulated):
    signature, new = simulated.signature, simulated.new
    table = signature.explain(new, name := new.index[4])
    assert table["contribution"].sum() == pytest.approx(logit(signature.predict(new)["score"][4]))
    assert table["value"].tolist() == new.loc[name, table.index].tolist()
    assert table["contribution"].abs().is_monotonic_decreasing

    rules = fitted(simulated, sf.MEMBAS(4), sf.ANFISClassifier(random_state=0))
    top = rules.explain(new, name).iloc[0]
    row = new.loc[[name]]
    odds = [logit(rules.predict_proba(X)[0, 1]) for X in (row, row.assign(**{top.name: np.nan}))]
    assert top["contribution"] == pytest.approx(odds[0] - odds[1])


def test_the_contribution_bars_sum_to_the_log_odds(simulated):
    from matplotlib.figure import Figure

    row, ax = simulated.new[:1], Figure().subplots()
    ContributionDisplay.from_estimator(simulated.model, row, pos_label=3, max_features=4, ax=ax)
    assert len(ax.patches) == 5  # Four features, and the sum of the other six.
    total = sum(bar.get_width() for bar in ax.patches)
    assert total == pytest.approx(logit(simulated.model.predict_proba(row)[0, 1]))


def test_from_rna_seq_to_agilent(load_cohort, data_dir):
    (X, source), (new, clinical) = load_cohort("scanb400"), load_cohort("nki295")
    symbols = pd.read_csv(data_dir / "cohorts/nki295/probes.csv", index_col=0)["symbol"].dropna()
    new = sf.map_identifiers(new, symbols, repeated="mean")
    trained, graded = (table["grade"].isin([1, 3]).to_numpy() for table in (source, clinical))
    X, y = X.loc[trained, X.columns.isin(new.columns)], source["grade"].to_numpy()[trained]
    signature = Signature.from_estimator(sf.SignatureCV(random_state=0).fit(X, y), X, y)
    for samples in (new, new[:1]):
        with pytest.raises(ValueError, match="another scale"):
            signature.predict(samples)
    calls = signature.predict(new, align="cohort")["call"]
    assert balanced_accuracy_score(clinical["grade"][graded], calls[graded]) >= 0.80


def test_van_t_veers_test_patients_are_scored_without_complaint(load_cohort):
    X, clinical = load_cohort("vantveer2002")
    trained = (clinical["split"] == "train").to_numpy()
    y = clinical["prognosis"].to_numpy()[trained]
    model = sf.SignatureCV(random_state=0).fit(X[trained], y)
    signature = Signature.from_estimator(model, X[trained], y)
    new = X.loc[~trained, signature.columns]
    assert not signature.predict(new).attrs["notes"]
    alone = [signature.predict(new[row : row + 1])["call"][0] for row in range(19)]
    assert alone == model.predict(X[~trained]).tolist()
