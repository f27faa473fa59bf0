"""The triggers that are worth a search for a quiet partner. No ranking has a say in them."""

import numpy as np

from gwdask.arrays import Columns, Floats, Integers
from gwdask.clustering import least_nearby, loudest_within
from gwdask.inspiral.ranking import corrected_snr, gaussian_thresholds
from gwdask.significance.singles import SIGNAL_LIKE
from gwdask.significance.slides import microseconds

SEED_WINDOW = 0.25
"""Seconds."""
# A loud signal that the prior does not expect is still followed up.
_ALWAYS_A_SEED = 7.25


def seed_thresholds(bank: Columns, interval: float) -> Floats:
    """Each template's. They share out by its prior one trigger of noise in `interval` seconds."""
    rates = bank["log_prior"] - np.log(interval)
    return np.minimum(gaussian_thresholds(rates, bank["bandwidth"].mean(axis=1)), _ALWAYS_A_SEED)


def choose_seeds(triggers: Columns, thresholds: Floats, durations: Floats) -> Integers:
    """The rows that pass `thresholds` by most at their moment, and fit as a signal would.

    `triggers` are one detector's, in order of time. The rest are the bank's.
    """
    times, window = microseconds(triggers["gps"]), int(microseconds(SEED_WINDOW))
    snr = corrected_snr(triggers, durations).astype(float)
    excess = snr**2 - thresholds[triggers["template"]] ** 2
    rows = np.flatnonzero(excess >= 0)
    rows = rows[loudest_within(times[rows], excess[rows], window)]
    peaks = -least_nearby(times[rows], times, -triggers["snr"], window, 0.0)
    return rows[snr[rows] >= SIGNAL_LIKE * peaks]
