import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.datasets import load_rossi
from lifelines.statistics import logrank_test, proportional_hazard_test
from sksurv.compare import compare_survival as sksurv_compare
from sksurv.metrics import (
    brier_score,
    concordance_index_censored,
    concordance_index_ipcw,
    cumulative_dynamic_auc,
)
from sksurv.util import Surv

from sklearn_fuzzy import survival
from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.survival import (
    compare_survival,
    concordance,
    cox_model,
    event_within,
    kaplan_meier,
    logrank_statistic,
    number_at_risk,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit_lifelines(frame, time="t", event="e", **options):
    """Fit lifelines' Cox model to full precision."""
    precision = {"precision": 1e-21, "r_precision": 0}
    return CoxPHFitter().fit(frame, time, event, fit_options=precision, **options)


def make_cohort(seed, sample_count=80):
    """Simulate follow-up with many tied times."""
    rng = np.random.default_rng(seed)
    high = rng.random(sample_count) < 0.5
    return np.round(rng.exponential(np.where(high, 4, 9))), rng.random(sample_count) < 0.7, high


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("horizon", [None, 5])
def test_compare_survival_equals_lifelines(seed, horizon):
    time, event, high = make_cohort(seed)
    result = compare_survival(time, event, high, horizon=horizon)
    groups = time[high], time[~high], event[high].astype(int), event[~high].astype(int)
    for weightings, p in ((None, result.logrank_p), ("wilcoxon", result.wilcoxon_p)):
        expected = logrank_test(*groups, t_0=horizon or -1, weightings=weightings)
        assert p == pytest.approx(expected.p_value)
    frame = pd.DataFrame({"t": time, "e": event & (time <= (horizon or np.inf)), "high": high})
    cox = fit_lifelines(frame).summary.iloc[0]
    assert [result.hazard_ratio, result.ci_low, result.ci_high] == pytest.approx(
        cox[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]].tolist()
    )
    assert logrank_statistic(time, event, high, horizon=horizon) == result.logrank_statistic


def test_compare_survival_reproduces_the_leukemia_trial():
    treated = [6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
    event = [1] * 9 + [0] * 12 + [1] * 21
    result = compare_survival(treated + placebo, event, [0] * 21 + [1] * 21)
    assert result.logrank_statistic == pytest.approx(16.79, abs=0.005)
    assert result.hazard_ratio == pytest.approx(4.82, abs=0.005)
    assert kaplan_meier(treated, event[:21]).survival[23] == pytest.approx(0.448, abs=5e-4)


def test_stratified_comparison_equals_the_literal_sums():
    time, event, high = make_cohort(3)
    strata = np.array(["a", "b"] * 39 + ["a", "alone"])
    q = r = variance = 0
    for stratum, t in set(zip(strata[event], time[event], strict=True)):
        at_risk = (strata == stratum) & (time >= t)
        died = at_risk & event & (time == t)
        n, n1, d, d1 = at_risk.sum(), (at_risk & high).sum(), died.sum(), (died & high).sum()
        q += d1 * (n - n1 - (d - d1)) / n
        r += (d - d1) * (n1 - d1) / n
        variance += n1 * (n - n1) * d * (n - d) / (n * n * (n - 1)) if n > 1 else 0
    result = compare_survival(time, event, high, strata=strata)
    assert result.logrank_statistic == pytest.approx((q - r) ** 2 / variance)
    assert result.mantel_cox_ratio == pytest.approx(q / r)
    assert result.mantel_cox_high == pytest.approx(
        q / r * np.exp(1.959964 * np.sqrt(variance / (q * r)))
    )
    frame = pd.DataFrame({"t": time, "e": event, "high": high, "s": strata})
    cox = fit_lifelines(frame, strata="s")
    assert result.hazard_ratio == pytest.approx(cox.hazard_ratios_["high"])


def test_compare_survival_keeps_the_logrank_test_without_a_ratio():
    time, event = np.arange(1, 7), np.array([1, 1, 1, 0, 0, 0])
    result = compare_survival(time, event, event)
    assert result.logrank_p == pytest.approx(
        sksurv_compare(Surv.from_arrays(event, time), event)[1]
    )
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record["hazard_ratio"] is record["ci_high"] is record["mantel_cox_ratio"] is None
    assert record["note"] == "the low-risk group has no events"
    assert cox_model(time, event, pd.DataFrame({"call": event})).table.hazard_ratio.isna().all()


@pytest.mark.parametrize(
    ("event", "high", "note"),
    [
        ([1, 1, 1, 1], [1, 1, 0, 0], "while the other group is at risk"),
        ([1, 0, 1, 0], [1, 1, 1, 1], "one group"),
        ([0, 0, 0, 0], [1, 0, 1, 0], "there are no events"),
        ([None] * 4, [1, 0, 1, 0], "no patient"),
    ],
)
def test_compare_survival_explains_a_ratio_that_is_not_estimable(event, high, note):
    result = compare_survival([1, 2, 3, 4], event, high)
    assert np.isnan(result.hazard_ratio)
    assert note in result.note
    assert logrank_statistic([1, 2, 3, 4], event, high) >= 0
    assert cox_model([1, 2, 3, 4], event, pd.DataFrame({"x": high})).table.note.notna().all()


def test_cox_model_finds_divergence_where_the_exact_rule_does():
    for seed in range(12):
        time, event, high = make_cohort(seed, sample_count=6)
        table = cox_model(time, event, pd.DataFrame({"high": high})).table
        expected = compare_survival(time, event, high).hazard_ratio
        assert table.hazard_ratio["high"] == pytest.approx(expected, nan_ok=True)


def test_missing_follow_up_is_left_out_and_counted():
    time, event, high = make_cohort(4)
    expected = compare_survival(time[4:], event[4:], high[4:]).to_dict() | {"n_missing": 4}
    event, high = pd.Series(event, dtype="boolean"), pd.Series(high, dtype="Int64")
    strata = ["a"] * len(time)
    time[0], event[1], high[2], strata[3] = np.nan, pd.NA, pd.NA, None
    assert compare_survival(time, event, high, strata=strata).to_dict() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": pd.Series([1, -2], ["a", "b"])}, "time cannot be negative, but row 'b' has -2"),
        ({"time": [1, np.inf]}, "time must be finite"),
        ({"time": pd.to_timedelta([1, 2], "D")}, "not dates or time spans"),
        ({"event": [1, 2]}, "event must be 0 or 1, but row 1 has 2"),
        ({"event": ["dead", "alive"]}, "event must hold numbers, but row 0 has 'dead'"),
        ({"high_risk": [0.2, 0.9]}, "high_risk must be 0 or 1"),
        ({"high_risk": [0]}, "high_risk has 1"),
        ({"horizon": 0}, "horizon"),
        (
            {"time": pd.Series([1, 2], ["a", "b"]), "high_risk": pd.Series([0, 1], ["b", "a"])},
            "different orders",
        ),
    ],
)
def test_compare_survival_rejects_invalid_input(change, message):
    with pytest.raises(InputError, match=message):
        compare_survival(**{"time": [1, 2], "event": [1, 0], "high_risk": [1, 0]} | change)


def test_cox_model_equals_lifelines_beside_terms_that_are_not_estimable():
    rossi = load_rossi()[["week", "arrest", "fin", "age", "race", "mar"]].astype(float)
    rossi.loc[:4, "age"] = np.nan
    covariates = pd.DataFrame(
        {
            "time": rossi.fin.map({0: "no", 1: "yes"}),
            "age": rossi.age,
            "months": rossi.age * 12,
            "site": "one",
            "stratum": rossi.race,
            "married": rossi.mar == 1,
        }
    )
    model = cox_model(rossi.week, rossi.arrest, covariates, strata=rossi.race)
    expected = fit_lifelines(rossi.dropna(), "week", "arrest", strata="race")
    estimated = model.table.loc[["time: yes vs no", "age", "married"]]
    np.testing.assert_allclose(estimated.hazard_ratio, expected.hazard_ratios_)
    np.testing.assert_allclose(estimated.p, expected.summary.p)
    assert model.concordance == pytest.approx(expected.concordance_index_, abs=1e-3)
    assert model.table.hazard_ratio[["months", "site", "stratum"]].isna().all()
    assert (model.n, model.n_missing) == (427, 5)
    json.dumps(model.to_dict(), allow_nan=False)


def test_cox_model_estimates_the_other_terms_beside_a_level_without_events():
    time, event, high = make_cohort(5)
    event_free = ~event & (np.arange(len(time)) < 40)
    table = cox_model(time, event, pd.DataFrame({"high": high, "event_free": event_free})).table
    assert "no maximum" in table.note["event_free"]
    limit = compare_survival(time[~event_free], event[~event_free], high[~event_free])
    assert table.hazard_ratio["high"] == pytest.approx(limit.hazard_ratio, rel=1e-4)


def test_cox_model_flags_a_covariate_that_orders_the_events():
    time, event, high = make_cohort(7)
    time = time + np.linspace(0, 0.5, len(time))
    table = cox_model(time, event, pd.DataFrame({"high": high, "follow-up": time})).table
    assert table.note.str.contains("no maximum").all()


def test_concordance_equals_scikit_survival_and_pools_pairs_within_strata():
    time, event, high = make_cohort(6)
    risk = np.round(high + np.random.default_rng(0).normal(size=len(time)))
    assert concordance(time, event, risk) == pytest.approx(
        concordance_index_censored(event, time, risk)[0]
    )
    strata = np.arange(len(time)) < 25
    concordant, discordant, tied = sum(
        np.array(concordance_index_censored(event[rows], time[rows], risk[rows])[1:4])
        for rows in (strata, ~strata)
    )
    assert concordance(time, event, risk, strata=strata) == pytest.approx(
        (concordant + tied / 2) / (concordant + discordant + tied)
    )
    assert np.isnan(concordance([1, 2], [0, 0], [1, 2]))


def test_event_within_and_number_at_risk_handle_censoring_and_missing_values():
    time, event = [2, 3, 5, 5, 7, 8, np.nan, 1], [1, 0, 1, 0, 1, 0, 1, np.nan]
    np.testing.assert_array_equal(
        event_within(time, event, 5), [1, np.nan, 1, 0, 0, 0, np.nan, np.nan]
    )
    assert number_at_risk(time, event, [0, 5, 6, 9]).tolist() == [6, 4, 2, 0]


@pytest.mark.parametrize("offset", [0, 1])
def test_kaplan_meier_equals_lifelines(offset):
    time, event, _ = make_cohort(0)
    event[time.argmax()] = offset
    fitter = KaplanMeierFitter().fit(time + offset, event)
    counts = fitter.event_table[["at_risk", "observed", "censored"]]
    expected = pd.concat([fitter.survival_function_, fitter.confidence_interval_, counts], axis=1)
    curve = kaplan_meier(time + offset, event)
    np.testing.assert_allclose(curve.reset_index(), expected.reset_index(), atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_score_test_ci_excludes_one_exactly_when_the_logrank_test_rejects(seed, factor):
    time, event, high = make_cohort(seed, sample_count=30)
    high = high if seed % 2 else ~high
    z = np.sqrt(logrank_statistic(time, event, high))
    result = compare_survival(time, event, high, critical_value=factor * z)
    assert (result.ci_low <= 1 <= result.ci_high) == (factor > 1)
    assert (result.mantel_cox_low <= 1 <= result.mantel_cox_high) == (factor > 1)
    assert result.ci_low < result.hazard_ratio < result.ci_high


def test_score_test_ci_approaches_the_wald_ci_in_a_large_cohort():
    time, event, high = make_cohort(0, sample_count=3000)
    time += np.linspace(0, 0.9, len(time))
    wald, score = (compare_survival(time, event, high, critical_value=z) for z in (None, 1.96))
    assert (score.ci_low, score.ci_high) == pytest.approx((wald.ci_low, wald.ci_high), rel=1e-3)


def test_hazard_ratio_per_sd_and_proportional_hazards_equal_lifelines():
    time, event, high = make_cohort(1)
    score = 5 + 3 * high + np.random.default_rng(0).normal(size=len(time))
    frame = pd.DataFrame({"t": time, "e": event, "z": score / score.std(ddof=1)})
    expected, y = fit_lifelines(frame), survival.make_survival_target(time, event)
    assert survival.fit_hazard_ratio(y, score, per_sd=True) == pytest.approx(
        (expected.params_["z"], expected.standard_errors_["z"]), abs=1e-9
    )
    assert survival.fit_hazard_ratio(y, frame.z / 2)[0] == pytest.approx(2 * expected.params_["z"])
    test = proportional_hazard_test(expected, frame, time_transform="km")
    assert survival.check_proportional_hazards(y, score).p == pytest.approx(test.p_value[0])


@pytest.mark.parametrize("values", [[0.1] * 6, [1, 1, 1, 0, 0, 0], [np.nan] * 6])
def test_hazard_ratio_is_nan_for_a_constant_or_separating_variable(values):
    y = survival.make_survival_target(np.arange(6), [1, 1, 1, 0, 0, 0])
    assert np.isnan(survival.fit_hazard_ratio(y, values)).all()
    assert survival.check_proportional_hazards(y, values).p is None


def test_logistic_tables_equal_statsmodels_beside_a_separating_level():
    time, event, high = make_cohort(2)
    is_rare, strata = event & (np.arange(80) < 9), np.arange(80) % 2
    covariates = pd.DataFrame({"age": time, "high": high, "site": np.where(is_rare, "b", "a")})
    covariates.loc[79, "age"] = np.nan
    tables = survival.tabulate_regression(event, covariates, strata=strata)
    rows = ~is_rare & (np.arange(80) < 79)
    design = sm.add_constant(np.column_stack([strata, time, high]))
    expected = sm.Logit(event[rows], design[rows]).fit(disp=False)
    age, group, site = tables.multivariable
    np.testing.assert_allclose([age.ratio, group.ratio], np.exp(expected.params[2:]))
    np.testing.assert_allclose([age.p, group.p], expected.pvalues[2:], rtol=1e-6)
    assert (site.term, site.ratio, tables.measure) == ("site: b vs a", None, "odds_ratio")
    assert [term.n for term in tables.univariable] == [79, 80, 80]


def test_regression_tables_gain_no_precision_from_replicates():
    time, event, high = make_cohort(2)
    single, repeated = (
        survival.tabulate_regression(
            event.repeat(count),
            pd.DataFrame({"x": high.repeat(count)}),
            groups=np.arange(80).repeat(count),
        ).univariable[0]
        for count in (1, 3)
    )
    assert (repeated.ci_low, repeated.p) == pytest.approx((single.ci_low, single.p))
    tables = survival.tabulate_regression(survival.make_survival_target(time, event), {"x": high})
    assert tables.univariable[0].ci_low == pytest.approx(compare_survival(time, event, high).ci_low)


def test_public_metrics_equal_scikit_survival_on_the_complete_rows():
    time, event, _ = make_cohort(1)
    event &= time < time.max()
    risk = np.append(np.nan, np.random.default_rng(0).random(79))
    y = Surv.from_arrays(event[1:], time[1:])
    for function, expected in [
        (survival.compute_uno_c_index, concordance_index_ipcw(y, y, risk[1:], 5)[0]),
        (survival.compute_dynamic_auc, cumulative_dynamic_auc(y, y, risk[1:], 5)[1]),
        (survival.compute_brier_score, brier_score(y, y, 1 - risk[1:], 5)[1][0]),
    ]:
        assert function(time, event, risk, 5) == pytest.approx(expected, abs=1e-12)
        with pytest.raises(InputError, match="beyond the follow-up"):
            function(time, event, risk, 500)
