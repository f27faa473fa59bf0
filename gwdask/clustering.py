"""Events that are close in time."""

import numpy as np

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.kernels.compiled import kernel, leaf


def loudest_within(
    times: Integers, loudness: Floats, window: int, tolerance: float = 0.0
) -> Booleans:
    """Which events have none louder within `window` on either side; of equals, the first.

    `times` are sorted, in the unit of `window`. With a `tolerance`, a neighbour counts only if it
    is louder by that fraction of its loudness.
    """
    return _loudest_within(
        np.ascontiguousarray(times, np.int64), loudness.astype(np.float64), window, 1.0 - tolerance
    )


@kernel
def _loudest_within(times: Integers, loudness: Floats, window: int, discount: float) -> Booleans:
    keep = np.empty(len(times), np.bool_)
    for event in range(len(times)):
        own, earliest, latest = loudness[event], times[event] - window, times[event] + window
        before, after = event - 1, event + 1
        while before >= 0 and times[before] >= earliest and loudness[before] * discount < own:
            before -= 1
        keep[event] = before < 0 or times[before] < earliest
        while keep[event] and after < len(times) and times[after] <= latest:
            keep[event] = loudness[after] * discount <= own
            after += 1
    return keep


@leaf
def first_from(times: Integers, low: int, high: int, wanted: int) -> int:
    """The first index from `low` to `high` whose time is at least `wanted`, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < wanted else (low, middle)
    return low


def least_nearby(
    times: Integers, events: Integers, values: Floats | Integers, window: int, default: float
) -> Floats:
    """For each of `times`, the least of `default` and the values of `events` within `window`.

    `events` are sorted times.
    """
    whole = [np.ascontiguousarray(each, np.int64) for each in (times, events)]
    return _least_nearby(whole[0], whole[1], values.astype(np.float64), window, float(default))


@kernel
def _least_nearby(
    times: Integers, events: Integers, values: Floats, window: int, default: float
) -> Floats:
    least = np.full(len(times), default)
    for row, time in enumerate(times):
        event = first_from(events, 0, len(events), time - window)
        while event < len(events) and events[event] <= time + window:
            least[row] = min(least[row], values[event])
            event += 1
    return least
