"""Time slides: the ring of time that detectors slide round, and the live time of each slide.

The time in which two or more detectors were live is laid on a ring, with long gaps squeezed. Slide
s turns detector k by k s steps. So every slide has nearly the live time of zero lag, in nearly the
same combinations of detectors, however far apart the data lie. Times here are whole microseconds.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
from igwn_segments import segment, segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.significance.live_time import combination_times, shared_times

SECOND = 1_000_000
YEAR = 365.25 * 86_400
"""Seconds."""
EVENT_WINDOW = SECOND
"""How far an event reaches on each side of its time."""
_SLIDES_AT_ONCE = 65_536


def microseconds(seconds: Floats | Sequence[float] | float) -> Integers:
    """Seconds, to the nearest microsecond."""
    return np.asarray(np.rint(np.multiply(seconds, float(SECOND))), np.int64)


@dataclass(frozen=True)
class Ring:
    """The time that detectors have in common."""

    pieces: Integers
    """(pieces, 2): the GPS start and end of each."""
    positions: Integers
    """Where each piece starts on the ring."""
    step: int
    steps: int
    """The number of slides in a whole turn, zero lag included."""
    live: tuple[segmentlist, ...]
    """Where on the ring each detector is live."""

    @property
    def length(self) -> int:
        """The circumference."""
        return self.step * self.steps

    @property
    def zero_lag_seconds(self) -> float:
        """The time in which two or more detectors were live."""
        return float(np.diff(self.pieces).sum() / SECOND)

    def position(self, gps: Integers) -> Integers:
        """Where GPS times lie on the ring, or -1 for those that are not on it."""
        piece = np.searchsorted(self.pieces[:, 0], gps, side="right") - 1
        inside = (piece >= 0) & (gps < self.pieces[piece, 1])
        return np.where(inside, gps - self.pieces[piece, 0] + self.positions[piece], -1)

    def nearest(self, gps: Integers) -> Integers:
        """Where GPS times lie on the ring, with those that are not on it at a piece's edge."""
        piece = np.maximum(np.searchsorted(self.pieces[:, 0], gps, side="right") - 1, 0)
        starts, ends = self.pieces[piece, 0], self.pieces[piece, 1]
        return np.asarray(np.clip(gps, starts, ends) - starts + self.positions[piece])

    def gps(self, positions: Integers) -> Integers:
        """The GPS times of positions. One in a gap goes with the nearer piece."""
        ends = self.positions + self.pieces[:, 1] - self.pieces[:, 0]
        piece = np.searchsorted((ends[:-1] + self.positions[1:]) // 2, positions)
        return np.asarray(positions - self.positions[piece] + self.pieces[piece, 0])

    def is_live(self, positions: Integers) -> Booleans:
        """Whether each detector is live at the positions in its column."""
        passed = [
            np.searchsorted(*pair, "right") for pair in zip(self._edges(), positions.T, strict=True)
        ]
        return np.asarray(np.transpose(passed) % 2 == 1)

    def unroll(self, low: int, high: int) -> Iterator[tuple[int, int, int]]:
        """For each turn that positions `low` to `high` touch: its start, and the part touched."""
        for turn in range(low // self.length * self.length, high, self.length):
            yield turn, max(low - turn, 0), min(high - turn, self.length)

    def live_seconds(self, slides: range) -> Floats:
        """The time in which two or more detectors are live, in each slide."""
        shared = np.bitwise_count(np.arange(2 ** len(self.live))) >= 2
        each = [own[:, shared].sum(axis=1) for own in self._combinations(slides)]
        return np.concatenate([np.empty(0), *each], dtype=float) / SECOND

    def seconds_by_combination(self, slides: range) -> Floats:
        """Summed over `slides`, the time in which just these detectors are live, as a bit each.

        That of fewer than two is given as 0.
        """
        totals = np.zeros(2 ** len(self.live))
        for own in self._combinations(slides):
            totals += own.sum(axis=0, dtype=float)
        return np.where(np.bitwise_count(np.arange(len(totals))) >= 2, totals / SECOND, 0)

    def _combinations(self, slides: range) -> Iterator[Integers]:
        """The microseconds of each, shaped (some slides, combinations)."""
        edges, counts = self._edges(), np.array([2 * len(own) for own in self.live])
        for first in slides[::_SLIDES_AT_ONCE]:
            count = min(slides.stop - first, _SLIDES_AT_ONCE)
            yield combination_times(edges, counts, self.length, self.step, first, count)

    def slides_for(self, seconds: float) -> Floats:
        """The live seconds of slides 1, 2, ... up to the first that reaches `seconds` in all."""
        return slide_seconds([self], seconds)

    def without(self, position: int, slides: range) -> tuple[Ring, float]:
        """The ring with an event cut out of every detector, and the seconds that `slides` lose."""
        cut = segment(position - EVENT_WINDOW, position + EVENT_WINDOW)
        ring, lost = self, 0
        for detector, live in enumerate(self.live):
            lost += int(ring._overlap(slides, detector, cut).sum())
            rest = (*ring.live[:detector], live - segmentlist([cut]), *ring.live[detector + 1 :])
            ring = replace(ring, live=rest)
            lost -= int(ring._overlap(slides, detector, cut).sum())
        return ring, lost / SECOND

    def _overlap(self, slides: range, anchor: int, span: segment) -> Integers:
        """The live time of each slide within a `span` of the `anchor` detector's time."""
        shifts = np.arange(slides.start, slides.stop) * self.step
        return shared_times(self._edges(), shifts, self.length, anchor, span[0], span[1])

    def _edges(self) -> Integers:
        """Each detector's starts and ends in turn."""
        # Two turns, so that nothing wraps, and then a time that is never reached.
        edges = np.full((len(self.live), 4 * max(map(len, self.live)) + 1), 4 * self.length)
        for row, live in zip(edges, self.live, strict=True):
            turn = np.array(live, np.int64).ravel()
            row[: 2 * len(turn)] = np.concatenate([turn, turn + self.length])
        return edges


@dataclass
class Trimmed:
    """A ring from which events are cut, one after another."""

    ring: Ring
    slides: range

    def cut(self, position: int) -> float:
        """Cut one out of every detector. Gives the seconds that the slides lose."""
        self.ring, lost = self.ring.without(int(position), self.slides)
        return lost


def slide_seconds(rings: Sequence[Ring], seconds: float) -> Floats:
    """The live time of slides 1, 2, ... in all rings, up to the first that reaches `seconds`."""
    live, steps = np.empty(0), max(ring.steps for ring in rings)
    each = sum(ring.zero_lag_seconds for ring in rings)
    while live.sum() < seconds and len(live) < steps - 1:
        more = math.ceil(1.1 * (seconds - live.sum()) / each) + len(live) // 16
        first, added = len(live) + 1, np.zeros(min(more, steps - 1 - len(live)))
        for ring in rings:
            own = ring.live_seconds(range(first, min(first + len(added), ring.steps)))
            added[: len(own)] += own
        live = np.concatenate([live, added])
    return live[: np.searchsorted(np.cumsum(live), seconds) + 1]


def shortfall(search: str, shared: float, seconds: float, years: float) -> list[str]:
    """A note if slides of the `shared` seconds are live for fewer `seconds` than `years` hold."""
    note = (
        f"The {shared:,.0f} s that the detectors share give only {seconds / YEAR:.3g} years of "
        f"{search} background, of the {years:g} asked for."
    )
    return [note] if seconds < years * YEAR else []


def build_ring(live_segments: Sequence[segmentlist], step: float, pad: int = 0) -> Ring | None:
    """The ring for detectors that are live at these GPS seconds, or None if no two ever are.

    With a `pad`, so many seconds are left beside each piece, and all move by whole seconds.
    """
    live = [
        segmentlist(starmap(segment, microseconds(np.array(segments)).tolist())).coalesce()
        for segments in live_segments
    ]
    common = segmentlist(piece for piece in vote(live, 2) if abs(piece)).coalesce()
    if not common:
        return None
    pieces = np.array(common, np.int64)
    # Gaps stay wide enough that the events on their two sides do not meet.
    margin, unit = (pad * SECOND, SECOND) if pad else (EVENT_WINDOW, 1)
    spare = np.append(
        pieces[0, 0] - margin, np.maximum(pieces[1:, 0] - pieces[:-1, 1] - 2 * margin, 0)
    )
    lengths, positions = pieces[:, 1] - pieces[:, 0], pieces[:, 0] - np.cumsum(spare // unit * unit)
    whole_step = int(microseconds(step))
    steps = math.ceil((positions[-1] + lengths[-1] + margin) / whole_step)
    # Otherwise some slide would bring two detectors back into step.
    while math.gcd(steps, math.factorial(len(live) - 1)) > 1:
        steps += 1
    ring = Ring(pieces, positions, whole_step, steps, ())
    on_ring = []
    for segments in live:
        ends = np.array(segments & common, np.int64).reshape(-1, 2)
        moved = ends + (ring.position(ends[:, 0]) - ends[:, 0])[:, None]
        on_ring.append(segmentlist(starmap(segment, moved.tolist())))
    return replace(ring, live=tuple(on_ring))
