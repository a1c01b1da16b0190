from types import SimpleNamespace

import pytest

from sklearn_fuzzy._reporting.sections import describe_group_survival
from sklearn_fuzzy._reporting.study_text import _describe_baselines
from sklearn_fuzzy._reporting.text import format_number, format_p_value


@pytest.mark.parametrize(
    ("differences", "opening"),
    [
        (
            [(0.1, 0.05), (-0.05, 0.02), (-0.08, 0.1)],
            "A baseline does better than the signature: B1",
        ),
        ([(0.1, 0.05), (-0.05, 0.1)], "A baseline scores higher"),
        ([(0.1, 0.05), (0.03, 0.1)], "No baseline scores higher"),
        ([(0.1, 0.05), (0.2, 0.1)], "The signature does better than every baseline"),
    ],
)
def test_describe_baselines_follows_the_paired_intervals(differences, opening):
    baselines = {
        index: SimpleNamespace(
            title=f"B{index}",
            auc=0.8 - difference,
            difference=difference,
            difference_interval=(difference - radius, difference + radius),
        )
        for index, (difference, radius) in enumerate(differences)
    }
    results = SimpleNamespace(baselines=baselines, metric="auc")
    assert _describe_baselines(results).startswith(opening)


def test_describe_group_survival_keeps_the_test_of_a_ratio_that_is_not_estimable():
    result = SimpleNamespace(n=6, hazard_ratio=None, logrank_p=0.025, note="there are no events")
    sentence = describe_group_survival(result, "new patients", "'poor'")
    assert sentence.endswith("not estimable, because there are no events; log-rank p = 0.025.")


def test_format_p_value_keeps_three_decimals_at_most():
    texts = [format_p_value(p) for p in (1, 0.05, 0.0512, 1e-9)]
    assert texts == ["= 1.00", "= 0.05", "= 0.051", "< 0.001"]


def test_format_number_drops_the_sign_of_zero():
    assert [format_number(value) for value in (-0.001, None, -0.2)] == ["0.00", "n/a", "-0.20"]
