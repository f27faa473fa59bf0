"""The data of a network in memory, and a pixel's amplitudes in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import FEWEST_BANDS, Basis, fill_basebands
from gwdask.kernels.compiled import kernel, leaf
from gwdask.kernels.lanes import LANES, load, multiply, prefetch, spread, store

MARGIN = 8
"""The seconds at each end of a stretch in which no event may be looked for."""


class Seconds(NamedTuple):
    """One detector's data, with a row for each second. All is zero where there are none."""

    strain: Floats
    """(seconds, rate): cleaned."""
    excess: Integers
    """(seconds, levels, rate): see `gwdask.burst.excess`."""
    weights: Floats
    """(seconds, bands of the cleaning): the inverse of the noise's power, in any common unit."""


class Stretch(NamedTuple):
    """In lag s, detector k's second u + k s goes with the first detector's second u."""

    excess: Integers
    """(detectors, levels, pixels by n and then by m)."""
    basebands: Complexes
    """(detectors, levels, pixels by m and then by n)."""
    weights: Floats
    """(detectors, seconds, bands of the cleaning + 1): their running sum from zero."""


def make_stretch(basis: Basis, detectors: Sequence[Seconds]) -> Stretch:
    """Lay the detectors side by side. Those with fewer seconds end in zeros."""
    seconds, levels = max(len(own.strain) for own in detectors), len(basis.bands)
    shape = len(detectors), levels, seconds * basis.rate
    excess, basebands = np.zeros(shape, np.uint8), np.zeros(shape, np.complex64)
    weights = np.zeros((len(detectors), seconds, detectors[0].weights.shape[1] + 1), np.float32)
    for number, own in enumerate(detectors):
        count = len(own.strain)
        excess[number].reshape(levels, seconds, -1)[:, :count] = own.excess.swapaxes(0, 1)
        fill_basebands(basis, own.strain, basebands[number])
        weights[number, :count, 1:] = np.cumsum(own.weights, axis=1)
    return Stretch(excess, basebands, weights)


@kernel
def delayed_amplitudes(stretch: Stretch, basis: Basis, pixels: Integers, lag: int) -> Floats:
    """The coefficients at every delay, shaped (detectors, pixels, real and imaginary, delays).

    The first detector is the reference, and has only the middle delay.
    """
    found = np.empty((len(stretch.basebands), len(pixels), 2, basis.filters.shape[2]), np.float32)
    _fill_amplitudes(stretch.basebands, basis, pixels, lag, found)
    return found


@leaf
def pixel_energy(basebands: Complexes, basis: Basis, pixels: Integers, row: int, lag: int) -> float:
    """Of both quadratures in all detectors, with no delay."""
    energy = 0.0
    for detector in range(len(basebands)):
        place = _place(basebands, basis, pixels, row, detector * lag)
        value = basebands[detector, pixels[row, 0], place]
        energy += value.real**2 + value.imag**2
    return energy


@leaf
def _fill_amplitudes(
    basebands: Complexes, basis: Basis, pixels: Integers, lag: int, found: Floats
) -> None:
    detectors, levels, length = basebands.shape
    _, taps, delays = basis.filters.shape
    # All are asked for before any is used, so that the waits for memory overlap.
    for row in range(len(pixels)):
        for detector in range(detectors):
            place = _place(basebands, basis, pixels, row, detector * lag)
            place += (detector * levels + pixels[row, 0]) * length
            prefetch(basebands, place - taps // 2 * (detector > 0))
            prefetch(basebands, place + taps // 2 * (detector > 0))
    for row in range(len(pixels)):
        level, n, m = pixels[row, 0], pixels[row, 1], pixels[row, 2]
        turn, sign = (m << levels - 1 - level) * delays, 1 - 2 * (m & n & 1)
        value = basebands[0, level, _place(basebands, basis, pixels, row, 0)]
        found[0, row, 0, basis.middle] = sign * value.real
        found[0, row, 1, basis.middle] = sign * value.imag
        for detector in range(1, detectors):
            first = _place(basebands, basis, pixels, row, detector * lag) - taps // 2
            for lane in range(0, delays, LANES):
                real = imag = spread(0.0)
                for tap in range(taps):
                    weight = load(basis.filters, (level * taps + tap) * delays + lane)
                    value = basebands[detector, np.uintp(level), np.uintp(first + tap)]
                    real, imag = real + weight * value.real, imag + weight * value.imag
                cosines, sines = load(basis.cosines, turn + lane), load(basis.sines, turn + lane)
                real, imag = multiply(real, imag, cosines, sines)
                at = 2 * (detector * len(pixels) + row) * delays + lane
                store(found, at, real * sign)
                store(found, at + delays, imag * sign)


@leaf
def _place(basebands: Complexes, basis: Basis, pixels: Integers, row: int, later: int) -> int:
    """Where a pixel lies among those of its level, some seconds `later`."""
    level, n, m = pixels[row, 0], pixels[row, 1], pixels[row, 2]
    return int(n + ((m * basebands.shape[2] + later * basis.rate) // FEWEST_BANDS >> level))


@kernel
def amplitudes_at(delayed: Floats, delays: Integers) -> Complexes:
    """Of `delayed_amplitudes`, those of one delay for each detector: (pixels, detectors)."""
    found = np.empty((delayed.shape[1], len(delayed)), np.complex128)
    for row in range(len(found)):
        for detector in range(len(delayed)):
            at = delays[detector]
            found[row, detector] = complex(
                delayed[detector, row, 0, at], delayed[detector, row, 1, at]
            )
    return found


@leaf
def count_present(weights: Floats, lag: int, first: int, last: int) -> int:
    """How many detectors have data in some second from the `first` to the `last`; at least two."""
    count = 0
    for detector in range(len(weights)):
        seen = False
        for second in range(first, last + 1):
            seen |= weights[detector, second + detector * lag, -1] > 0
        count += seen
    return max(count, 2)


@kernel
def sensitivities(stretch: Stretch, basis: Basis, pixels: Integers, lag: int) -> Floats:
    """The inverse noise amplitudes, shaped (pixels, detectors). Rows have unit length."""
    sums = stretch.weights
    top = sums.shape[2] - 2
    found = np.empty((len(pixels), len(sums)))
    for row in range(len(pixels)):
        bands = basis.bands[pixels[row, 0]]
        second = pixels[row, 1] * bands // basis.rate
        centre, half = (2 * pixels[row, 2] * top + bands) // (2 * bands), top // (2 * bands)
        low, high, total = max(centre - half, 0), min(centre + half, top) + 1, 1e-30
        for detector in range(len(sums)):
            at = second + detector * lag
            found[row, detector] = max(sums[detector, at, high] - sums[detector, at, low], 0)
            total += found[row, detector]
        for detector in range(len(sums)):
            found[row, detector] = np.sqrt(found[row, detector] / total)
    return found
