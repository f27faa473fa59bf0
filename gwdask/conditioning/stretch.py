"""All of conditioning, for one stretch of strain that has no gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtr

from gwdask.arrays import Floats
from gwdask.conditioning.band import Band, usable_band, widest_band
from gwdask.conditioning.blocks import BlockSpectra
from gwdask.conditioning.gating import Gate, edge_energies, gate_glitches
from gwdask.conditioning.spectrum import NoiseSpectrum, estimate_spectrum
from gwdask.conditioning.whitening import design_taps, whiten
from gwdask.config.conditioning import ConditioningSettings

# The band-pass before the spectrum rings for less than this at the ends, in seconds.
_SETTLING = 1


@dataclass(frozen=True)
class Conditioned:
    """A whitened stretch, which starts and ends `corrupt_seconds` inside the strain."""

    whitened: Floats
    """Float32, of one-sided spectral density 2 / sample rate inside the band."""
    taps: Floats
    """The filter that was applied."""
    band: Band
    """The frequencies that were whitened."""
    gates: list[Gate]
    """Timed from the first whitened sample."""


def corrupt_seconds(settings: ConditioningSettings) -> int:
    """What whitening loses at each end of a stretch."""
    return settings.psd_duration // 2


def shortest_seconds(settings: ConditioningSettings) -> int:
    """The shortest stretch from which a spectrum is estimated."""
    return 4 * settings.psd_duration


def condition_stretch(
    strain: Floats,
    input_rate: int,
    settings: ConditioningSettings,
    f_low: float,
    listed: Sequence[tuple[float, float]] = (),
) -> Conditioned:
    """Resample, whiten and gate whole seconds of finite strain, from `f_low` (hertz) upwards.

    The `listed` ranges, timed like the gates, are gated in any case.
    """
    rate, edge = settings.sample_rate, corrupt_seconds(settings)
    widest = widest_band(f_low, min(input_rate, rate))
    spectra = BlockSpectra(strain, input_rate, rate, edge)
    spectrum = strain_spectrum(spectra, settings, widest)
    band = usable_band(spectrum, widest)
    taps = design_taps(spectrum, band, rate, settings.psd_duration)
    whitened = whiten(spectra, taps, rate)[edge * rate : -edge * rate]
    gates: list[Gate] = []
    if settings.gate_snr is not None or listed:
        edges = edge_energies(strain, input_rate, taps, rate)
        threshold = settings.gate_snr or math.inf
        whitened, gates = gate_glitches(whitened, taps, rate, threshold, edges, listed)
    return Conditioned(whitened, taps, band, gates)


def strain_spectrum(
    spectra: BlockSpectra, settings: ConditioningSettings, band: Band
) -> NoiseSpectrum:
    """Estimate the spectrum after a band-pass, which keeps seismic noise from leaking into it."""
    rate, frequencies = settings.sample_rate, spectra.frequencies
    f_min, f_max = band.low_stop, band.high_stop
    # Edges shaped as error functions ring for the shortest time. Both lie outside f_min to f_max.
    rise = ndtr(10 * frequencies / f_min - 7)
    fall = ndtr(4 - 10 * (frequencies - f_max) / (frequencies[-1] - f_max))
    series = spectra.filtered(rise * fall / spectra.unit)[_SETTLING * rate : -_SETTLING * rate]
    spectrum = estimate_spectrum(series, rate, settings.psd_duration, f_min, f_max)
    scale = spectra.unit**2
    return replace(spectrum, psd=spectrum.psd * scale, floor=spectrum.floor * scale)
