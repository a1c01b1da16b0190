"""Jang's Mackey-Glass prediction task."""

import numpy as np

_STEPS_PER_UNIT = 10
_DELAY = 17


def make_mackey_glass_task() -> tuple[np.ndarray, np.ndarray]:
    """Return x(t - 18), x(t - 12), x(t - 6), x(t) and the target x(t + 6), for t = 118...1117."""
    step, lag = 1 / _STEPS_PER_UNIT, _DELAY * _STEPS_PER_UNIT
    history = [0.0] * lag + [1.2]
    for _ in range(1124 * _STEPS_PER_UNIT):
        x, delayed = history[-1], history[-1 - lag]
        drive = 0.2 * delayed / (1 + delayed**10)
        k1 = drive - 0.1 * x
        k2 = drive - 0.1 * (x + step * k1 / 2)
        k3 = drive - 0.1 * (x + step * k2 / 2)
        k4 = drive - 0.1 * (x + step * k3)
        history.append(x + step * (k1 + 2 * k2 + 2 * k3 + k4) / 6)
    series, times = np.array(history[lag::_STEPS_PER_UNIT]), np.arange(118, 1118)
    return series[times[:, None] + [-18, -12, -6, 0]], series[times + 6]
