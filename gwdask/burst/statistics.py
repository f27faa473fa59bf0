"""An event's summary statistics."""

from collections.abc import Sequence

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.burst.basis import DELAYS_IN_SAMPLE, Basis
from gwdask.burst.chirp import fit_chirp
from gwdask.burst.energies import MEASURES
from gwdask.burst.reconstruction import Reconstruction
from gwdask.burst.shape import lobe_statistics, synthesise
from gwdask.burst.waveforms import signal_pixels

STATISTICS = {
    "eta0": ("", "The coherent SNR, lowered where χ² is above 1: about the network SNR (η0)"),
    "eta1": ("", "`eta0` times `chirp_ellipticity` and the root of `chirp_energy_share` (η1)"),
    "rho": ("", "The older statistic, about the SNR over root 2, that the threshold is on (rho)"),
    "coherent_energy": ("", "The energy in products of different detectors (Ec, ecor)"),
    "likelihood": ("", "The signal's energy in all detectors (L)"),
    "coherent_share": ("", "`coherent_energy` over `likelihood` (Ec/L)"),
    "correlation": ("", "The coherent energy, over itself and the excess residual (cc, netcc[0])"),
    "subnetwork_correlation": ("", "The same without the loudest detector (netcc[2])"),
    "chisq": ("", "The residual energy for each degree of freedom (χ², penalty)"),
    "norm": ("", "How many times over the pixels cover the event (nf, norm)"),
    "pixels": ("", "The number of active pixels (size)"),
    "duration": ("s", "The spread of the signal's pixels in time (ΔTs)"),
    "bandwidth": ("Hz", "Their spread in frequency (ΔFs)"),
    "frequency": ("Hz", "The signal's mean frequency (f0)"),
    "chirp_mass": ("solar masses", "Of the pixels' track; negative if that falls (chirp[1])"),
    "chirp_ellipticity": ("", "How nearly the pixels on that track make a line (eM, chirp[3])"),
    "chirp_energy_share": ("", "The share of the energy that is on the track (FM, chirp[5])"),
    "outer_energy": ("", "The waveform's energy outside its three main lobes, over theirs (Q0)"),
    "quality": ("", "The quality factor of those three lobes (Q1)"),
    "outer_amplitude": ("", "The root of `outer_energy` (Qa)"),
    "scaled_quality": ("", "`quality` over twice the root of log10 of Ec, up to 200 (Qp)"),
    "line_share": ("", "The share of the energy within one band of the loudest pixel (Lv)"),
    "line_width": ("Hz", "The spread in frequency of that energy (Lveto[1])"),
}
"""Each one's unit and meaning, with Coherent WaveBurst's names for it."""
_LOUDEST_ENERGY = 40.0**2
_OF_SHAPE = (
    "time", "duration", "bandwidth", "line_share", "line_width", "frequency", "outer_energy",
    "quality", "chirp_mass", "chirp_ellipticity", "chirp_energy_share",
)  # fmt: skip


def eta0(coherent_energy: Floats, chisq: Floats) -> Floats:
    """Equation 1 of Mishra et al. (2021)."""
    penalty: Floats = 1 + chisq * (np.maximum(chisq, 1) - 1)
    return np.sqrt(coherent_energy / penalty)


def as_if_quieter(events: Columns) -> Columns:
    """The events, with the `eta0` and `chisq` that a very loud one would have at an SNR of 40.

    The fit leaves a fixed share of a signal, so χ² grows with its energy until `eta0` falls again.
    """
    share = np.minimum(_LOUDEST_ENERGY / events["coherent_energy"], 1)
    chisq = np.minimum(events["chisq"], 1 + (events["chisq"] - 1) * share)
    quieter = np.maximum(events["eta0"], eta0(events["coherent_energy"] * share, chisq))
    return events | {
        "eta0": np.where(share < 1, quieter, events["eta0"]),
        "chisq": np.where(share < 1, chisq, events["chisq"]),
    }


def describe(basis: Basis, events: Sequence[Reconstruction], detectors: int) -> Columns:
    """The `STATISTICS`, `lag`, and in a column for each detector, its `snr` and `time`.

    A time is the signal's centre, in seconds from where the lag starts in that detector.
    """
    measures = np.array([event.measures for event in events]).reshape(-1, len(MEASURES) + detectors)
    shapes = np.array([_shape(basis, event) for event in events]).reshape(-1, len(_OF_SHAPE))
    table = dict(zip(MEASURES, measures.T, strict=False)) | dict(
        zip(_OF_SHAPE, shapes.T, strict=True)
    )
    delays = np.array([event.delays for event in events]).reshape(-1, detectors)
    delays = (delays - basis.middle) / (DELAYS_IN_SAMPLE * basis.rate)
    energy, loudness = table["coherent_energy"], eta0(table["coherent_energy"], table["chisq"])
    return table | {
        "lag": np.array([event.lag for event in events], np.int64),
        "time": table["time"][:, None] + delays,
        "snr": np.sqrt(measures[:, len(MEASURES) :]),
        "eta0": loudness,
        "eta1": loudness * table["chirp_ellipticity"] * np.sqrt(table["chirp_energy_share"]),
        "coherent_share": energy / table["likelihood"],
        "outer_amplitude": np.sqrt(table["outer_energy"]),
        "scaled_quality": table["quality"] / (2 * np.sqrt(np.log10(np.minimum(energy, 200)))),
    }


def _shape(basis: Basis, event: Reconstruction) -> tuple[float, ...]:
    seen = event.measures[len(MEASURES) :] > 0
    used = event.data.any(axis=1)
    both = np.hstack([event.signal[used][:, seen], event.data[used][:, seen]])
    spectra = synthesise(basis, event.pixels[used], both)
    outer, quality = np.min([lobe_statistics(series) for series in spectra.series()], axis=0)
    power = np.sum(abs(spectra.values[: seen.sum()]) ** 2, axis=0)
    frequency = power @ np.linspace(0, basis.rate / 2, len(power)) / power.sum()

    pixels = signal_pixels(basis, event)
    times, frequencies = pixels["time"], pixels["frequency"]
    durations, energies = pixels["duration"], pixels["energy"]
    widths, loudest = 1 / (2 * durations), energies.argmax()
    time, duration = _spread(times, durations, energies)
    line = abs(frequencies - frequencies[loudest]) <= widths[loudest]
    return (
        time, duration, _spread(frequencies, widths, energies)[1],
        energies[line].sum() / energies.sum(),
        _spread(frequencies[line], widths[line], energies[line])[1], frequency, outer, quality,
        *fit_chirp(times, frequencies, durations, energies),
    )  # fmt: skip


def _spread(centres: Floats, sizes: Floats, energies: Floats) -> tuple[float, float]:
    """The mean and standard deviation, with each pixel cut into cells of the smallest size."""
    weights = energies / sizes
    weights /= weights.sum()
    mean = weights @ centres
    variances = (centres - mean) ** 2 + (sizes**2 - sizes.min() ** 2) / 12
    return float(mean), float(np.sqrt(weights @ variances))
