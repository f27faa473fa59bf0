"""The live time of slides on a ring, in whole microseconds.

`edges` has a row for each detector: its starts and ends in turn, over two turns, and then a time
that is never reached. A slide moves each detector by its number times the shift.
"""

import numpy as np

from gwdask.arrays import Integers
from gwdask.clustering import first_from
from gwdask.kernels.compiled import kernel, leaf


@kernel
def combination_times(
    edges: Integers, counts: Integers, length: int, step: int, first: int, slides: int
) -> Integers:
    """For so many `slides` from the `first`, the time of each combination, as a bit a detector.

    An edge adds its position to the combination that it ends, and takes it from the one that it
    begins. That is linear in the slide until it meets another edge, which few slides bring about.
    """
    detectors = len(edges)
    times = np.zeros((slides + 1, 2**detectors), np.int64)
    slopes = np.zeros_like(times)
    for own in range(detectors):
        for index in range(counts[own]):
            slide = 0
            while slide < slides:
                shift, speed = (first + slide) * step, own * step
                position = (edges[own, index] - own * shift) % length
                live, run = _others(edges, own, edges[own, index], shift, length, step)
                run = min(run, slides - slide, position // speed + 1 if speed else slides)
                ended = live | index % 2 << own
                for combination, sign in ((ended, 1), (ended ^ 1 << own, -1)):
                    for row, weight in ((slide, sign), (slide + run, -sign)):
                        times[row, combination] += weight * (position + speed * slide)
                        slopes[row, combination] -= weight * speed
                slide += run
    constant, slope = np.zeros(2**detectors, np.int64), np.zeros(2**detectors, np.int64)
    for slide in range(slides):
        constant += times[slide]
        slope += slopes[slide]
        times[slide] = constant + slope * slide
        # The combination that lasts to the end of the turn is the one it began with.
        last = 0
        for own in range(detectors):
            ahead = own * (first + slide) * step % length
            last |= first_from(edges[own], 0, edges.shape[1], ahead) % 2 << own
        times[slide, last] += length
    return times[:slides]


@leaf
def _others(
    edges: Integers, own: int, edge: int, shift: int, length: int, step: int
) -> tuple[int, int]:
    """Which other detectors are live at an `edge`, and for how many slides that is sure to hold."""
    live, run = 0, length
    for other in range(len(edges)):
        if other != own:
            place = (edge + (other - own) * shift) % length
            # Of edges that coincide, those of earlier detectors come first.
            passed = first_from(edges[other], 0, edges.shape[1], place + (other < own))
            live |= passed % 2 << other
            if other > own:
                room = edges[other, passed] - place
            else:
                room = place - (edges[other, passed - 1] if passed else 0)
            run = min(run, room // (abs(other - own) * step) + 1)
    return live, run


@kernel
def shared_times(
    edges: Integers, shifts: Integers, length: int, anchor: int, start: int, end: int,
) -> Integers:  # fmt: skip
    """For each shift, the time in which two or more are live, within a span of the `anchor`'s."""
    overlap = np.zeros(len(shifts), np.int64)
    ahead, passed = np.empty(len(edges), np.int64), np.empty(len(edges), np.int64)
    for slide, shift in enumerate(shifts):
        for detector in range(len(edges)):
            ahead[detector] = (detector - anchor) * shift % length
            passed[detector] = first_from(
                edges[detector], 0, edges.shape[1], start + ahead[detector]
            )
        now = start
        while now < end:
            live, until, changing = 0, end, 0
            for detector in range(len(edges)):
                live += passed[detector] % 2 << detector
                if edges[detector, passed[detector]] - ahead[detector] < until:
                    until, changing = edges[detector, passed[detector]] - ahead[detector], detector
            if live & live - 1:
                overlap[slide] += until - now
            passed[changing] += 1
            now = until
    return overlap
