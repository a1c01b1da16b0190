import numpy as np
import pytest

from sklearn_fuzzy import stability_index


def test_stability_index_equals_kuncheva_for_equal_sizes():
    random = np.random.default_rng(0)
    sets = [set(random.choice(15, 6, replace=False)) for _ in range(7)]
    overlap = np.mean([len(a & b) for i, a in enumerate(sets) for b in sets[:i]])
    assert stability_index(sets, 40) == pytest.approx((overlap - 36 / 40) / (6 - 36 / 40))


def test_stability_index_is_0_at_chance_and_1_for_identical_sets():
    random = np.random.default_rng(0)
    chance = [random.choice(500, random.integers(10, 60), replace=False) for _ in range(200)]
    assert stability_index(chance, 500) == pytest.approx(0, abs=0.005)
    assert stability_index([["a", "b"], ["b", "a"]], 9) == 1
    assert np.isnan(stability_index([["a", "b"], ["b", "a"]], 2))


@pytest.mark.parametrize(("sets", "cause"), [([["a"]], "two or more"), (["ab", "cd"], "n_feat")])
def test_stability_index_rejects_invalid_input(sets, cause):
    with pytest.raises(ValueError, match=cause):
        stability_index(sets, 3)
