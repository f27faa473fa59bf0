"""The significance of events in one detector, and their place in the list.

No slide makes background for a single detector. All that is known is how often its own triggers
were as loud, so such an event is never rarer than once in the observing time.
"""

import numpy as np

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.clustering import least_nearby, loudest_within
from gwdask.significance.background import Rates
from gwdask.significance.slides import EVENT_WINDOW, YEAR, microseconds

SIGNAL_LIKE = 0.7
"""A signal's best fit keeps this share of the highest SNR of its moment; most glitches' do not."""
# The number of false alarms expected in the data, from which a coincidence is not significant.
_INSIGNIFICANT = 0.01
# What a single's rank is worth against that of a coincidence, since glitches make singles too.
_SINGLE_WORTH = 0.8


def unpartnered(gps: Floats, ranks: Floats, other_gps: Floats, other_ranks: Floats) -> Booleans:
    """Which single-detector events are the loudest of their moment, coincidences included."""
    order, other_order = np.argsort(gps, kind="stable"), np.argsort(other_gps)
    keep = np.empty(len(gps), bool)
    keep[order] = loudest_within(microseconds(gps[order]), ranks[order], EVENT_WINDOW)
    other_times, other_ranks = microseconds(other_gps[other_order]), other_ranks[other_order]
    beside = -least_nearby(microseconds(gps), other_times, -other_ranks, EVENT_WINDOW, 0.0)
    return keep & (ranks > beside)


def single_ranks(reweighted_snr: Floats, peak_snr: Floats) -> Floats:
    """The re-weighted SNR, lowered where another template finds far more SNR, which fits badly."""
    ranks: Floats = reweighted_snr * np.minimum(reweighted_snr / (SIGNAL_LIKE * peak_snr), 1)
    return ranks


def single_rates(count: int, observing_seconds: float) -> Rates:
    """The rates of `count` single-detector events, loudest first."""
    louder = np.arange(count)
    far = (1 + louder) * YEAR / observing_seconds
    return Rates(far, louder == 0, 0, far)


def by_significance(
    far: Floats, is_limit: Booleans, ranks: Floats, single: Booleans, zero_lag_seconds: float
) -> Integers:
    """The order of events: by false-alarm rate, and then as they are. `ranks` are the classical.

    The rate of the loudest single is only a bound, so that event goes ahead of any much quieter
    coincidence that noise explains.
    """
    key = far.copy()
    explained = ~single & (far * zero_lag_seconds / YEAR >= _INSIGNIFICANT)
    for event in np.flatnonzero(single & is_limit):
        quieter = ranks < _SINGLE_WORTH * ranks[event]
        key[event] = far[explained & quieter].min(initial=far[event])
    return np.lexsort((key == far, key))
