"""Sixteen inverse Fourier transforms at once, one in each lane.

A work array is shaped (points, 2, LANES): real and imaginary parts apart. The transform is in
place, unnormalised, and leaves its samples in scrambled order, since the search for peaks that
follows it does not care.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import LANES, Vector, load, multiply, store

POINT = 2 * LANES
"""The elements that one point takes in a work array."""
# The points that fit in a first-level cache of 32 kB.
_IN_CACHE = 256


class TransformPlan(NamedTuple):
    """The tables for one size, which is a power of two and at least 8."""

    twiddles: Floats
    """The cosine and sine of each multiple of 2 pi / size."""
    sample_at: Integers
    """The time sample that each point of the work array holds afterwards."""
    point_of: Integers
    """The inverse of `sample_at`."""


@cache
def plan_transform(size: int) -> TransformPlan:
    """The tables for transforms of `size` points."""
    twiddles = np.exp(2j * np.pi * np.arange(size) / size).astype(np.complex64).view(np.float32)
    sample_at = _scrambled_order(size)
    return TransformPlan(twiddles, sample_at, np.argsort(sample_at))


def _scrambled_order(size: int) -> Integers:
    if size <= 4:
        return np.arange(size)
    return np.add.outer(np.arange(4), 4 * _scrambled_order(size // 4)).ravel()


@kernel
def inverse_transform(work: Floats, twiddles: Floats) -> None:
    """Transform `work` by radix-4 decimation in frequency."""
    size = span = len(work)
    while span > _IN_CACHE:
        _split(work, twiddles, 0, size, span)
        span //= 4
    for start in range(0, size, span):
        inner = span
        while inner > 4:
            _split(work, twiddles, start, start + span, inner)
            inner //= 4
        _finish(work, start, start + span, inner)


@kernel
def _split(work: Floats, twiddles: Floats, start: int, stop: int, span: int) -> None:
    """Turn each transform of `span` points between `start` and `stop` into four shorter ones."""
    step = span // 4 * POINT
    rotation = 2 * (len(work) // span)
    for first in range(start, stop, span):
        for index in range(span // 4):
            at = (first + index) * POINT
            turn = index * rotation
            a_re, a_im, b_re, b_im, c_re, c_im, d_re, d_im = _butterfly(work, at, step)
            b_re, b_im = multiply(b_re, b_im, twiddles[turn], twiddles[turn + 1])
            c_re, c_im = multiply(c_re, c_im, twiddles[2 * turn], twiddles[2 * turn + 1])
            d_re, d_im = multiply(d_re, d_im, twiddles[3 * turn], twiddles[3 * turn + 1])
            store_point(work, at, a_re, a_im)
            store_point(work, at + step, b_re, b_im)
            store_point(work, at + 2 * step, c_re, c_im)
            store_point(work, at + 3 * step, d_re, d_im)


@kernel
def _finish(work: Floats, start: int, stop: int, span: int) -> None:
    """Do the transforms of two or four points, which need no twiddles."""
    for at in range(start * POINT, stop * POINT, span * POINT):
        if span == 4:
            a_re, a_im, b_re, b_im, c_re, c_im, d_re, d_im = _butterfly(work, at, POINT)
            store_point(work, at + 2 * POINT, c_re, c_im)
            store_point(work, at + 3 * POINT, d_re, d_im)
        else:
            x_re, x_im = load_point(work, at)
            y_re, y_im = load_point(work, at + POINT)
            a_re, a_im, b_re, b_im = x_re + y_re, x_im + y_im, x_re - y_re, x_im - y_im
        store_point(work, at, a_re, a_im)
        store_point(work, at + POINT, b_re, b_im)


@kernel
def _butterfly(work: Floats, at: int, step: int) -> tuple[Vector, ...]:
    a_re, a_im = load_point(work, at)
    b_re, b_im = load_point(work, at + step)
    c_re, c_im = load_point(work, at + 2 * step)
    d_re, d_im = load_point(work, at + 3 * step)
    p_re, p_im, q_re, q_im = a_re + c_re, a_im + c_im, a_re - c_re, a_im - c_im
    r_re, r_im, s_re, s_im = b_re + d_re, b_im + d_im, b_re - d_re, b_im - d_im
    return (
        p_re + r_re, p_im + r_im,
        q_re - s_im, q_im + s_re,
        p_re - r_re, p_im - r_im,
        q_re + s_im, q_im - s_re,
    )  # fmt: skip


@kernel
def load_point(work: Floats, at: int) -> tuple[Vector, Vector]:
    """The real and imaginary parts at element `at` of a work array."""
    return load(work, at), load(work, at + LANES)


@kernel
def store_point(work: Floats, at: int, re: Vector, im: Vector) -> None:
    """Overwrite the point at element `at` of a work array."""
    store(work, at, re)
    store(work, at + LANES, im)
