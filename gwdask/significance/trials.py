"""One list of events from several searches' candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lal
import numpy as np

from gwdask.arrays import Booleans, Floats

# Seconds. A burst's centre comes up to this long before its merger.
_SAME_EVENT = 1.5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Trials:
    """The ways in which noise can give a false alarm. Rates are per year."""

    floors: Mapping[str, float]
    """By search, the least rate that its background can show."""
    coincident_years: float
    observing_years: float = 0.0
    """In which a trigger without a partner is a candidate."""
    singles: int = 0
    """How many were."""

    def combined(self, far: Floats) -> Floats:
        """The rate at which they all give a false alarm as rare as a search's own `far`."""
        rates = self._of_searches(far)
        if self.observing_years:
            able = far * self.observing_years >= 1 - _ROUNDING
            rates += able * np.minimum(far, self.singles / self.observing_years)
        return np.asarray(np.maximum(rates, far))

    def false_alarms(self, far: Floats, single: Booleans) -> Floats:
        """How many as rare the data should hold: of singles, or of all other candidates."""
        others = np.maximum(self._of_searches(far), far) * self.coincident_years
        return np.where(single, far * self.observing_years, others)

    def _of_searches(self, far: Floats) -> Floats:
        floors = np.sort(list(self.floors.values())) * (1 - _ROUNDING)
        return np.asarray(far * np.searchsorted(floors, far, side="right"))


def group_candidates(gps: Floats, searches: Sequence[str], inspirals: Floats) -> list[list[int]]:
    """The rows of each event. Earlier rows choose first.

    A row takes one of each other search at its own time, and all of theirs in the seconds of its
    `inspirals`, since a long signal makes several bursts.
    """
    order = np.argsort(gps, kind="stable")
    firsts, middles, ends = (
        np.searchsorted(gps[order], gps + side)
        for side in (-_SAME_EVENT - inspirals, -_SAME_EVENT, _SAME_EVENT)
    )
    taken: set[int] = set()
    events = []
    for row in range(len(gps)):
        if row not in taken:
            near = sorted(set(order[middles[row] : ends[row]].tolist()) - taken, reverse=True)
            before = set(order[firsts[row] : middles[row]].tolist()) - taken
            pieces = [other for other in before if searches[other] != searches[row]]
            events.append(sorted([*{searches[other]: other for other in near}.values(), *pieces]))
            taken.update(events[-1])
    return events


def event_name(gps: float) -> str:
    """GWYYMMDD_HHMMSS, in UTC."""
    year, month, day, hour, minute, second = lal.GPSToUTC(int(gps))[:6]
    return f"GW{year % 100:02}{month:02}{day:02}_{hour:02}{minute:02}{second:02}"
