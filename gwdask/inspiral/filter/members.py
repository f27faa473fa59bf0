"""All members of a family at once, round one moment at which its screen has a peak."""

from typing import NamedTuple

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.filter.subbands import NARROWEST
from gwdask.kernels.compiled import ZERO, leaf
from gwdask.kernels.lanes import (
    LANE_NUMBERS,
    LANES,
    Vector,
    aligned_zeros,
    if_greater,
    larger,
    load,
    multiply,
    spread,
    store,
    unit_circle,
)
from gwdask.kernels.transform import POINT, load_point, store_point

MOST_SHIFTS = 29


class Members(NamedTuple):
    """The templates of a group in the low band, or in the rest."""

    carriers: Floats
    """The families' conjugates, as `across_lanes` lays them."""
    ratios: Floats
    """(families, sub-bands, 2, LANES): the members' conjugates."""
    starts: Integers
    """The first bin of each octave."""
    widths: Integers
    """Of each octave's sub-bands."""
    pool_width: int
    """Bins. Narrower sub-bands are added up to this before they are shifted in time."""
    shifts: Floats
    """The even steps to each side of the screen's peak at which the members are tried."""
    shifters: Floats
    """The `Subbands.shifters` of those from 0 on, with the bands below."""
    limits: Floats
    """(families, LANES): the power that a member must exceed, with the bands below."""


class Sums(NamedTuple):
    """Room to work in."""

    circle: Floats
    subbands: Floats
    pools: Floats
    """(pools, 2, LANES): the members' output in each."""
    powers: Floats
    """(shifts, LANES): that of the members' whole output."""

    @classmethod
    def up_to(cls, bins: int) -> Sums:
        """For blocks of so many."""
        shapes = (2, bins // LANES), (2, LANES), (bins // NARROWEST, 2, LANES), (MOST_SHIFTS, LANES)
        return cls(*(aligned_zeros(*own) for own in shapes))


@leaf
def fill_pools(
    members: Members, family: int, spectrum: Floats, time: float, sums: Sums, pool: int
) -> int:
    """From this `pool` on, with a block's `spectrum` at a `time` in blocks. Returns the next."""
    lanes, circle, pools = load(LANE_NUMBERS, 0), sums.circle, sums.pools
    carrier, ratios = members.carriers[family], members.ratios[family]
    for step in range(0, members.widths[-1] if len(members.widths) else ZERO, LANES):
        cos, sin = unit_circle((lanes + step) * time)
        store(circle, step, cos)
        store(circle, circle.shape[1] + step, sin)
    at = ZERO
    for octave in range(len(members.widths)):
        width, sum_re, sum_im = members.widths[octave], spread(0.0), spread(0.0)
        for step in range(width):
            re, im = load_point(spectrum, at)
            re, im = multiply(re, im, load(carrier, at), load(carrier, at + LANES))
            re, im = multiply(re, im, circle[0, step], circle[1, step])
            sum_re, sum_im, at = sum_re + re, sum_im + im, at + POINT
        cos, sin = unit_circle((lanes * width + members.starts[octave]) * time)
        re, im = multiply(sum_re, sum_im, cos, sin)
        store_point(sums.subbands, ZERO, re, im)
        together = max(members.pool_width // width, 1)
        for first in range(0, LANES, together):
            sum_re = sum_im = spread(0.0)
            for band in range(first, first + together):
                re, im = load_point(ratios, (octave * LANES + band) * POINT)
                re, im = multiply(re, im, sums.subbands[0, band], sums.subbands[1, band])
                sum_re, sum_im = sum_re + re, sum_im + im
            store_point(pools, pool * POINT, sum_re, sum_im)
            pool += 1
    return pool


@leaf
def highest(members: Members, sums: Sums) -> tuple[Vector, Vector]:
    """Each member's greatest power, and its shift: at the top of a parabola, if not at an end."""
    shifts, powers, unshifted = members.shifts, sums.powers, len(members.shifts) // 2
    for step in range(unshifted + 1):
        earlier, later = _powers(sums.pools, members.shifters[step])
        store(powers, (unshifted - step) * LANES, earlier)
        store(powers, (unshifted + step) * LANES, later)
    before, middle = load(powers, 0), load(powers, LANES)
    best, place = before, spread(shifts[0])
    for shift in range(1, len(shifts) - 1):
        after = load(powers, (shift + 1) * LANES)
        slope = (after - before) * 0.5
        beyond = if_greater(middle, larger(before, after), slope / (middle * 2 - before - after), 0)
        power = middle + slope * beyond * 0.5
        place = if_greater(power, best, beyond * (shifts[1] - shifts[0]) + shifts[shift], place)
        best, before, middle = larger(power, best), middle, after
    return larger(middle, best), if_greater(middle, best, shifts[-1], place)


@leaf
def _powers(pools: Floats, shifters: Floats) -> tuple[Vector, Vector]:
    """So much earlier and later, which take the same four sums."""
    cos_re = cos_im = sin_re = sin_im = spread(0.0)
    for pool in range(len(shifters)):
        (re, im), cos, sin = load_point(pools, pool * POINT), shifters[pool, 0], shifters[pool, 1]
        cos_re, cos_im = cos_re + re * cos, cos_im + im * cos
        sin_re, sin_im = sin_re + re * sin, sin_im + im * sin
    common = cos_re * cos_re + cos_im * cos_im + sin_re * sin_re + sin_im * sin_im
    apart = (cos_im * sin_re - cos_re * sin_im) * 2
    return common - apart, common + apart
