"""Counting the background against the candidates, and false-alarm rates from the counts.

Candidates are numbered from the loudest. A background event matters in two ways: it is at least as
loud as the candidates from some number on (its `place`), and it goes when the loudest candidate
that it draws on is removed (its `source`). So those two numbers are all that is kept of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.significance.slides import YEAR

REMOVAL_RATE = 0.01
"""Per year. A rarer event is taken out of the background of those that are quieter."""
# A candidate with so many louder background events has its rate to 3 %, and needs no more slides.
_ENOUGH = 1000
# Slides up to which the early rounds go. Each leaves a few dozen times fewer candidates open.
_ROUNDS = (100, 3000)
# Every slide has about as many events as zero lag, and the first round tallies them all.
_MOST_CANDIDATES = 2000


def tally(candidate_ranks: Floats, ranks: Floats, sources: Integers) -> Integers:
    """Rows of (place, source, count) for background events; `candidate_ranks` is descending.

    The source of an event that draws on no candidate is the number of candidates.
    """
    places = np.searchsorted(-candidate_ranks, -ranks)
    return merge([np.column_stack([places, sources, np.ones_like(places)])])


def merge(tallies: Sequence[Integers]) -> Integers:
    """One tally from one or more, with a row for each pair of place and source."""
    place, source, count = np.concatenate(tallies).T
    span = source.max(initial=0) + 1
    pairs, index = np.unique(place * span + source, return_inverse=True)
    counts = np.bincount(index, count, len(pairs)).astype(np.int64)
    return np.column_stack([pairs // span, pairs % span, counts])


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


class Background:
    """The tallies of the rounds so far. Each round counts fewer places than the one before."""

    def __init__(self, candidates: int) -> None:
        self.open_places = candidates
        """The next round need only count events as loud as one of so many candidates."""
        self._rows: Integers = np.empty((0, 3), np.int64)
        self._seconds = np.zeros(candidates)

    def add(self, rows: Integers, live_seconds: float) -> None:
        """Take in a round's `tally`."""
        self._rows = merge([self._rows, rows[rows[:, 0] < self.open_places]])
        self._seconds[: self.open_places] += live_seconds
        settled = np.flatnonzero(self._louder(self._rows[:, 2], len(self._seconds)) >= _ENOUGH)
        self.open_places = int(settled.min(initial=self.open_places - 1)) + 1

    def rates(self, cut: Callable[[int], float], leaving: Booleans | None = None) -> Rates:
        """The candidates' false-alarm rates. `cut` takes one out of the slides: see `Trimmed`.

        Those that are `leaving` are taken out of the background of quieter ones, and then no
        other may be a source. Unset, they are those rarer than `REMOVAL_RATE`.
        """
        count = len(self._seconds)
        seconds = np.full(count, self._seconds.max(initial=0))
        # An event at a place that was counted in only some slides stands for more.
        own = seconds / self._seconds
        weights = self._rows[:, 2] * own[self._rows[:, 0]]
        far = (own + self._louder(weights, count)) * YEAR
        removed = past = 0
        for number in range(count) if leaving is None else np.flatnonzero(leaving).tolist():
            if leaving is None and far[number] >= REMOVAL_RATE * seconds[number]:
                break
            removed, past = removed + 1, number + 1
            seconds[past:] -= cut(number)
        louder = self._louder(weights, past)
        return Rates((own + louder) * YEAR / seconds, louder < 0.5, removed)

    def _louder(self, weights: Floats | Integers, removed: int) -> Floats:
        """The background at least as loud as each candidate.

        Those of the first `removed` candidates that are louder than it do not contribute.
        """
        size = len(self._seconds)
        place, source = self._rows[:, 0], self._rows[:, 1]
        leaves = np.where(source < removed, np.maximum(source + 1, place), size)
        change = np.bincount(place, weights, size + 1) - np.bincount(leaves, weights, size + 1)
        return np.cumsum(change[:size])
