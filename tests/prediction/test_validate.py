import gc
import json
import weakref
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lifelines import CoxPHFitter
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.meta_analysis import combine_effects

from sklearn_fuzzy import InputError
from sklearn_fuzzy._prediction import validation as workflow
from sklearn_fuzzy.study import run_prediction, run_validation
from tests.prediction.conftest import FOLLOW_UP

ROWS = {"a": slice(150, 250), "b": slice(250, 350), "c": slice(350, 450)}
OUTCOME = {"target": "grade", **FOLLOW_UP}


@pytest.fixture
def write_cohorts(simulated, tmp_path):
    """A function that saves named expression tables, and returns their cohorts file."""

    def write(tables=None, clinical=simulated.clinical, **columns):
        tables = tables or {name: simulated.expression[rows] for name, rows in ROWS.items()}
        clinical.to_csv(tmp_path / "patients.csv")
        files = [f"cohort{index}.parquet" for index in range(len(tables))]
        for file, table in zip(files, tables.values(), strict=True):
            table.to_parquet(tmp_path / file)
        rows = {"name": list(tables), "expression": files, "clinical": "patients.csv"}
        pd.DataFrame(rows | columns).to_csv(tmp_path / "cohorts.csv", index=False)
        return tmp_path / "cohorts.csv"

    return write


@pytest.fixture
def weights(simulated):
    X, grade = simulated.training, simulated.clinical["grade"][simulated.training.index]
    return (X[grade == 3].mean() - X[grade == 1].mean())[simulated.signature.features[-3:]]


def compute_placements(scores, is_positive):
    """DeLong's placement values, from all pairs."""
    wins = (np.sign(scores[is_positive, None] - scores[~is_positive]) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


@pytest.mark.parametrize("task", ["binary", "multiclass", "survival"])
def test_one_cohort_equals_predict(studies, simulated, write_cohorts, without_plots, task):
    signature, options = studies[task].to_signature(), FOLLOW_UP if task == "survival" else OUTCOME
    validation = run_validation(signature, write_cohorts({"a": simulated.new}), **options)
    prediction = run_prediction(signature, simulated.new, simulated.clinical, **options)
    results = validation.results["signatures"]["signature"]
    assert results["cohorts"]["a"]["metrics"] == prediction.results["metrics"]
    assert results["pooled"]["auc"] == prediction.results["validation"]["auc"]
    intervals = prediction.results["validation"]["intervals"]
    assert results["pooled"]["intervals"]["auc"] == intervals["auc"]
    np.testing.assert_array_equal(validation.calls["probability"], prediction.calls["probability"])
    assert "Brier score" in validation.report()


def test_pooled_estimates_equal_statsmodels(simulated, write_cohorts):
    clinical = simulated.clinical.copy()
    clinical.iloc[350:420] = clinical.iloc[350:420].to_numpy()[::-1]  # Makes the cohorts differ.
    validation = run_validation(simulated.signature, write_cohorts(clinical=clinical), **OUTCOME)
    effects = {"auc": [], "hazard_ratio": []}
    for _, calls in validation.calls.groupby("cohort"):
        rows = clinical.loc[calls["sample"]].assign(high=calls["call"].to_numpy() == 3)
        grade = rows["grade"].to_numpy()
        sides = compute_placements(calls["score"].to_numpy()[grade != 2], grade[grade != 2] == 3)
        auc, variance = sides[0].mean(), sum(side.var(ddof=1) / len(side) for side in sides)
        effects["auc"].append((logit(auc), variance / (auc * (1 - auc)) ** 2))
        cox = CoxPHFitter().fit(rows[["time", "event", "high"]], "time", "event")
        effects["hazard_ratio"].append((cox.params_.item(), cox.standard_errors_.item() ** 2))
    pooled = validation.results["signatures"]["signature"]["pooled"]
    for metric, invert in (("auc", expit), ("hazard_ratio", np.exp)):
        expected = combine_effects(*np.transpose(effects[metric]), method_re="dl")
        assert pooled[metric] == pytest.approx(invert(expected.mean_effect_re), rel=1e-4)
        assert pooled["intervals"][metric] == pytest.approx(
            invert(expected.conf_int()[1]), rel=1e-4
        )
        assert pooled["metrics"][metric]["i_squared"] == pytest.approx(expected.i2, rel=1e-3)
    assert [pooled["ci_low"], pooled["ci_high"]] == pooled["intervals"]["hazard_ratio"]


def test_published_signature_is_compared_on_the_same_patients(simulated, write_cohorts, weights):
    X = pd.concat([simulated.new, simulated.training[:20]])
    signatures = {"ours": simulated.signature, "published": weights}
    validation = run_validation(
        signatures, write_cohorts({"a": X}), target="grade", training=simulated.training
    )
    grade = simulated.grade.to_numpy()
    new, is_positive = simulated.new[grade != 2], grade[grade != 2] == 3
    ours, theirs = (
        simulated.model.predict_proba(new)[:, 1],
        (new[weights.index] @ weights).to_numpy(),
    )
    published = validation.results["signatures"]["published"]
    assert published["cohorts"]["a"]["auc"] == pytest.approx(roc_auc_score(is_positive, theirs))
    pairs = zip(*(compute_placements(s, is_positive) for s in (ours, theirs)), strict=True)
    sides = [first - second for first, second in pairs]
    difference = published["differences"]["auc"]["cohorts"]["a"]
    assert difference["estimate"] == pytest.approx(sides[0].mean())
    assert difference["variance"] == pytest.approx(sum(s.var(ddof=1) / len(s) for s in sides))


def test_consensus_is_the_majority_and_a_tie_has_no_call(simulated, write_cohorts, weights):
    cohorts, signatures = write_cohorts({"a": simulated.new}), [simulated.signature, weights]
    for sources in (signatures, [*signatures, -weights]):
        validation = run_validation(sources, cohorts, target="grade")
        votes = validation.calls["call"].isin([3, "high score"]).groupby(validation.calls["sample"])
        expected = np.sign(votes.mean() - 0.5).map({1: "3", -1: "1", 0: "tie"})
        assert validation.consensus["call"].fillna("tie").tolist() == expected.tolist()
        assert validation.consensus["disagree"].tolist() == (votes.nunique() > 1).tolist()


def test_patients_shared_between_cohorts_count_once(simulated, write_cohorts):
    X, clinical = simulated.expression, simulated.clinical
    noise = np.random.default_rng(0).normal(0, 0.05, (100, X.shape[1]))
    remeasured = (X[220:320] + noise).add_prefix("second-", axis=0)
    clinical = pd.concat([clinical, clinical.add_prefix("second-", axis=0)])
    same_names = X[350:450].set_axis(X.index[150:250])
    cohorts = write_cohorts({"a": X[150:250], "b": remeasured, "c": same_names}, clinical)
    validation = run_validation(simulated.signature, cohorts, target="grade")
    results = validation.results["signatures"]["signature"]["cohorts"]
    assert [cohort["n"] for cohort in results.values()] == [100, 70, 100]
    left_out = validation.calls.query("cohort == 'b'")["left_out"]
    assert left_out.tolist() == ["counted in the cohort a"] * 30 + [""] * 70


def test_failing_cohort_is_reported_and_keeps_its_patients_countable(
    simulated, write_cohorts, without_plots, tmp_path
):
    X = simulated.new
    tables = {"few genes": X.drop(columns=simulated.signature.features[:5]), "b": X, "c": X, "d": X}
    cohorts = write_cohorts(
        tables, clinical=simulated.clinical.assign(text="?x"), time=["time"] * 3 + ["text"]
    )
    validation = run_validation(simulated.signature, cohorts, target="grade", event="event")
    results = validation.results["signatures"]["signature"]
    assert {name: cohort["n"] for name, cohort in results["cohorts"].items()} == {"b": 150}
    assert "5 of the signature's 10" in results["failures"]["few genes"]
    assert "counted in the cohort b" in results["failures"]["c"]
    assert "SIM0151" in results["failures"]["d"]
    report = validation.report()
    assert "which is not a number" in report
    assert "SIM0" not in report
    assert tmp_path.name not in report
    with pytest.raises(InputError, match="No cohort could be validated"):
        run_validation(simulated.signature, cohorts, target="stage", event="event")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,clinical\na,patients.csv", "header row: The column 'expression' is missing"),
        ("name,expression,postive\na,x.csv,3", "header row: .* Did you mean 'positive'"),
        ("name,expression,time,Time\na,x.csv,,", "header row: Several columns are named 'time'"),
        ("name,expression\n", "must list 1 to"),
        ("name,expression\na,x.csv\n,x.csv", "row 3: The cell 'name' is empty"),
        ("name,expression\na,x.csv\nA,x.csv", "row 3 .*duplicate of that in row 2"),
        (
            "name,expression\na,x.csv\nb,y.csv",
            r"row 3 \('b'\): The expression file 'y.csv' does not",
        ),
        ("name,expression,align\na,x.csv,yes", "row 2 .*align must be one of"),
        ("name,expression,time\na,x.csv,t", "row 2 .*both --time and --event"),
        ("name\texpression\thorizon\na\tx.csv\tfive", "row 2 .*horizon must be a number"),
    ],
)
def test_faulty_cohorts_file_is_refused_with_its_row(weights, tmp_path, text, message):
    (tmp_path / "x.csv").touch()
    (tmp_path / "cohorts.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run_validation(weights, tmp_path / "cohorts.csv")


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight\ngene00001,1\ngene00002,-1",
        "Symbol\tCoefficient\nGENE00001\t0.5\ngene00002\t-1\ngene00001\t0.5",
        "probe,symbol,up_in_grade\np1,gene00001,3\ngene00002,,1",
        "gene,direction\nA,up\nB,down",
    ],
)
def test_weight_table_variants_give_the_weighted_sum(simulated, write_cohorts, tmp_path, text):
    (tmp_path / "published.txt").write_text(text)
    X = simulated.new.assign(second_probe=simulated.new["gene00002"] + 2)
    probe_map = {"gene00001": "A", "gene00002": "B", "second_probe": "B"}
    validation = run_validation(
        tmp_path / "published.txt", write_cohorts({"a": X}), **FOLLOW_UP, probe_map=probe_map
    )
    expected = X["gene00001"] - X["gene00002"] - ("down" in text)
    np.testing.assert_allclose(validation.calls["score"], expected)


@pytest.mark.parametrize(
    ("scale", "transform"), [("linear", lambda x: 2**x * 100), ("ct", lambda x: 35 - x)]
)
def test_weight_table_scores_log_expression(simulated, write_cohorts, weights, scale, transform):
    cohorts = write_cohorts({"a": transform(simulated.new)}, scale=scale)
    scores = run_validation(weights, cohorts, **FOLLOW_UP).calls["score"]
    assert np.ptp(scores.to_numpy() - simulated.new[weights.index] @ weights) < 0.01


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,value\nA,1", "columns 'gene' and 'weight'"),
        ("gene,weight\nA,1\nB,high", "row 3, 'weight' must be a number"),
        ("gene,weight\nA,1\n,2", "Row 3 has no gene"),
        ("gene,weight\nA,0", "Every 'weight' is 0"),
        ("feature,weight,selection_frequency\nA,1,1", "signature.json"),
        ("gene,weight\nA,1\ngene00001,1", "1 of the signature's 2 genes"),
    ],
)
def test_faulty_weight_table_is_refused(simulated, write_cohorts, tmp_path, text, message):
    (tmp_path / "published.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run_validation(tmp_path / "published.csv", write_cohorts({"a": simulated.new}), **FOLLOW_UP)


def test_names_stay_text_and_outputs_stay_inside_the_directory(
    simulated, write_cohorts, weights, invoke, tmp_path
):
    names = ["../../<b>$x$", "=1+1"]
    write_cohorts(dict(zip(names, (simulated.new, simulated.expression[300:]), strict=True)))
    simulated.signature.save("signature.json")
    weights.rename_axis("gene").rename("weight").to_csv("<i>.csv")
    inputs = set(tmp_path.iterdir())
    invoke("validate signature.json <i>.csv --cohorts cohorts.csv --target grade --out a/b")
    output = tmp_path / "a" / "b"
    results = json.loads((output / "results.json").read_text())
    assert list(results["signatures"]) == ["signature", "<i>"]
    written = {path for path in tmp_path.rglob("*") if path.is_file()} - inputs
    assert written == {output / name for name in results["files"]}
    report = (output / "report.html").read_text()
    assert "Cohort ../../&lt;b&gt;$x$" in report
    assert "<i>" not in report
    assert {*names, "<i>"} <= set(
        ElementTree.parse(output / "figures/forest-auc.svg").getroot().itertext()
    )
    assert set(pd.read_csv(output / "tables/cohorts.csv")["Cohort"]) == {names[0], "'=1+1"}


def test_second_run_removes_the_outputs_of_the_first(
    simulated, write_cohorts, weights, without_plots, tmp_path
):
    cohorts, output = write_cohorts(), tmp_path / "validation"
    run_validation([simulated.signature, weights], cohorts, **OUTCOME, out=output)
    stale = [output / "consensus.csv", output / "figures" / "forest-c-index.svg"]
    assert all(map(Path.exists, stale))
    run_validation(simulated.signature, cohorts, target="grade", out=output)
    assert not any(map(Path.exists, stale))


def test_one_expression_table_is_in_memory_at_a_time(simulated, write_cohorts, monkeypatch):
    tables, live_counts, load_cohort = [], [], workflow.load_cohort

    def load_and_count(*arguments):
        gc.collect()
        live_counts.append(sum(table() is not None for table in tables))
        cohort = load_cohort(*arguments)
        tables.append(weakref.ref(cohort.checked.expression))
        return cohort

    monkeypatch.setattr(workflow, "load_cohort", load_and_count)
    run_validation(simulated.signature, write_cohorts(), target="grade")
    assert live_counts == [0, 0, 0]


def test_dask_gives_the_serial_results(studies, write_cohorts, weights, tmp_path):
    distributed = pytest.importorskip("distributed")
    arguments = [studies["survival"].to_signature(), weights], write_cohorts()
    options = {"dashboard_address": None, "host": "127.0.0.1", "local_directory": tmp_path}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            scheduler_kwargs=scheduler,
            **options,
        ) as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        results = run_validation(*arguments, **FOLLOW_UP).results
        assert cluster.scheduler.n_tasks > 1
    assert results == run_validation(*arguments, **FOLLOW_UP).results
