"""The network's response to the two polarisations, for sixteen points of the sky at once."""

from gwdask.arrays import Floats, Integers
from gwdask.burst.sky import Sky
from gwdask.kernels.compiled import leaf
from gwdask.kernels.lanes import LANES, Vector, if_greater, larger, load, root, spread, store

TINY = 1e-9
_DELTA = 0.5


@leaf
def fill_patterns(sky: Sky, points: Integers, patterns: Floats) -> None:
    """Those of one point for each lane, shaped (detectors, plus and cross, lanes)."""
    for k in range(len(patterns)):
        for lane, point in enumerate(points):
            patterns[k, 0, lane], patterns[k, 1, lane] = sky.plus[point, k], sky.cross[point, k]


@leaf
def pair(array: Floats, index: int) -> tuple[Vector, Vector]:
    """The two vectors in a row of an array that is shaped (rows, 2, lanes)."""
    return load(array, 2 * index * LANES), load(array, (2 * index + 1) * LANES)


@leaf
def set_pair(array: Floats, index: int, first: Vector, second: Vector) -> None:
    """The reverse of `pair`."""
    store(array, 2 * index * LANES, first)
    store(array, (2 * index + 1) * LANES, second)


@leaf
def dominant_frame(
    patterns: Floats, weights: Floats, row: int, frame: Floats
) -> tuple[Vector, Vector, Vector]:
    """Fill `frame` with the weighted patterns, turned to be at right angles with the longer first.

    Gives their squared lengths, and the network index: 1 over how many detectors see the first.
    """
    first = second = mixed = fourth = spread(0.0)
    for k in range(len(patterns)):
        plus, cross = pair(patterns, k)
        a, b = plus * weights[row, k], cross * weights[row, k]
        first, second, mixed = first + a * a, second + b * b, mixed + a * b
    cosine, sine, difference = half_angle(first - second, 2.0 * mixed)
    strong = (first + second + difference) * 0.5 + TINY
    for k in range(len(patterns)):
        plus, cross = pair(patterns, k)
        a = (plus * cosine + cross * sine) * weights[row, k]
        set_pair(frame, k, a, (cross * cosine - plus * sine) * weights[row, k])
        fourth += a * a * a * a
    return strong, larger(first + second - strong, TINY), fourth / (strong * strong)


@leaf
def half_angle(x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    """The cosine and sine of half the angle of (x, y), up to a common sign, and its length."""
    length = root(x * x + y * y)
    cosine, sine = if_greater(0, x, y, x + length + TINY), if_greater(0, x, length - x + TINY, y)
    scale = 1.0 / root(cosine * cosine + sine * sine)
    return cosine * scale, sine * scale, length


@leaf
def regulated(strong: Vector, index: Vector, seen: Vector, energy: Vector) -> Vector:
    """What the data's part along the first polarisation is divided by.

    `strong` and `index` are of `dominant_frame`, and `seen` is the square of that part.
    """
    return larger(strong, _DELTA * root(2.0 * index * seen / energy))


@leaf
def cross_scale(
    first: Vector, weak: Vector, seen: Vector, across: Vector, stiffness: Vector
) -> Vector:
    """What the data's part along the second polarisation is multiplied by, given the `first`'s.

    `seen` and `across` are the squares of the two parts, and `stiffness` is over the energy.
    """
    return first / larger(weak * first + TINY, (0.1 + stiffness) * root(across / (seen + TINY)))


@leaf
def merit(count: Vector, energy: Vector, noise: Vector, coherent: Vector, detectors: int) -> Vector:
    """What the best point maximises, from sums over a `count` of active pixels."""
    chisq = larger(noise / (count * detectors + root(count) + TINY), 1)
    null = larger(noise * chisq - count * (detectors - 1), TINY)
    return if_greater(coherent, 0, (energy - noise) * coherent / (coherent + null), 0)
