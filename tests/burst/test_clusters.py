"""Selecting and joining pixels, against a plain version on whole maps."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gwdask.burst.excess import STEP
from gwdask.burst.pixels import select_clusters
from tests.burst.reference import plain_clusters

THRESHOLD, TIMES, SHIFT = 9.5, 48, 4


@given(st.integers(0, 10_000), st.sampled_from([8, 32]), st.integers(2, 3), st.integers(8, 39))
def test_clusters_are_whole_wherever_they_are_looked_for(seed, bands, detectors, n):
    random = np.random.default_rng(seed)
    loud = random.random((TIMES, bands)) < random.uniform(0.02, 0.2)
    steps = (random.exponential(14, (detectors, TIMES, bands)) * loud).clip(0, 255).astype("u1")
    steps[:, :4] = steps[:, -4:] = 0
    stored = np.zeros((detectors, 1, (TIMES + detectors * SHIFT) * bands), np.uint8)
    for k, own in enumerate(steps):
        stored[k, 0, k * SHIFT * bands :][: own.size] = own.ravel()

    def selected(wanted):
        shift, limits = SHIFT * bands, (3, TIMES - 3)
        rows = select_clusters(stored, 0, bands, shift, THRESHOLD, detectors, wanted, limits)
        clusters = np.split(rows[:, 1:3], np.flatnonzero(rows[:, 4]))[1:]
        return {frozenset(map(tuple, own.tolist())) for own in clusters}

    plain = plain_clusters(steps * STEP, THRESHOLD)
    assert selected((3, TIMES - 3)) == plain
    assert selected((n, n + 1)) == {own for own in plain if min(own)[0] <= n <= max(own)[0]}
