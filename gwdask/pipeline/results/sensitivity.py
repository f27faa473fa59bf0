"""The volume and the distance that a run is sensitive to, from its injections."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from igwn_segments import segmentlist

from gwdask.arrays import Booleans, Columns, concatenate_rows, inside, select_rows
from gwdask.pipeline.storage.tables import SENSITIVITY
from gwdask.ranking.resampling import blocks_of_time, spread
from gwdask.signals.waveforms import Binaries
from gwdask.significance.slides import YEAR

COMBINED = "combined"
"""The name of the list of events, among those of the searches."""
SAME_INJECTION = ("set", "gps", "distance")
FARS = np.array([0.001, 0.01, 0.1, 1, 12, 100, 365.25, 3652.5, 36_525])
"""Per year."""
_CHIRP_MASSES = (0, 1.5, 2.5, 4, 6.5, 10, 16, 25, 40, 65, 100, 160, 250, 400, 10_000)


def combined_injections(injections: Columns) -> Columns:
    """Each of `INJECTIONS` once, as the search that ranks it best has it, but named `COMBINED`."""
    table = select_rows(injections, np.argsort(injections["far"], kind="stable"))
    keys = np.rec.fromarrays([table[name] for name in SAME_INJECTION])
    table = select_rows(table, np.unique(keys, return_index=True)[1])
    return table | {"search": np.full(len(table["gps"]), COMBINED)}


def sensitivity_table(
    injections: Columns, spans: segmentlist, floors: Mapping[str, float]
) -> Columns:
    """The columns of `SENSITIVITY`, for the GPS `spans` that have data.

    `floors` are the least rates a year that the searches can show.
    """
    tables, years = [SENSITIVITY.empty()], abs(spans) / YEAR
    for name, search in dict.fromkeys(zip(injections["set"], injections["search"], strict=True)):
        whole = select_rows(injections, injections["set"] == name)
        takers = set(whole["search"].tolist()) - {COMBINED} if search == COMBINED else {search}
        fars, whole = (
            FARS[min(map(floors.__getitem__, takers)) <= FARS],
            select_rows(whole, whole["search"] == search),
        )
        own = select_rows(whole, inside(whole["gps"], np.ravel(spans)))
        blocks, draws = blocks_of_time(own["gps"])
        # Injections at one distance, or from a file without weights, stand for no volume.
        scale = len(whole["gps"]) / len(own["gps"]) if np.any(own["weight"] != 1) else np.nan
        weights = own["weight"] * scale
        found = own["far"] <= fars[:, None]
        for labels, rows, share_of_time in _parts(own):
            sums = [np.bincount(blocks, weights * rows * each, draws.shape[1]) for each in found]
            volumes = draws @ np.reshape(sums, (len(fars), draws.shape[1])).T / rows.mean()
            volume, error = volumes[0], spread(volumes[1:])
            distance = np.cbrt(volume * 3 / (4 * np.pi))
            alike = {"set": name, "search": search, "injections": rows.sum()} | labels
            tables.append(
                {column: np.full(len(fars), value) for column, value in alike.items()}
                | {"far": fars, "found": np.sum(found & rows, axis=1)}
                | {"volume": volume, "volume_error": error, "distance": distance}
                | {"distance_error": distance * error / (3 * np.maximum(volume, 1e-300))}
                | {"volume_time": volume * years * share_of_time}
                | {"volume_time_error": error * years * share_of_time}
            )
    return concatenate_rows(tables)


def _parts(injections: Columns) -> Iterator[tuple[dict[str, object], Booleans, float]]:
    """All of a set, each bin of its masses, and each combination of live detectors."""
    whole: dict[str, object] = {"detectors": "", "lightest": np.nan, "heaviest": np.nan}
    yield whole, np.ones(len(injections["gps"]), bool), 1.0
    binaries = Binaries(*(injections[name] for name in ("mass1", "mass2", "spin1z", "spin2z")))
    masses = binaries.chirp_mass / (1 + injections["redshift"])
    for lightest, heaviest in pairwise(_CHIRP_MASSES):
        if (rows := (masses >= lightest) & (masses < heaviest)).any():
            yield whole | {"lightest": lightest, "heaviest": heaviest}, rows, 1.0
    for detectors in sorted(set(injections["detectors"].tolist()) - {""}):
        rows = injections["detectors"] == detectors
        yield whole | {"detectors": detectors}, rows, float(rows.mean())
