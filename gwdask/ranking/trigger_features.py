"""What the ranking's trees know of a trigger: the forest's features, and more."""

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.inspiral.ranking import corrected_snr
from gwdask.ranking import features
from gwdask.ranking.features import loudest_near

FEATURES = (
    *features.FEATURES, "corrected_snr", "reduced_chisq", "sg_chisq", "drift", "psd_variation",
    "gate_distance", "peak_chisq", "peak_sg_chisq", "tile_excess", "tile_frequency", "tile_q",
    "tile_time", "q_excess",
)  # fmt: skip
SUSPICIOUS = (
    "count_1s", "count_10s", "excess_100ms", "excess_1s", "excess_10s", "q_snr", "box_count",
    "box_snr", "reduced_chisq", "sg_chisq", "drift", "psd_variation", "peak_chisq", "peak_sg_chisq",
    "tile_excess", "q_excess",
)  # fmt: skip
"""More of these never makes a trigger more of a signal."""
# Seconds. The templates that one signal or glitch rings end this close together.
_MOMENT = 0.15
_GATE_REACH = 10.0


def trigger_features(
    triggers: Columns, bank: Columns, neighbours: Columns, clusters: Columns, gates: Columns
) -> Floats:
    """Shaped (triggers, `FEATURES`). All the tables but the `bank` are of one detector.

    `neighbours` and the Q-transform's `clusters` are as for the forest's features.
    """
    gps, snr = triggers["gps"], triggers["snr"]
    tracks = {name: bank[name][triggers["template"]] for name in features.TRACK}
    found = triggers | features.paper_features(triggers, tracks, neighbours, clusters)
    peak, tile = (loudest_near(each, gps, _MOMENT) for each in (neighbours, clusters))
    louder = np.append(neighbours["snr"], 0)[peak] > snr

    def of_peak(name: str) -> Floats:
        return np.where(louder, np.append(neighbours[name], 0)[peak], triggers[name])

    def of_tile(name: str) -> Floats:
        return np.append(clusters[name], 0)[tile]

    found |= {
        "corrected_snr": corrected_snr(triggers, bank["duration"]),
        "gate_distance": _gate_distance(gps, gates),
        "peak_chisq": of_peak("reduced_chisq"),
        "peak_sg_chisq": of_peak("sg_chisq"),
        "tile_excess": of_tile("snr") / of_peak("snr"),
        "tile_frequency": of_tile("frequency"),
        "tile_q": of_tile("q"),
        "tile_time": np.where(tile < 0, 0, of_tile("gps") - gps),
        "q_excess": found["q_snr"] / of_peak("snr"),
    }
    return np.stack([found[name] for name in FEATURES], axis=1, dtype=np.float32)


def _gate_distance(gps: Floats, gates: Columns) -> Floats:
    after = np.searchsorted(gates["start"], gps)
    ahead = np.append(gates["start"], np.inf)[after] - gps
    behind = gps - np.append(gates["end"], -np.inf)[after - 1]
    return np.asarray(np.clip(np.minimum(ahead, behind), 0, _GATE_REACH))
