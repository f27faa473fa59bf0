"""Points of the sky, fixed to the Earth, with each detector's delay and antenna patterns."""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import lal
import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.burst.basis import DELAYS_IN_SAMPLE, most_delay

# Two detectors resolve only rings of the sky, and each ring gets about 64 points.
_POINTS_OF_RING, _POINTS_OF_NETWORK = 64, 196_608


class Sky(NamedTuple):
    """Points are in order of their cell, which is all those that have the same delays."""

    plus: Floats
    """(points, detectors)."""
    cross: Floats
    cells: Integers
    """Each point's."""
    delays: Integers
    """(cells, detectors): when a wave arrives, against the first detector, as a `Basis` counts."""
    coarse_delays: Integers
    """The different rows that those give in a basis of whole samples."""


def longest_delay(detectors: tuple[str, ...]) -> float:
    """The longest time that light takes between two of them, in seconds."""
    places = [lal.cached_detector_by_prefix[name].location for name in detectors]
    return float(max(np.linalg.norm(a - b) for a, b in combinations(places, 2)) / lal.C_SI)


@lru_cache(maxsize=4)
def make_sky(detectors: tuple[str, ...], rate: int) -> Sky:
    """The sky of two or more detectors whose strain has this `rate`, in hertz."""
    sites = [lal.cached_detector_by_prefix[name] for name in detectors]
    baselines = np.array([site.location - sites[0].location for site in sites])
    most = most_delay(rate, longest_delay(detectors))
    count = 2 * most * _POINTS_OF_RING if len(sites) == 2 else _POINTS_OF_NETWORK
    towards, first, second = _spiral(count, baselines[1])
    tensors = np.array([site.response for site in sites])

    def pattern(one: Floats, other: Floats) -> Floats:
        return np.asarray(np.einsum("pi,dij,pj->pd", one, tensors, other), np.float32)

    steps = np.rint(-towards @ baselines.T / lal.C_SI * rate * DELAYS_IN_SAMPLE).astype(np.int64)
    delays, cell = np.unique(steps, axis=0, return_inverse=True)
    order = np.argsort(cell, kind="stable")
    whole, reach = np.rint(delays / DELAYS_IN_SAMPLE).astype(np.int64), most // DELAYS_IN_SAMPLE
    return Sky(
        (pattern(first, first) - pattern(second, second))[order],
        2 * pattern(first, second)[order],
        cell[order],
        delays + most,
        np.unique(np.clip(whole, -reach, reach), axis=0) + reach,
    )


def _spiral(count: int, axis: Floats) -> tuple[Floats, Floats, Floats]:
    """Directions that cover the sphere evenly round `axis`, and two at right angles to each."""
    frame = np.linalg.qr(axis[:, None], mode="complete").Q.T
    height = 1 - (2 * np.arange(count) + 1) / count
    radius, angle = np.sqrt(1 - height**2), np.pi * (3 - np.sqrt(5)) * np.arange(count)
    towards = np.column_stack([height, radius * np.cos(angle), radius * np.sin(angle)]) @ frame
    around = np.column_stack([0 * angle, -np.sin(angle), np.cos(angle)]) @ frame
    return towards, around, np.cross(towards, around)
