"""Loud tiles, and the clusters that they form in time."""

from collections.abc import Sequence

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats, select_rows
from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import LANES, any_greater, load
from gwdask.qtransform.energies import TICKS, tile_energies
from gwdask.qtransform.tiling import Row

TIMES = ("gps", "start", "end")
"""The columns of a table of clusters that are times."""

_FIELDS = ("energy", "gps", "frequency", "q", "start", "end", "f_start", "f_end", "tiles")
_ENERGY, _GPS, _FREQUENCY, _Q, _START, _END, _F_START, _F_END, _TILES = range(len(_FIELDS))


def tile_snr(energy: Floats) -> Floats:
    """The SNR of tiles whose energy is given in units of its mean in noise.

    This is the root of 2 times equation 13 of arXiv:1709.02421. The mean of its square is then the
    square of the optimal SNR of a signal that matches the tile.
    """
    snr: Floats = np.sqrt(2 * np.maximum(energy - 1, 0))
    return snr


def find_clusters(
    whitened: Floats,
    sample_rate: int,
    live: Booleans,
    rows: Sequence[Row],
    threshold: float,
    window: float,
) -> Columns:
    """The clusters of the live tiles whose SNR is above `threshold`, in order of time.

    The first four arguments are those of `tile_energies`. Times are seconds from tile 0, and tiles
    that are less than `window` seconds apart are one cluster.
    """
    # Tiles that are centred in one window belong together, so one slot can sum them all up.
    slots = np.zeros((int(len(live) / TICKS / window) + 1, len(_FIELDS)))
    slots[:, [_START, _F_START]] = np.inf
    for row, energy, mean in tile_energies(whitened, sample_rate, live, rows):
        _collect(energy, mean, 1 + threshold**2 / 2, *row, window, slots)
    pieces = dict(zip(_FIELDS, slots[slots[:, _TILES] > 0].T, strict=True))
    pieces["snr"] = tile_snr(pieces.pop("energy"))
    return merge_clusters(pieces, window)


def merge_clusters(pieces: Columns, window: float) -> Columns:
    """Join tiles or clusters for as long as less than `window` seconds lie between them."""
    if not len(pieces["start"]):
        return pieces
    pieces = select_rows(pieces, np.argsort(pieces["start"], kind="stable"))
    reached = np.maximum.accumulate(pieces["end"])
    is_first = np.append(True, pieces["start"][1:] - reached[:-1] >= window)
    firsts = np.flatnonzero(is_first)
    peaks = np.lexsort((-pieces["snr"], np.cumsum(is_first)))[firsts]
    joins = {
        "start": np.minimum, "end": np.maximum, "f_start": np.minimum, "f_end": np.maximum,
        "tiles": np.add,
    }  # fmt: skip
    bounds = {name: join.reduceat(pieces[name], firsts) for name, join in joins.items()}
    return select_rows(pieces, peaks) | bounds


@kernel
def _collect(
    energy: Floats,
    mean: float,
    least: float,
    q: float,
    frequency: float,
    f_start: float,
    f_end: float,
    rate: int,
    window: float,
    slots: Floats,
) -> None:
    """Add each tile of a row that has over `least` times the mean to the slot of its time."""
    groups, tiles, _ = energy.shape
    limit = np.float32(least * mean)
    for point in range(groups * tiles):
        if not any_greater(load(energy, point * LANES), limit):
            continue
        group, tile = point // tiles, point % tiles
        for lane in range(LANES):
            if energy[group, tile, lane] <= limit:
                continue
            own = energy[group, tile, lane] / mean
            time = ((group * LANES + lane) * tiles + tile) / rate
            slot = slots[int(time / window)]
            if own > slot[_ENERGY]:
                slot[_ENERGY], slot[_GPS], slot[_FREQUENCY], slot[_Q] = own, time, frequency, q
            slot[_START] = min(slot[_START], time - 0.5 / rate)
            slot[_END] = max(slot[_END], time + 0.5 / rate)
            slot[_F_START] = min(slot[_F_START], f_start)
            slot[_F_END] = max(slot[_F_END], f_end)
            slot[_TILES] += 1
