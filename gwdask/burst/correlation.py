"""Whether two detectors' pixels agree at one delay, which is far quicker to ask than the fit."""

from typing import NamedTuple

from gwdask.arrays import Floats, Integers
from gwdask.kernels.compiled import leaf
from gwdask.kernels.lanes import LANES, any_greater, if_greater, larger, load, spread


class Correlation(NamedTuple):
    """A demand on the sum, over pixels, of the products of two detectors' amplitudes."""

    least: float
    discount: float
    """The share of the energy that is taken off, so that a loud glitch gains nothing from noise."""
    active: float
    """The energy from which a pixel counts."""


@leaf
def is_correlated(delayed: Floats, middle: int, groups: Integers, wanted: Correlation) -> bool:
    """Whether the products of `delayed_amplitudes` are as `wanted`, with one sign.

    Rows of one of the `groups` are together, and a group that falls below zero is left out.
    """
    least, discount, active = wanted
    _, count, _, delays = delayed.shape
    for lane in range(0, delays, LANES):
        alike = opposed = product = energy = spread(0.0)
        for row in range(count):
            a, b = delayed[0, row, 0, middle], delayed[0, row, 1, middle]
            at = 2 * (count + row) * delays + lane
            real, imag = load(delayed, at), load(delayed, at + delays)
            own = real * real + imag * imag + (a * a + b * b)
            product += if_greater(own, active, real * a + imag * b, 0)
            energy += if_greater(own, active, own * discount, 0)
            if row + 1 == count or groups[row + 1] != groups[row]:
                alike += larger(product - energy, 0)
                opposed += larger(0.0 - product - energy, 0)
                product = energy = spread(0.0)
        if any_greater(larger(alike, opposed), least):
            return True
    return False
