"""An event's energies, without the double counting between levels and between quadratures."""

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import Basis, overlap
from gwdask.burst.likelihood import Fit
from gwdask.kernels.compiled import kernel

MEASURES = (
    "rho", "coherent_energy", "chisq", "correlation", "subnetwork_correlation", "norm",
    "likelihood", "pixels",
)  # fmt: skip
"""What `measure` gives, before the signal's energy in each detector."""
_LEAST_OVERLAP = 0.01
# A pixel that overlaps no other covers just itself, and is left out however that is rounded.
_OVERLAPPED = 1 - 1e-9


@kernel
def measure(
    basis: Basis, pixels: Integers, data: Complexes, fit: Fit, present: int
) -> tuple[Floats, Floats, Complexes, Complexes]:
    """The `MEASURES`, the signal's energy by pixel, and the data's and signal's coefficients.

    `data` are shaped (pixels, detectors), and so many detectors are `present`. `rho` is 0 for an
    event that is too small, or that the fit does not explain.
    """
    overlaps = _overlaps(basis, pixels, fit.energy)
    covers = _products(overlaps, data)
    waveform, signal = np.zeros_like(data), np.zeros_like(data)
    freedom, absorbed, covered, coherent, fitted, polarised, active = (
        -1.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0,
    )
    for row in range(len(data)):
        mean, in_signal = 0.0, fit.coherent[row] > 0
        for k in range(data.shape[1]):
            energy = abs(data[row, k]) ** 2
            share = energy / covers[row, k] if 0 < energy < _OVERLAPPED * covers[row, k] else 0.0
            waveform[row, k] = share * data[row, k]
            signal[row, k] = share * in_signal * fit.signal[row, k]
            mean += share / present
        freedom, active = freedom + 2 * mean, active + (fit.energy[row] > 0)
        coherent += fit.coherent[row] * (mean > 0)
        if in_signal:
            absorbed, covered = (
                absorbed + 2 * fit.freedom[row] * mean,
                covered + fit.energy[row] / 2,
            )
            fitted += fit.coherent[row]
            polarised += fit.coherent[row] / max(fit.freedom[row], 1)

    found, energies = np.zeros(len(MEASURES) + data.shape[1]), np.zeros(len(data))
    total, null = float(_products(overlaps, waveform).sum()), absorbed
    null += float(_products(overlaps, waveform - signal).sum())
    if freedom < 1 or total <= null or coherent <= 0:
        return found, energies, waveform, signal
    own, each = _products(overlaps, signal), found[len(MEASURES) :]
    likelihood, loudest = 0.0, 0.0
    for k in range(len(each)):
        for row in range(len(data)):
            each[k] += own[row, k]
            energies[row] += (signal[row, k] * fit.signal[row, k].conjugate()).real
        likelihood, loudest = likelihood + each[k], max(loudest, each[k])
    cover, chisq, reduction = covered / total, null / (present * freedom), polarised / fitted
    energy, excess = coherent / max(cover, 1), max(null - (present - 1) * freedom, 0)
    weaker = (likelihood - loudest) * (1 + 2 * reduction * (likelihood - loudest) / loudest)
    found[0] = np.sqrt(energy * reduction / (2 * max(chisq, 1)))
    found[1], found[2] = energy, chisq
    found[3] = energy * reduction / (energy * reduction + excess + (fitted - coherent) / cover)
    found[4], found[5], found[6], found[7] = (
        weaker / (weaker + excess),
        2 * cover,
        likelihood,
        active,
    )
    return found, energies, waveform, signal


@kernel
def _overlaps(basis: Basis, pixels: Integers, energies: Floats) -> list[tuple[int, int, complex]]:
    """Each pair of active pixels that overlap, once, and by how much."""
    active, pairs = np.nonzero(energies)[0], []
    for number in range(len(active)):
        one = int(active[number])
        for earlier in range(number):
            other = int(active[earlier])
            value = overlap(basis, pixels, one, other)
            if value.real**2 + value.imag**2 > _LEAST_OVERLAP**2:
                pairs.append((one, other, value))
        pairs.append((one, one, 0.5 + 0j))
    return pairs


@kernel
def _products(overlaps: list[tuple[int, int, complex]], coefficients: Complexes) -> Floats:
    """The product of each pixel's waveform with the sum of them all, in each detector."""
    products = np.zeros(coefficients.shape)
    for one, other, value in overlaps:
        for k in range(coefficients.shape[1]):
            product = (value * coefficients[other, k] * coefficients[one, k].conjugate()).real
            products[one, k] += product
            products[other, k] += product
    return products
