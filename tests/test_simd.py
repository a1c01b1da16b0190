"""SIMD primitives against NumPy, and loading of cached kernels."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_fuzzy._simd.elementary import exp, exp2_flushed, log
from sklearn_fuzzy._simd.lanes import WIDTH, load_lanes, store_lanes

KERNEL_MODULE = """
import sys
import numpy as np
from sklearn_fuzzy._simd.jit import compile_lean_kernel

@compile_lean_kernel
def double_first(values):
    values[0] *= 2

values = np.array([21.0])
double_first(values)
print(values[0], len(double_first.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""


@numba.njit
def apply_to_lanes(function, values):
    result = np.empty_like(values)
    for offset in range(0, len(values), WIDTH):
        store_lanes(result, offset, function(load_lanes(values, offset)))
    return result


@pytest.mark.parametrize(
    ("function", "reference", "values", "tolerance", "expected_at_nan"),
    [
        (exp, np.exp, np.linspace(-700, 700, 4096), 4e-13, np.nan),
        (exp2_flushed, np.exp2, np.linspace(-200, 200, 4096), 1e-12, 2.0**-200),
        (log, np.log, np.geomspace(1e-300, 1e300, 4096), 3e-13, np.nan),
    ],
    ids=["exp", "exp2_flushed", "log"],
)
def test_elementary_function_matches_numpy(function, reference, values, tolerance, expected_at_nan):
    assert_allclose(apply_to_lanes(function, values), reference(values), rtol=tolerance)
    assert_allclose(apply_to_lanes(function, np.full(WIDTH, np.nan)), expected_at_nan)


def test_lean_kernel_loads_from_cache_without_initializing_compiler(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL_MODULE)
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path.append({str(tmp_path)!r}); import kernel",
    ]
    first, second = (subprocess.check_output(command, text=True).split() for _ in range(2))
    assert first == ["42.0", "0", "True"]
    assert second == ["42.0", "1", "False"]
