"""The rate of each template's noise triggers, as an exponential in `production_snr`.

It is smoothed over the bank as in PyCBC's searches.
"""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.bank.smoothing import smoothed
from gwdask.inspiral.ranking import gaussian_log_rate
from gwdask.signals.waveforms import Binaries

LEAST_FITTED = 5.5
_SLOPE_BELOW = 6.0
# In the log of the duration, the effective spin and the symmetric mass ratio.
_WIDTHS = np.array([[0.4], [0.2], [0.08]])
# A neighbourhood has so many more triggers of Gaussian noise, which decide where it has none.
_PRIOR_TRIGGERS = 10


class NoiseFit(NamedTuple):
    """One detector's."""

    threshold: float
    rate: Floats
    """Each template's triggers above the threshold, in a second."""
    slope: Floats

    def log_density(self, templates: Integers, snr: Floats) -> Floats:
        """Of the triggers in a second and a unit of `production_snr`."""
        slope = np.where(snr < self.threshold, _SLOPE_BELOW, self.slope[templates])
        return np.asarray(np.log(slope * self.rate[templates]) - slope * (snr - self.threshold))


def tally_noise(templates: Integers, snr: Floats, threshold: float, size: int) -> Floats:
    """For each of `size` templates, the triggers above `threshold` and their summed excess."""
    above = snr >= threshold
    weights = None, snr[above] - threshold
    return np.array([np.bincount(templates[above], own, size) for own in weights], float)


def fit_coordinates(binaries: Binaries, durations: Floats) -> Floats:
    """Those in which the noise changes little over a distance of 1: (3, templates)."""
    symmetric_ratio = binaries.mass1 * binaries.mass2 / (binaries.mass1 + binaries.mass2) ** 2
    return np.asarray([np.log(durations), binaries.effective_spin, symmetric_ratio] / _WIDTHS)


def fit_noise(
    tallies: Floats, threshold: float, seconds: float, coordinates: Floats, bandwidths: Floats
) -> NoiseFit:
    """From the `tally_noise` of so many `seconds`."""
    count, excess, templates = (
        smoothed(values, coordinates) for values in (*tallies, np.ones(len(bandwidths)))
    )
    # Beyond an SNR of 8, only glitches are left to expect.
    gaussian = np.exp(gaussian_log_rate(min(threshold, 8.0), bandwidths))
    count += _PRIOR_TRIGGERS
    rate = count / (templates * seconds + _PRIOR_TRIGGERS / gaussian)
    return NoiseFit(threshold, rate, count / (excess + _PRIOR_TRIGGERS / _SLOPE_BELOW))
