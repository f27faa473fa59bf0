"""One list of events from several searches' candidates."""

from collections.abc import Sequence

import lal
import numpy as np

from gwdask.arrays import Floats

# Seconds. A burst's centre comes up to this long before its merger.
_SAME_EVENT = 1.5


Span = tuple[float, float]
"""The least and the greatest false-alarm rate that a search can give."""


def trials(far: Floats, spans: Sequence[Span]) -> Floats:
    """The rate at which all searches give false alarms as rare, over `far`."""
    least, most = np.transpose(spans)[..., None]
    rates = np.sum(np.minimum(far, most) * (least <= far * (1 + 1e-9)), axis=0)
    return np.asarray(np.maximum(rates / far, 1))


def group_candidates(gps: Floats, searches: Sequence[str]) -> list[list[int]]:
    """The rows of each event, which has at most one of each search. Earlier rows choose first."""
    order = np.argsort(gps, kind="stable")
    firsts, ends = (np.searchsorted(gps[order], gps + side) for side in (-_SAME_EVENT, _SAME_EVENT))
    taken: set[int] = set()
    events = []
    for row in range(len(gps)):
        if row not in taken:
            near = sorted(set(order[firsts[row] : ends[row]].tolist()) - taken, reverse=True)
            events.append(sorted({searches[other]: other for other in near}.values()))
            taken.update(events[-1])
    return events


def event_name(gps: float) -> str:
    """GWYYMMDD_HHMMSS, in UTC."""
    year, month, day, hour, minute, second = lal.GPSToUTC(int(gps))[:6]
    return f"GW{year % 100:02}{month:02}{day:02}_{hour:02}{minute:02}{second:02}"
