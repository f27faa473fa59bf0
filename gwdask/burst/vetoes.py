"""Cuts on an event's statistics, and tuning them on signals and noise."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gwdask.arrays import Booleans, Columns, Floats, select_rows

_DERIVED: dict[str, Callable[[Columns], Any]] = {
    "narrow_share": lambda events: events["line_share"] * (events["line_width"] < 5),
    "chirp_size": lambda events: abs(events["chirp_mass"]),
    "chirp_size_over_outer": lambda events: (
        abs(events["chirp_mass"]) / np.maximum(events["outer_energy"], 1e-9)
    ),
}
# The shares of the signals that a bound may cut off.
_LOSSES = np.geomspace(0.001, 0.5, 24)
_SWEEPS = 4
# Tuning for several numbers of false alarms at once keeps it from following single events.
_MULTIPLES = np.array([1, 2, 4])


class Cut(NamedTuple):
    """An event passes if its `statistic` lies between `low` and `high`."""

    statistic: str
    low: float = -math.inf
    high: float = math.inf
    veto: str = ""
    """What an event that fails is told, if not the statistic's name."""

    def values(self, events: Columns) -> Floats:
        """Of the statistic."""
        derive = _DERIVED.get(self.statistic)
        return derive(events) if derive else events[self.statistic]

    def passes(self, events: Columns) -> Booleans:
        """Which of the events do."""
        values = self.values(events)
        return (values > self.low) & (values < self.high)


def first_vetoes(cuts: Sequence[Cut], events: Columns) -> NDArray[np.str_]:
    """The first veto that each event fails, or an empty text."""
    names = [cut.veto or cut.statistic for cut in cuts]
    return np.select([~cut.passes(events) for cut in cuts], names, "")


def veto_ranks(events: Columns, passed: Booleans) -> Floats:
    """`eta1` of those that `passed`; for the others, a negative number that rises with `eta0`."""
    return np.where(passed, events["eta1"], -1 / events["eta0"]).astype(np.float32)


def passing(cuts: Sequence[Cut], events: Columns) -> Booleans:
    """Which events pass them all."""
    passed = np.ones(len(events["eta1"]), bool)
    for cut in cuts:
        passed &= cut.passes(events)
    return passed


def tune_cuts(cuts: Sequence[Cut], signals: Columns, noise: Columns, alarms: int) -> list[Cut]:
    """Move each bound in turn, to find the most `weight` of signals at so many false `alarms`."""
    tuned, noise = list(cuts), select_rows(noise, np.argsort(-noise["eta1"], kind="stable"))
    for _ in range(_SWEEPS):
        for number, cut in enumerate(tuned):
            others = tuned[:number] + tuned[number + 1 :]
            own, rival = (select_rows(each, passing(others, each)) for each in (signals, noise))
            for side in ("low", "high"):
                tried = [tuned[number], *_moved(tuned[number], side, cut.values(signals))]
                tuned[number] = max(tried, key=partial(_found, own, rival, alarms))
    return tuned


def _moved(cut: Cut, side: str, values: Floats) -> Iterator[Cut]:
    if side == "low":
        return (cut._replace(low=x) for x in [-math.inf, *np.quantile(values, _LOSSES).tolist()])
    return (cut._replace(high=x) for x in [math.inf, *np.quantile(values, 1 - _LOSSES).tolist()])


def _found(signals: Columns, noise: Columns, alarms: int, cut: Cut) -> float:
    """`noise` is in order of falling `eta1`."""
    ranks = np.append(noise["eta1"][cut.passes(noise)], 0)
    thresholds = ranks[np.minimum(alarms * _MULTIPLES, len(ranks)) - 1]
    found = (signals["eta1"] > thresholds[:, None]) & cut.passes(signals)
    return float(np.sum(found @ signals["weight"]))
