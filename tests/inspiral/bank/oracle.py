"""Matches by PyCBC, from its own waveforms at full resolution."""

import numpy as np
from pycbc.filter import match
from pycbc.types import FrequencySeries
from pycbc.waveform import get_fd_waveform

from gwdask.signals.noise_curves import noise_psd


def pycbc_matches(signals, templates, region, seconds):
    """The match of each signal with the template in the same row."""
    frequencies = np.arange(2048 * seconds + 1) / seconds
    psd = FrequencySeries(noise_psd(region.limits.noise_curve, frequencies), 1 / seconds)

    def waveforms(binaries):
        for row in range(len(binaries)):
            parameters = {name: values[row] for name, values in vars(binaries).items()}
            plus, _ = get_fd_waveform(
                approximant=region.approximant, f_lower=region.f_low, delta_f=1 / seconds,
                **parameters,
            )  # fmt: skip
            plus.resize(len(psd))
            yield plus

    band = region.f_low, region.limits.f_high
    pairs = zip(waveforms(signals), waveforms(templates), strict=True)
    return np.array([match(*pair, psd, *band, subsample_interpolation=True)[0] for pair in pairs])
