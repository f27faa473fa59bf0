"""Families of up to sixteen templates, so alike in the low band that one filter screens them all.

Each member is its family's carrier, a smooth phase, times a ratio that is constant in a sub-band.
"""

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers, phasors
from gwdask.inspiral.filter.residuals import Outline
from gwdask.inspiral.filter.subbands import Subbands
from gwdask.kernels.lanes import LANES, aligned_zeros

# Beyond this mismatch with their mean, a family's false alarms cost more than a second screen.
_LOOSEST = 0.16
_TINY = 1e-30


@dataclass(frozen=True)
class Families:
    """The templates of a group, family after family."""

    templates: Integers
    """Their positions in the group."""
    sizes: Integers
    carriers: Floats
    """(families, sub-bands): the phase in turns."""
    ratios: Complexes
    """(templates, sub-bands)."""
    powers: Floats
    """Of the whole templates, of which the ratios lack a little."""
    delays: Floats
    """How much later each template peaks than its ratios do, in blocks."""

    @property
    def firsts(self) -> Integers:
        """The row of each one's first member."""
        return np.cumsum(self.sizes) - self.sizes

    def for_members(self, values: Floats | Complexes) -> Complexes:
        """The families' rows, once for each member."""
        return np.repeat(values, self.sizes, axis=0)

    def mean(self, values: Floats | Complexes) -> Complexes:
        """Over each family's rows."""
        return _mean(values, self.sizes)


def in_lanes(rows: Floats, sizes: Integers) -> Floats:
    """Runs of these `sizes`, with a row in each lane and zeros in the rest: (runs, ..., LANES)."""
    laid = aligned_zeros(len(sizes), *rows.shape[1:], LANES)
    np.moveaxis(laid, -1, 1)[np.arange(LANES) < sizes[:, None]] = rows
    return laid


def form_families(outline: Outline, bands: Subbands, weights: Floats) -> Families:
    """From typical `weights` of the sub-bands that are screened, which are the first of `bands`."""
    low, centres = slice(len(weights)), bands.centres
    shapes = _unit_rows(outline.amplitude[:, low] * np.sqrt(weights))
    typical = np.sqrt(np.mean(shapes**2, axis=0))
    line = np.array([np.ones(len(centres)), centres])
    fits = (outline.turns[:, low] * typical) @ np.linalg.pinv(line[:, low] * typical)
    turns = outline.turns - fits @ line
    members = _gather(np.hstack([2 * np.pi * turns[:, low] * typical, shapes], dtype=np.float32))

    templates, sizes = np.concatenate(members), np.array(list(map(len, members)))
    turns, delays = turns[templates], fits[templates, 1]
    carriers, common = _mean(turns, sizes), _mean(delays[:, None], sizes)
    apart = turns - np.repeat(carriers, sizes, axis=0)
    # A constant holds only the mean of what turns within its sub-band.
    held = np.sinc((np.gradient(apart, centres, axis=1) * bands.widths).astype(np.float32))
    amplitude, share = outline.amplitude[templates], outline.share[templates]
    return Families(
        templates, sizes, carriers + common * centres, amplitude * share * held * phasors(apart),
        amplitude**2 * share, delays - np.repeat(common, sizes),
    )  # fmt: skip


def _unit_rows(values: Floats) -> Floats:
    """Each over its norm, unless that is 0."""
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + _TINY))


def _mean(values: Floats | Complexes, sizes: Integers) -> Complexes:
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes)
    return np.asarray(sums / sizes[:, None].astype(np.float32))


def _gather(points: Floats) -> list[Integers]:
    """Halve the loosest set of rows until all are families, and those fill the screen's lanes.

    Half the squared distance between two `points` is their mismatch.
    """
    if len(points) <= LANES:
        return list(np.arange(len(points))[:, None])
    order = count()

    def entry(rows: Integers) -> tuple[float, int, Integers, Floats]:
        apart = points[rows]
        apart -= apart.sum(axis=0) / len(rows)
        squares = np.einsum("ij,ij->i", apart, apart)
        looseness = (squares.sum() / len(rows) + squares.max()) / 4
        # A step of the power method, from the furthest point towards the longest axis.
        along = apart @ (apart @ apart[squares.argmax()] @ apart)
        return -(np.inf if len(rows) > LANES else looseness), next(order), rows, along

    heap = [entry(np.arange(len(points)))]
    while len(heap[0][2]) > 1 and (-heap[0][0] > _LOOSEST or len(heap) % LANES):
        *_, rows, along = heapq.heappop(heap)
        half = -(-len(rows) // LANES) // 2 * LANES or len(rows) // 2
        for own in np.split(rows[np.argsort(along, kind="stable")], [half]):
            heapq.heappush(heap, entry(own))
    return [rows for _, _, rows, _ in heap]
