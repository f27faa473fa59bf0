"""The share of the detectable signals that each template stands for."""

import numpy as np

from gwdask.arrays import Floats
from gwdask.config.inspiral import PriorSettings
from gwdask.inspiral.bank.smoothing import smoothed
from gwdask.signals.waveforms import Binaries

# In the log of the chirp mass, the mass ratio and the effective spin.
_WIDTHS = np.array([[0.1], [0.12], [0.15]])
# Of the density of spins, against that at no spin.
_SPIN_FLOOR = 0.03
_POWER_BEYOND_PEAK = -2.0


def source_coordinates(binaries: Binaries) -> Floats:
    """Those in which a population changes little over a distance of 1: (3, templates)."""
    ratio = np.minimum(binaries.mass1 / binaries.mass2, binaries.mass2 / binaries.mass1)
    return np.asarray([np.log(binaries.chirp_mass), ratio, binaries.effective_spin] / _WIDTHS)


def log_prior(binaries: Binaries, settings: PriorSettings) -> Floats:
    """The density of signals over that of templates, which adds up to 1 over the bank."""
    from_peak = np.log(binaries.chirp_mass / settings.peak_chirp_mass)
    masses = np.exp(from_peak * np.where(from_peak < 0, settings.mass_power, _POWER_BEYOND_PEAK))
    spins = np.exp(-((binaries.effective_spin / settings.spin_width) ** 2) / 2) + _SPIN_FLOOR
    shares = masses * spins / smoothed(np.ones(len(binaries)), source_coordinates(binaries))
    return np.asarray(np.log(shares / shares.sum()))
