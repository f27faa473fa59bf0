"""Sums over neighbouring templates."""

import numpy as np
from scipy.ndimage import gaussian_filter

from gwdask.arrays import Floats

_CELLS_IN_WIDTH = 3


def smoothed(values: Floats, coordinates: Floats) -> Floats:
    """For each template, the sum of `values` over the bank, weighted by exp(-distance² / 2).

    `coordinates` are shaped (dimensions, templates). The bank is mirrored at their extremes.
    """
    lowest = coordinates.min(axis=1, keepdims=True)
    cells = ((coordinates - lowest) * _CELLS_IN_WIDTH).astype(int)
    grid = np.zeros(cells.max(axis=1) + 1)
    np.add.at(grid, tuple(cells), values)
    peak = (2 * np.pi * _CELLS_IN_WIDTH**2) ** (len(cells) / 2)
    return np.asarray(gaussian_filter(grid, _CELLS_IN_WIDTH)[tuple(cells)] * peak)
