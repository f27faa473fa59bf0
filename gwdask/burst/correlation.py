"""Whether two detectors' pixels agree at one delay, which is far quicker to ask than the fit."""

from gwdask.arrays import Floats, Integers
from gwdask.burst.subnetwork import ACTIVE_ENERGY
from gwdask.compiled import leaf
from gwdask.lanes import LANES, any_greater, if_greater, larger, load, spread


@leaf
def is_correlated(
    delayed: Floats, middle: int, groups: Integers, discount: float, least: float
) -> bool:
    """Whether the products of `delayed_amplitudes` in active pixels reach `least`, with one sign.

    A share of the energy, the `discount`, is taken off, so that a loud glitch gains nothing from
    the noise in the other detector. Rows of one of the `groups` are together, and a group that
    falls below zero is left out.
    """
    _, count, _, delays = delayed.shape
    for lane in range(0, delays, LANES):
        alike = opposed = product = energy = spread(0.0)
        for row in range(count):
            a, b = delayed[0, row, 0, middle], delayed[0, row, 1, middle]
            at = 2 * (count + row) * delays + lane
            real, imag = load(delayed, at), load(delayed, at + delays)
            own = real * real + imag * imag + (a * a + b * b)
            product += if_greater(own, 2 * ACTIVE_ENERGY, real * a + imag * b, 0)
            energy += if_greater(own, 2 * ACTIVE_ENERGY, own * discount, 0)
            if row + 1 == count or groups[row + 1] != groups[row]:
                alike += larger(product - energy, 0)
                opposed += larger(0.0 - product - energy, 0)
                product = energy = spread(0.0)
        if any_greater(larger(alike, opposed), least):
            return True
    return False
