"""The cut that asks for energy outside the loudest detector, before the likelihood is tried."""

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import Basis, overlap
from gwdask.burst.sky import Sky
from gwdask.compiled import kernel
from gwdask.lanes import LANES, any_greater, larger, load, spread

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
def subnetwork_cover(
    basis: Basis, sky: Sky, pixels: Integers, delayed: Floats, rows: Integers, active: float,
    least_rho: float,
) -> float:  # fmt: skip
    """0, unless at some delays the weaker detectors hold more than noise in the active pixels.

    Then it is about how many times over those cover the event. `delayed` are at whole samples.
    """
    best, best_cell, best_total = 1.0, -1, 0.0
    for cell in range(len(sky.coarse_delays)):
        total, weaker, count = np.float32(0), np.float32(0), 0
        for row in rows:
            energy, loudest = np.float32(0), np.float32(0)
            for detector in range(len(delayed)):
                at, own = np.uintp(sky.coarse_delays[cell, detector]), np.uintp(row)
                power = delayed[detector, own, 0, at] ** 2 + delayed[detector, own, 1, at] ** 2
                energy, loudest = energy + power, max(loudest, power)
            on = np.float32(energy > active)
            total, weaker = total + on * energy, weaker + on * (energy - loudest)
            count += energy > active
        if count and _balanced(total, weaker) > 2 * count * best:
            best, best_cell, best_total = _balanced(total, weaker) / (2 * count), cell, total
    if best_cell < 0:
        return 0.0
    amplitudes = np.empty((len(rows), len(delayed)), np.complex128)
    for place, row in enumerate(rows):
        for detector, at in enumerate(sky.coarse_delays[best_cell]):
            real, imag = delayed[detector, row, 0, at], delayed[detector, row, 1, at]
            amplitudes[place, detector] = complex(real, imag)
    energy, others, count = _principal_components(basis, pixels, rows, amplitudes, active)
    shared = _balanced(energy, others) > 2 * (count + _SPARE_PIXELS)
    return best_total / energy * (shared and energy**2 > 2 * (energy + 2 * count) * least_rho**2)


@kernel
def _balanced(total: float, weaker: float) -> float:
    return weaker * total / (total - weaker)


@kernel
def _principal_components(
    basis: Basis, pixels: Integers, rows: Integers, amplitudes: Complexes, active: float
) -> tuple[float, float, int]:
    """Take the loudest pixel out of the others until none is active. Gives the sums of those."""
    total, weaker, taken = 0.0, 0.0, np.empty(amplitudes.shape[1], np.complex128)
    for count in range(len(rows)):
        most, its_weaker, chosen = active, 0.0, -1
        for place in range(len(rows)):
            energy, loudest = 0.0, 0.0
            for detector in range(len(taken)):
                own = amplitudes[place, detector].real ** 2 + amplitudes[place, detector].imag ** 2
                energy, loudest = energy + own, max(loudest, own)
            if energy > most:
                most, its_weaker, chosen = energy, energy - loudest, place
        if chosen < 0:
            return total, weaker, count
        total, weaker = total + most, weaker + its_weaker
        for detector in range(len(taken)):
            taken[detector] = amplitudes[chosen, detector]
        for place, row in enumerate(rows):
            share = overlap(basis, pixels, row, rows[chosen])
            for detector in range(len(taken)):
                amplitudes[place, detector] -= share * taken[detector]
    return total, weaker, len(rows)
