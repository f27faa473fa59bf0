"""The cut that asks for energy outside the loudest detector, before the likelihood is tried."""

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import Basis, overlap
from gwdask.burst.sky import Sky
from gwdask.burst.stretch import amplitudes_at
from gwdask.kernels.compiled import kernel, leaf
from gwdask.kernels.lanes import LANES, any_greater, if_greater, larger, load, spread, total

ACTIVE_ENERGY = 2 * 1.7**2
"""For each detector with data, the energy of both quadratures from which a pixel is active."""
_SPARE_PIXELS = 6
# Between whole samples of delay, a pixel's energy rises by less than this leaves out.
_NEARLY = 0.95


@kernel
def active_rows(basis: Basis, delayed: Floats, active: float) -> Integers:
    """Those of `delayed_amplitudes` at whole samples that may be `active` at some delays."""
    detectors, count, _, delays = delayed.shape
    rows, kept = np.empty(count, np.int64), 0
    for row in range(count):
        real, imag = delayed[0, row, 0, basis.middle], delayed[0, row, 1, basis.middle]
        lacking, rows[kept] = _NEARLY * active - real * real - imag * imag, row
        enough = False
        for detector in range(1, detectors):
            most, first = spread(0.0), 2 * (detector * count + row) * delays
            for at in range(first, first + delays, LANES):
                a, b = load(delayed, at), load(delayed, at + delays)
                most = larger(most, a * a + b * b)
            enough |= any_greater(most, lacking / (detectors - 1))
        kept += enough
    return rows[:kept]


@kernel
def passes_subnetwork(
    basis: Basis, sky: Sky, pixels: Integers, delayed: Floats, rows: Integers, active: float,
    least_rho: float,
) -> bool:  # fmt: skip
    """Whether, at some delays, the weaker detectors hold more than noise in the active pixels.

    `delayed` are at whole samples.
    """
    # By detector and delay, with the pixels side by side in whole vectors.
    shape = len(delayed), 2 * sky.coarse_delays[0, 0] + 1, -(-len(rows) // LANES) * LANES
    powers = np.zeros(shape, np.float32)
    for detector in range(len(delayed)):
        for place, row in enumerate(rows):
            for at in range(shape[1]) if detector else range(shape[1] // 2, shape[1] // 2 + 1):
                real, imag = delayed[detector, row, 0, at], delayed[detector, row, 1, at]
                powers[detector, at, place] = real * real + imag * imag
    best_cell = _best_cell(sky.coarse_delays, powers, active)
    if best_cell < 0:
        return False
    amplitudes = amplitudes_at(delayed, sky.coarse_delays[best_cell])[rows]
    energy, others, count = _principal_components(basis, pixels, rows, amplitudes, active)
    shared = _balanced(energy, others) > 2 * (count + _SPARE_PIXELS)
    return shared and energy**2 > 2 * (energy + 2 * count) * least_rho**2


@leaf
def _best_cell(delays: Integers, powers: Floats, active: float) -> int:
    """The one with most in the weaker detectors, or -1 if that is noise."""
    detectors, width, length = powers.shape
    best, best_cell = 1.0, -1
    for cell in range(len(delays)):
        energies = weaker = count = spread(0.0)
        for lane in range(0, length, LANES):
            energy = loudest = spread(0.0)
            for k in range(detectors):
                power = load(powers, (k * width + delays[cell, k]) * length + lane)
                energy, loudest = energy + power, larger(loudest, power)
            on = if_greater(energy, active, 1, 0)
            energies, weaker, count = (
                energies + on * energy,
                weaker + on * (energy - loudest),
                count + on,
            )
        balanced, pixels = _balanced(total(energies), total(weaker)), total(count)
        if pixels and balanced > 2 * pixels * best:
            best, best_cell = balanced / (2 * pixels), cell
    return best_cell


@leaf
def _balanced(energy: float, weaker: float) -> float:
    return weaker * energy / (energy - weaker)


@kernel
def _principal_components(
    basis: Basis, pixels: Integers, rows: Integers, amplitudes: Complexes, active: float
) -> tuple[float, float, int]:
    """Take the loudest pixel out of the active ones until none is left. Gives the sums of those."""
    taken, weaker, count, left = 0.0, 0.0, 0, np.arange(len(rows))
    energies = np.zeros(len(rows))
    for place in range(len(rows)):
        for detector in range(amplitudes.shape[1]):
            energies[place] += _power(amplitudes[place, detector])
    size, chosen = len(rows), int(energies.argmax())
    while energies[chosen] > active:
        loudest = 0.0
        for detector in range(amplitudes.shape[1]):
            loudest = max(loudest, _power(amplitudes[chosen, detector]))
        taken, weaker, count = (
            taken + energies[chosen],
            weaker + energies[chosen] - loudest,
            count + 1,
        )
        size, chosen = _take_out(
            basis, pixels, rows, amplitudes, energies, left[:size], chosen, active
        )
    return taken, weaker, count


@leaf
def _take_out(
    basis: Basis, pixels: Integers, rows: Integers, amplitudes: Complexes, energies: Floats,
    left: Integers, taken: int, active: float,
) -> tuple[int, int]:  # fmt: skip
    """Move those that were active to the front of `left`. Gives their number, and the loudest."""
    size, chosen, energies[taken] = 0, taken, 0.0
    for place in left:
        if energies[place] <= active:
            continue
        share = overlap(basis, pixels, rows[place], rows[taken])
        if share:
            energies[place] = 0
            for detector in range(amplitudes.shape[1]):
                amplitudes[place, detector] -= share * amplitudes[taken, detector]
                energies[place] += _power(amplitudes[place, detector])
        left[size], size = place, size + 1
        chosen = place if energies[place] > energies[chosen] else chosen
    return size, chosen


@leaf
def _power(amplitude: complex) -> float:
    return amplitude.real**2 + amplitude.imag**2
