"""What an event looks like: its pixels, and its waveform beside each detector's strain."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from gwdask.arrays import Columns, Floats, concatenate_rows
from gwdask.burst.basis import DELAYS_IN_SAMPLE, Basis
from gwdask.burst.reconstruction import Reconstruction
from gwdask.burst.shape import synthesise

# Seconds of strain that are kept on each side of the pixels.
_BESIDE = 0.5


def signal_pixels(basis: Basis, event: Reconstruction) -> Columns:
    """Of those with signal `energy`: the `time` and `duration` in seconds, and `frequency`."""
    own = event.energies > 0
    level, n, m = event.pixels[own].T
    durations = basis.bands[level] / basis.rate
    return {
        "time": n * durations,
        "frequency": m / (2 * durations),
        "duration": durations,
        "energy": event.energies[own],
    }


def waveforms(basis: Basis, event: Reconstruction, strains: Sequence[Floats]) -> Columns:
    """Each sample's `time` in seconds, `strain` and `signal`, and the number of its `detector`.

    The event is of zero lag, and `strains` are of its stretch.
    """
    pixels, spectra = signal_pixels(basis, event), synthesise(basis, event.pixels, event.signal)
    turns = np.linspace(0, np.pi, spectra.values.shape[1]) / DELAYS_IN_SAMPLE
    signals = fft.irfft(spectra.values * np.exp(-1j * np.outer(event.delays - basis.middle, turns)))
    reach = pixels["duration"] + _BESIDE
    first, last = (pixels["time"] - reach).min(), (pixels["time"] + reach).max()
    samples = np.arange(max(first * basis.rate, 0), last * basis.rate, dtype=np.int64)
    return concatenate_rows([
        {
            "detector": np.full(len(samples), number),
            "time": samples / basis.rate,
            "strain": strain.ravel().take(samples, mode="clip"),
            "signal": np.interp(samples - spectra.start, np.arange(len(signal)), signal, 0, 0),
        }
        for number, (strain, signal) in enumerate(zip(strains, signals, strict=True))
    ])  # fmt: skip
