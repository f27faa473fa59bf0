"""How well the forest and its rivals tell one detector's injections from its noise."""

from typing import Any, NamedTuple

import numpy as np

from gwdask.arrays import Columns, Floats, concatenate_rows, plain, select_rows
from gwdask.ranking.detections import Trial
from gwdask.ranking.resampling import ratio, spread

BASELINE = "reweighted_snr"
_RATES_IN_DECADE = 6
# A noise trigger of the first is a glitch, and a signal of the second shows in the Q-transform.
_GLITCH_SNR, _CLEAR_SNR = 10, 25


class Comparison(NamedTuple):
    """What `compare_statistics` finds."""

    curves: Columns
    """The columns of the table `DETECTIONS`, but for `detector`."""
    gains: dict[str, dict[str, float | None]]
    """By statistic, its row of those at the lowest rate that it and the baseline both support."""


def compare_statistics(trial: Trial, statistics: dict[str, Floats]) -> Comparison:
    """Compare each of `statistics`, shaped (repeats, triggers), with the baseline among them."""
    lowest = 1 / trial.noise_count
    grid = np.geomspace(lowest, 1, 2 + round(-_RATES_IN_DECADE * np.log10(lowest)))
    baseline = statistics[BASELINE][0]
    curves, gains = [], {}
    for name, repeats in statistics.items():
        supported = max(map(trial.supported_rate, [baseline, *repeats]))
        alphas = np.append(grid, supported)
        each = np.array([trial.detections(scores, alphas) for scores in repeats])
        found, rival = each.mean(axis=0), trial.detections(baseline, alphas)
        gain = ratio(found, rival)
        curve = {
            "alpha": alphas,
            "detections": found[0],
            "error": spread(found[1:]),
            "scatter": each[:, 0].std(axis=0),
            "gain": gain[0],
            "gain_error": spread(gain[1:]),
        }
        gains[name] = {column: plain(values[-1]) for column, values in curve.items()}
        labels = {"statistic": np.full(len(alphas), name), "supported": alphas >= supported}
        curves.append(select_rows(curve | labels, np.unique(alphas, return_index=True)[1]))
    return Comparison(concatenate_rows(curves), gains)


def choose_examples(triggers: Columns) -> dict[str, dict[str, Any]]:
    """The glitch that the baseline takes most for a signal, and a clear signal."""
    injected = triggers["injected"]
    rows = {
        "glitch": np.lexsort((triggers[BASELINE], triggers["snr"] > _GLITCH_SNR, ~injected)),
        "signal": np.lexsort((-abs(triggers["snr"] - _CLEAR_SNR), injected)),
    }
    shown = ("gps", "template", "injection", "snr", BASELINE, "score")
    return {
        kind: {name: triggers[name][order[-1]].item() for name in shown}
        for kind, order in rows.items()
    }
