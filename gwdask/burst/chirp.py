"""How well an event's pixels lie on the track of a Newtonian chirp.

That is a straight line in (f / 128 Hz)^(-8/3) against time, whose slope gives the chirp mass.
"""

import lal
import numpy as np

from gwdask.arrays import Floats
from gwdask.kernels.compiled import kernel

_REFERENCE = 128.0
# The slope per second for a chirp mass of one solar mass.
_SLOPE = -256 * np.pi / 5 * (np.pi * lal.MTSUN_SI) ** (5 / 3) * _REFERENCE ** (8 / 3)
_MASSES = np.delete(np.linspace(-100, 100, 1001), 500)
_SLOPES = _SLOPE * np.sign(_MASSES) * abs(_MASSES) ** (5 / 3)
_FEWEST_PIXELS = 5
# Squared distances from the line: within which pixels are counted, and are its inliers.
_COUNTED, _INLIER = 2.0, 2.5
_REFINEMENTS = 20


def fit_chirp(
    times: Floats, frequencies: Floats, durations: Floats, energies: Floats
) -> tuple[float, float, float]:
    """The signed chirp mass in solar masses, the inliers' ellipticity, and their share of energy.

    Pixels' `times` and `durations` are in seconds, and their `frequencies` in hertz. All three are
    0 if there are too few.
    """
    if len(times) < _FEWEST_PIXELS:
        return 0.0, 0.0, 0.0
    x, y = times - times.mean(), (frequencies / _REFERENCE) ** (-8 / 3)
    x_variance = durations**2 / 2
    y_variance = (8 / 3 * y / frequencies / (2 * durations)) ** 2 / 12
    slope, distances = _best_line(x, y, x_variance, y_variance, energies, _SLOPES)
    inliers = distances <= _INLIER
    x, y, x_variance, y_variance = x[inliers], y[inliers], x_variance[inliers], y_variance[inliers]
    ratio = _refined(x, y, x_variance, y_variance, slope) / _SLOPE
    x, y = x - x.mean(), y - y.mean()
    total, area = x @ x + y @ y, np.sqrt(max((x @ x) * (y @ y) - (x @ y) ** 2, 0))
    ellipticity = np.sqrt(max(total - 2 * area, 0) / (total + 2 * area)) if total else 0.0
    share = energies[inliers].sum() / energies.sum()
    return float(np.sign(ratio) * abs(ratio) ** 0.6), float(ellipticity), float(share)


@kernel
def _best_line(
    x: Floats, y: Floats, x_variance: Floats, y_variance: Floats, energies: Floats, slopes: Floats
) -> tuple[float, Floats]:
    """The slope that passes most pixels, and of those the nearest; and its squared distances."""
    count = len(x)
    # Each pixel allows a range of intercepts. Their ends stay nearly in order from slope to slope.
    ends, order = np.empty(2 * count), np.arange(2 * count)
    most, nearest, best, distances = 0, np.inf, 0.0, np.zeros(count)
    for slope in slopes:
        for row in range(count):
            reach = np.sqrt(_COUNTED * (slope * slope * x_variance[row] + y_variance[row]))
            ends[row], ends[count + row] = (
                y[row] - slope * x[row] - reach,
                y[row] - slope * x[row] + reach,
            )
        for place in range(1, 2 * count):
            moving = order[place]
            while place and ends[order[place - 1]] > ends[moving]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = moving
        depth, deepest, intercept = 0, 0, 0.0
        for place in range(2 * count - 1):
            depth += 1 if order[place] < count else -1
            if depth > deepest:
                deepest, intercept = depth, (ends[order[place]] + ends[order[place + 1]]) / 2
        if deepest < most:
            continue
        weighted, weight = 0.0, 0.0
        for row in range(count):
            miss = y[row] - slope * x[row] - intercept
            ends[row] = miss * miss / (slope * slope * x_variance[row] + y_variance[row])
            own = energies[row] * (ends[row] <= _INLIER)
            weighted, weight = weighted + own * ends[row], weight + own
        if deepest > most or weighted / weight < nearest:
            most, nearest, best = deepest, weighted / weight, slope
            for row in range(count):
                distances[row] = ends[row]
    return best, distances


@kernel
def _refined(x: Floats, y: Floats, x_variance: Floats, y_variance: Floats, slope: float) -> float:
    """The least-squares slope with errors on both axes, by the iteration of York (1966)."""
    for _ in range(_REFINEMENTS):
        total, x_mean, y_mean, rise, run = 0.0, 0.0, 0.0, 0.0, 0.0
        for row in range(len(x)):
            weight = 1 / (slope * slope * x_variance[row] + y_variance[row])
            total, x_mean, y_mean = (
                total + weight,
                x_mean + weight * x[row],
                y_mean + weight * y[row],
            )
        for row in range(len(x)):
            weight = 1 / (slope * slope * x_variance[row] + y_variance[row])
            u, v = x[row] - x_mean / total, y[row] - y_mean / total
            lever = weight * weight * (u * y_variance[row] + slope * v * x_variance[row])
            rise, run = rise + lever * v, run + lever * u
        # Pixels of one time have no slope of their own.
        if abs(run) <= 1e-6 * abs(rise):
            break
        slope = rise / run
    return slope
