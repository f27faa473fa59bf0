"""What the forest knows of a trigger: section IV.3 of Kapadia, Dent and Dal Canton (2017)."""

import numpy as np

from gwdask.arrays import Columns, Floats, Integers, select_rows
from gwdask.kernels.compiled import kernel
from gwdask.significance.slides import microseconds

VERSION = 2
"""Raise this when a feature's definition changes, so that older models are refused."""
LEAST_SNR = 6.0
CLUSTER_WINDOW = 0.025
"""Seconds."""
REACH = 10.0
"""The seconds on each side of a trigger that features look at. The box may begin earlier."""
TRACK = ("chirp_mass", "duration", "f_start", "f_end")
"""What features need to know of a template."""
_OF_CLUSTER = ("gps", "start", "end", "snr", "frequency", "f_start", "f_end")

FEATURES = {
    "snr": ("", "The matched-filter SNR"),
    "chirp_mass": ("solar masses", "The template's, in the detector frame"),
    "count_1s": ("", "The triggers within 1 s, this one included"),
    "count_10s": ("", "The triggers within 10 s, this one included"),
    "excess_100ms": ("", "The highest SNR within 0.1 s, less this trigger's"),
    "excess_1s": ("", "The highest SNR within 1 s, less this trigger's"),
    "excess_10s": ("", "The highest SNR within 10 s, less this trigger's"),
    "q_snr": ("", "The SNR of the loudest Q-transform cluster that peaks within 10 s"),
    "q_f_start": ("Hz", "That cluster's lowest frequency"),
    "q_f_end": ("Hz", "That cluster's highest frequency"),
    "q_time": ("s", "That cluster's peak, from the trigger"),
    "q_frequency": ("Hz", "That cluster's peak frequency"),
    "box_count": ("", "The Q-transform clusters in the box that the template's track spans"),
    "box_snr": ("", "The SNR of the loudest cluster in the box"),
    "box_start": ("s", "That cluster's start, from the trigger"),
    "box_end": ("s", "That cluster's end, from the trigger"),
    "box_duration": ("s", "That cluster's duration"),
    "box_f_start": ("Hz", "That cluster's lowest frequency"),
    "box_f_end": ("Hz", "That cluster's highest frequency"),
    "box_frequency": ("Hz", "That cluster's peak frequency"),
    "box_track_offset": ("s", "How long after the track passes that frequency the cluster peaks"),
}
"""Each feature's unit and meaning. Where there is no cluster, all that describe it are 0."""


def paper_features(
    triggers: Columns, tracks: Columns, neighbours: Columns, clusters: Columns
) -> Columns:
    """The `FEATURES` of triggers whose templates have these `tracks`."""
    gps = triggers["gps"]
    return (
        neighbour_features(triggers, neighbours)
        | nearby_cluster_features(gps, clusters)
        | box_features(gps, tracks["duration"], tracks["f_start"], tracks["f_end"], clusters)
        | {"snr": triggers["snr"], "chirp_mass": tracks["chirp_mass"]}
    )


def neighbour_features(triggers: Columns, neighbours: Columns) -> Columns:
    """How `triggers` stand among `neighbours`, which are in order of time.

    Both have the columns `gps` and `snr`.
    """
    features: Columns = {}
    for name, seconds in (("100ms", 0.1), ("1s", 1.0), ("10s", REACH)):
        rows = _rows_within(neighbours["gps"], triggers["gps"], seconds)
        count, loudest = _find_loudest(*rows, neighbours["snr"])
        features[f"count_{name}"] = count
        excess = np.append(neighbours["snr"], 0)[loudest] - triggers["snr"]
        features[f"excess_{name}"] = np.maximum(excess, 0)
    del features["count_100ms"]
    return features


def nearby_cluster_features(gps: Floats, clusters: Columns) -> Columns:
    """The loudest of the Q-transform's `clusters`, which are in order of time, near each `gps`."""
    cluster = _seen_from(gps, clusters, loudest_near(clusters, gps, REACH))
    return {f"q_{name}": cluster[name] for name in ("snr", "f_start", "f_end", "time", "frequency")}


def box_features(
    gps: Floats, duration: Floats, f_low: Floats | float, f_end: Floats, clusters: Columns
) -> Columns:
    """The loudest of `clusters` in each trigger's box.

    A trigger's track rises from `f_low` to `f_end` (hertz) in the `duration` seconds before `gps`.
    A cluster is in the box if it peaks after the track starts and at most `REACH` after it ends,
    begins before it ends, and overlaps its frequencies. Clusters are in order and never overlap.
    """
    clusters = select_rows(clusters, clusters["f_end"] > np.append(f_low, np.inf).min())
    first = np.searchsorted(clusters["gps"], gps - duration, "right")
    last = np.minimum(
        np.searchsorted(clusters["start"], gps), _rows_within(clusters["gps"], gps, REACH)[1]
    )
    count, loudest = _find_loudest(first, last, clusters["snr"], clusters["f_start"], f_end)
    cluster = _seen_from(gps, clusters, loudest)
    ratio = np.divide(f_low, cluster["frequency"], np.zeros(len(gps)), where=count > 0)
    described = ("snr", "start", "end", "f_start", "f_end", "frequency")
    return {f"box_{name}": cluster[name] for name in described} | {
        "box_count": count,
        "box_duration": cluster["end"] - cluster["start"],
        "box_track_offset": cluster["time"] + duration * ratio ** (8 / 3),
    }


def loudest_near(events: Columns, gps: Floats, seconds: float) -> Integers:
    """The row of the loudest of `events`, which are in order of time, near each `gps`; or -1."""
    return _find_loudest(*_rows_within(events["gps"], gps, seconds), events["snr"])[1]


def _rows_within(times: Floats, centres: Floats, seconds: float) -> tuple[Integers, Integers]:
    whole, at, window = microseconds(times), microseconds(centres), microseconds(seconds)
    return np.searchsorted(whole, at - window), np.searchsorted(whole, at + window, "right")


def _seen_from(gps: Floats, clusters: Columns, rows: Integers) -> Columns:
    """The clusters in `rows`, with times counted from `gps`; zeros for the row -1."""
    seen = {name: np.append(clusters[name], 0)[rows] for name in _OF_CLUSTER}
    for name in ("gps", "start", "end"):
        seen[name] = np.where(rows < 0, 0, seen[name] - gps)
    return seen | {"time": seen["gps"]}


def _find_loudest(
    first: Integers,
    last: Integers,
    snr: Floats,
    bottom: Floats | float = 0.0,
    ceiling: Floats | float = np.inf,
) -> tuple[Integers, Integers]:
    """For each range of rows, count those whose `bottom` is under its `ceiling`.

    Also gives the loudest of them, the first of equals, or else -1.
    """
    bottoms, ceilings = np.full(len(snr), bottom, float), np.full(len(first), ceiling, float)
    return _scan_ranges(first, last, snr.astype(float), bottoms, ceilings)


@kernel
def _scan_ranges(
    first: Integers, last: Integers, snr: Floats, bottom: Floats, ceiling: Floats
) -> tuple[Integers, Integers]:
    count, loudest = np.zeros(len(first), np.int64), np.full(len(first), -1)
    for index in range(len(first)):
        for row in range(first[index], last[index]):
            if bottom[row] < ceiling[index]:
                count[index] += 1
                if loudest[index] < 0 or snr[row] > snr[loudest[index]]:
                    loudest[index] = row
    return count, loudest
