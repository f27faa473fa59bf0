"""Counting the background against the candidates, and false-alarm rates from the counts.

Candidates are numbered from the loudest. A background event matters in two ways: it is at least as
loud as the candidates from some number on (its `place`), and it goes when the loudest candidate
that it draws on is removed (its `source`). So those two numbers are all that is kept of it,
with its `combination`: the detectors that saw it, as a bit each.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats, Integers, select_rows
from gwdask.significance.slides import EVENT_WINDOW, SECOND, YEAR

REMOVAL_RATE = 0.01
"""Per year. A rarer event is taken out of the background of those that are quieter."""
# A candidate with so many louder background events has its rate to 3 %, and needs no more slides.
_ENOUGH = 1000
# Slides up to which the early rounds go. Each leaves a few dozen times fewer candidates open.
_ROUNDS = (100, 3000)
# Every slide has about as many events as zero lag, and the first round tallies them all.
_MOST_CANDIDATES = 2000


def tally(
    candidate_ranks: Floats, ranks: Floats, sources: Integers, combinations: Integers | int = 0
) -> Integers:
    """Rows of (place, source, combination, count) for background events.

    `candidate_ranks` is descending. The source of an event that draws on no candidate is the number
    of candidates.
    """
    places = np.searchsorted(-candidate_ranks, -ranks)
    return merge([np.column_stack(np.broadcast_arrays(places, sources, combinations, 1))])


def merge(tallies: Sequence[Integers]) -> Integers:
    """One tally from one or more, with a row for each place, source and combination."""
    *keys, count = np.concatenate(tallies).T
    shape = [key.max(initial=0) + 1 for key in keys]
    cells, index = np.unique(np.ravel_multi_index(keys, shape), return_inverse=True)
    counts = np.bincount(index, count, len(cells)).astype(np.int64)
    return np.column_stack([*np.unravel_index(cells, shape), counts])


def ranks_above(least: float) -> Floats:
    """Descending ranks to count at, for want of candidates. They reach past any ranking's noise."""
    return least + np.geomspace(1000, 0.1, 200)


def slide_rounds(slides: int, candidates: int) -> list[range]:
    """Slides 1 to `slides` in rounds; none if there are no candidates."""
    early = (0, 1, *_ROUNDS) if candidates > _MOST_CANDIDATES else (0, *_ROUNDS)
    ends = [end for end in early if end < slides] + [slides]
    return [range(done + 1, end + 1) for done, end in pairwise(ends) if candidates]


@dataclass(frozen=True)
class Rates:
    """The significance of each candidate."""

    far: Floats
    """Per year."""
    is_limit: Booleans
    removed: int
    """How many of the loudest were taken out of the others' background."""
    exclusive: Floats
    """The rate without its own triggers, and without those of all that noise does not explain."""

    @classmethod
    def unknown(cls, count: int) -> Rates:
        """Zeros."""
        return cls(np.zeros(count), np.zeros(count, bool), 0, np.zeros(count))

    def curve(self, ranks: Floats) -> Columns:
        """The `far` at each `rank` that the background reaches, of those that these are of."""
        return select_rows({"rank": ranks, "far": self.far}, ~self.is_limit)


class Background:
    """The tallies of the rounds so far. Each round counts fewer places than the one before."""

    def __init__(
        self,
        candidates: int,
        zero_lag_seconds: float,
        exposures: Mapping[int, Floats] | None = None,
    ) -> None:
        """`exposures` are from `combination_exposures`. Unset, all events count alike."""
        self.open_places = candidates
        """The next round need only count events as loud as one of so many candidates."""
        self._rows: Integers = np.empty((0, 4), np.int64)
        self._seconds, self._zero_lag_seconds = np.zeros(candidates), zero_lag_seconds
        self._exposures = exposures or {0: np.ones(candidates)}

    def add(self, rows: Integers, live_seconds: float) -> None:
        """Take in a round's `tally`."""
        self._rows = merge([self._rows, rows[rows[:, 0] < self.open_places]])
        self._seconds[: self.open_places] += live_seconds
        settled = np.flatnonzero(np.cumsum(self._by_place()) >= _ENOUGH)
        self.open_places = int(settled.min(initial=self.open_places - 1)) + 1

    def rates_so_far(self) -> Floats:
        """Per year, of all the background that is as loud as each candidate."""
        return np.cumsum(self._by_place() / np.maximum(self._seconds, 1e-9)) * YEAR

    def _by_place(self) -> Floats:
        return np.bincount(self._rows[:, 0], self._rows[:, 3], len(self._seconds)).astype(float)

    def rates(self, cut: Callable[[int], float], leaving: Booleans | None = None) -> Rates:
        """The candidates' false-alarm rates. `cut` takes one out of the slides: see `Trimmed`.

        Those that are `leaving` are taken out of the background of quieter ones, and then no
        other may be a source. Unset, they are those rarer than `REMOVAL_RATE`.
        """
        count, (place, source) = len(self._seconds), self._rows[:, :2].T
        whole = self._seconds.max(initial=0)
        seconds = np.full(count, whole)
        # The 1 stands over the longest live time that was counted at the candidate's own place.
        each = np.array(list(self._exposures.values()))
        own = whole / self._seconds * each.min(axis=0, where=each > 0, initial=np.inf)

        def louder(removed: int, exposures: Mapping[int, Floats]) -> Floats:
            return self._louder(place, np.where(source < removed, source + 1, count), exposures)

        # What leaves the background is judged against all of it, so that it is the loudest.
        alike = dict.fromkeys(self._exposures, np.ones(count))
        shared = (whole / self._seconds + louder(count, alike)) * YEAR
        removed = past = 0
        for number in range(count) if leaving is None else np.flatnonzero(leaving).tolist():
            if leaving is None and shared[number] >= REMOVAL_RATE * seconds[number]:
                break
            removed, past = removed + 1, number + 1
            seconds[past:] -= cut(number)
        left = louder(past, self._exposures)
        unexplained = int(
            np.argmin(np.append(shared * self._zero_lag_seconds < whole * YEAR, False))
        )
        exclusive = self._exclusive(unexplained, own) * YEAR / whole
        return Rates((own + left) * YEAR / seconds, left < 0.5, removed, exclusive)

    def _exclusive(self, unexplained: int, own: Floats) -> Floats:
        """The count for `Rates.exclusive`, raised for the live time that it loses."""
        count, (place, source) = len(own), self._rows[:, :2].T
        louder = self._louder(place, np.where(source < unexplained, 0, count), self._exposures)
        drawing = np.where(source < unexplained, 0, np.minimum(source + 1, count))
        louder -= self._louder(np.maximum(place, source), drawing, self._exposures)
        cuts = unexplained + (np.arange(count) >= unexplained)
        left = 1 - cuts * 2 * EVENT_WINDOW / SECOND / self._zero_lag_seconds
        return np.asarray((own + np.maximum(louder, 0)) / np.maximum(left, 0.5) ** 2)

    def _louder(self, first: Integers, end: Integers, exposures: Mapping[int, Floats]) -> Floats:
        """Each candidate's background, if each row counts for those from `first` up to `end`."""
        size, (place, _, combination, count) = len(self._seconds), self._rows.T
        # An event at a place that was counted in only some slides stands for more.
        weights = count * self._seconds.max(initial=0) / self._seconds[place] * (end > first)
        total = np.zeros(size)
        for detectors, exposure in exposures.items():
            own = weights * (combination == detectors)
            change = np.bincount(first, own, size + 1) - np.bincount(end, own, size + 1)
            total += exposure * np.cumsum(change[:size])
        return total


def combination_exposures(live: Booleans, seconds: Floats) -> dict[int, Floats]:
    """By combination, what its background events count for against each candidate.

    `live` is (candidates, detectors), and `seconds` is the `Ring.seconds_by_combination`. A
    candidate meets the rate of each combination that was live at its time.
    """
    masks, combinations = live @ (1 << np.arange(live.shape[1])), np.arange(len(seconds))
    exposures = {}
    for own in combinations[np.bitwise_count(combinations) >= 2].tolist():
        together = seconds[combinations & own == own].sum()
        # Detectors that no slide brings together have a rate of once in their zero lag, at best.
        exposures[own] = (masks & own == own) * seconds.sum() / max(together, 1.0)
    return exposures
