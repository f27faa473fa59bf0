"""Errors from resampling blocks of time, since the events of one glitch are not independent."""

import math

import numpy as np

from gwdask.arrays import Floats, Integers

MOST_BLOCKS = 200
_RESAMPLINGS = 200


def block_draws(count: int) -> Integers:
    """Shaped (resamplings, blocks): how often each is drawn. The first is the data as they are."""
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLINGS)
    return np.vstack([np.ones(count, int), draws])


def blocks_of_time(gps: Floats) -> tuple[Integers, Integers]:
    """Each time's block, of which all hold as many; and their `block_draws`."""
    count = min(math.isqrt(len(gps)), MOST_BLOCKS)
    return np.argsort(np.argsort(gps)) * count // len(gps), block_draws(count)


def spread(resampled: Floats) -> Floats:
    """Half the central 68 %, since a ratio has long tails. NaN if the ratio is often infinite."""
    low, high = np.percentile(np.nan_to_num(resampled, nan=1e300), [15.87, 84.13], axis=0)
    return np.where(high < 1e100, (high - low) / 2, np.nan)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where `bottom` is not positive."""
    return np.divide(top, bottom, np.full_like(top, np.nan), where=bottom > 0)
