"""The hot loop: screen blocks of de-chirped data for 16 families at once, and follow up peaks."""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.filter.members import Members, Sums, fill_pools, highest
from gwdask.kernels.compiled import ZERO, kernel, leaf
from gwdask.kernels.lanes import (
    LANES,
    Vector,
    aligned_zeros,
    any_greater,
    if_greater,
    larger,
    load,
    multiply,
    spread,
)
from gwdask.kernels.transform import (
    POINT,
    TransformPlan,
    inverse_transform,
    load_point,
    store_point,
)

CELLS = 12
"""A block yields at most one peak for each template in each of so many equal cells of time."""
OFFSETS = np.array([-1, 1]) / 3
"""Where the screen's output is interpolated round a loud sample, in samples."""
TAPS = 7


class Screen(NamedTuple):
    """One filter for each family, in the low band."""

    plan: TransformPlan
    filters: Floats
    """(batches, bins, 2, LANES): their conjugates."""
    taps: Floats
    """(OFFSETS, TAPS, 2): complex weights of the samples round the one interpolated at."""
    limits: Floats
    """(batches, 2, LANES): the power that a sample must exceed, and then that which a peak must."""


class Blocks(NamedTuple):
    """The spectra of a stretch's blocks."""

    plain: Floats
    """Of the low band: (blocks, 2 x bins), real and imaginary parts in turn."""
    low: Floats
    """The same, as `across_lanes` lays them."""
    high: Floats


class Peaks(NamedTuple):
    """Peaks of the templates' output."""

    member: Integers
    """LANES times its family, and its lane."""
    position: Floats
    """In strides from the start of the first block's share."""
    power: Floats


class Work(NamedTuple):
    """Room for one block."""

    points: Floats
    found: Floats
    """(2, LANES): the power and the offset of the screen's peaks at one sample."""
    cells: Floats
    """(LANES, CELLS, 2, LANES): by family, each member's greatest power and its position."""
    sums: Sums

    @classmethod
    def up_to(cls, low_bins: int, bins: int) -> Work:
        """For blocks of so many."""
        shapes = (low_bins, 2, LANES), (2, LANES), (LANES, CELLS, 2, LANES)
        points, found, cells = (aligned_zeros(*own) for own in shapes)
        return cls(points, found, cells, Sums.up_to(bins))


@kernel
def scan_blocks(
    blocks: Blocks, screen: Screen, low: Members, high: Members, work: Work, peaks: Peaks
) -> int:
    """Fill `peaks`, and return their number."""
    count = 0
    for batch in range(len(screen.filters)):
        for block in range(len(blocks.plain)):
            passed = _search_block(blocks, block, screen, batch, low, high, work)
            for family in range(LANES):
                if not passed >> family & 1:
                    continue
                cells = work.cells[family]
                for cell in range(CELLS):
                    for lane in range(LANES):
                        if cells[cell, 0, lane]:
                            peaks.member[count] = (batch * LANES + family) * LANES + lane
                            peaks.position[count] = block + cells[cell, 1, lane]
                            peaks.power[count], cells[cell, 0, lane] = cells[cell, 0, lane], 0
                            count += 1
    return count


@leaf
def _search_block(
    blocks: Blocks, block: int, screen: Screen, batch: int, low: Members, high: Members, work: Work
) -> int:
    """Update the `cells`. Returns a bit for each family of the batch that has any peak."""
    spectrum, filters, points = blocks.plain[block], screen.filters[batch], work.points
    size, point_of = len(points), screen.plan.point_of
    for point in range(size):
        re, im = load_point(filters, point * POINT)
        re, im = multiply(re, im, spectrum[2 * point], spectrum[2 * point + 1])
        store_point(points, point * POINT, re, im)
    inverse_transform(points, screen.plan.twiddles)

    sample_limit, peak_limit = load_point(screen.limits, batch * POINT)
    guard, passed = size // 8, 0
    for point in range(size):
        power, sample = _power_at(points, point), screen.plan.sample_at[point]
        if not (any_greater(power, sample_limit) and guard <= sample < size - guard):
            continue
        beside = larger(
            _power_at(points, point_of[sample - 1]), _power_at(points, point_of[sample + 1])
        )
        power = if_greater(beside, power, 0, power)
        if not any_greater(power, sample_limit):
            continue
        best, offset = _interpolate(points, screen, sample, power)
        best = if_greater(power, sample_limit, best, 0)
        if not any_greater(best, peak_limit):
            continue
        store_point(work.found, ZERO, if_greater(best, peak_limit, best, 0), offset)
        for lane in range(LANES):
            if work.found[0, lane]:
                time, family = sample + work.found[1, lane], batch * LANES + lane
                passed |= _follow(blocks, block, low, high, family, time, work) << lane
    return passed


@leaf
def _power_at(points: Floats, point: int) -> Vector:
    re, im = load_point(points, point * POINT)
    return re * re + im * im


@leaf
def _interpolate(
    points: Floats, screen: Screen, sample: int, power: Vector
) -> tuple[Vector, Vector]:
    """The greatest power at and round a `sample` that has this `power`, and its offset."""
    point_of, taps, offset = screen.plan.point_of, screen.taps, spread(0.0)
    for index in range(len(OFFSETS)):
        re = im = spread(0.0)
        for tap in range(TAPS):
            x_re, x_im = load_point(points, point_of[sample + tap - TAPS // 2] * POINT)
            x_re, x_im = multiply(x_re, x_im, taps[index, tap, 0], taps[index, tap, 1])
            re, im = re + x_re, im + x_im
        own = re * re + im * im
        power, offset = larger(own, power), if_greater(own, power, OFFSETS[index], offset)
    return power, offset


@leaf
def _follow(
    blocks: Blocks, block: int, low: Members, high: Members, family: int, time: float, work: Work
) -> bool:
    """Whether any member has a peak near `time`, in samples. If so, its cell is updated."""
    size, pool = len(work.points), ZERO
    for members, spectra in ((low, blocks.low), (high, blocks.high)):
        pool = fill_pools(members, family, spectra[block], time / size, work.sums, pool)
        power, shift = highest(members, work.sums)
        limit = load(members.limits, family * LANES)
        if not any_greater(power, limit):
            return False
    share, since = size * 3 // 4, time - size // 8
    cell = (family % LANES * CELLS + min(int(since * CELLS / share), CELLS - 1)) * POINT
    best, position = load_point(work.cells, cell)
    power = if_greater(power, limit, power, 0)
    position = if_greater(power, best, (shift + since) / share, position)
    store_point(work.cells, cell, larger(power, best), position)
    return True
