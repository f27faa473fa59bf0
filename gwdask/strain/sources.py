"""Series of samples in the user's files, and how several of them become one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.strain.layout import Span
from gwdask.strain.masks import STATE, Block, Masks, State, passing_masks, sample_states
from gwdask.strain.segments import present_segments
from gwdask.strain.store import StrainStore


@dataclass(frozen=True)
class Source(ABC):
    """Evenly spaced samples of one detector. Sample `n` is at GPS time `n / sample_rate`."""

    path: Location
    detector: str
    sample_rate: int
    first_sample: int
    end_sample: int
    dtype: str

    @property
    def span(self) -> Span:
        """The seconds that it covers, wholly or in part."""
        return self.first_sample // self.sample_rate, -(-self.end_sample // self.sample_rate)

    @abstractmethod
    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        """The samples that it has in these seconds of its `span`, and the seconds' masks."""


@dataclass(frozen=True)
class FileSource(Source):
    """Samples in a file of the user's."""

    shift: float
    """Seconds by which they were moved, to put one on each whole second."""

    @property
    def file(self) -> Path:
        """The `path`, which is on a disk."""
        return Path(str(self.path))

    def samples(self, start: int, end: int) -> slice:
        """Which of them lie in these seconds."""
        return slice(*(max(gps * self.sample_rate - self.first_sample, 0) for gps in (start, end)))

    def rows(self, start: int, end: int) -> slice:
        """Which of its seconds these are."""
        return slice(start - self.span[0], end - self.span[0])


@dataclass(frozen=True)
class StoredSource(Source):
    """One unbroken stretch of a detector in a store."""

    store: StrainStore

    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        rows = slice(self.store.layout.row_at(start), self.store.layout.row_at(end))
        return self.store.read(self.detector, start, end), self.store.masks(self.detector, rows)


def stored_sources(store: StrainStore) -> list[Source]:
    """All that a store holds, to be merged with other data."""
    return [
        StoredSource(
            store.path,
            detector,
            rate,
            start * rate,
            end * rate,
            store.stored_dtype(detector),
            store,
        )
        for detector, rate in store.layout.sample_rates.items()
        for start, end in present_segments(store, detector)
    ]


class SourceIndex:
    """One detector's sources, which share a sample rate, looked up by time."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.sample_rate = sources[0].sample_rate
        self._starts, self._ends = np.array([source.span for source in sources]).T

    def near(self, start: int, end: int) -> list[Source]:
        """The sources that `merge_sources` needs for these seconds."""
        touching = (self._starts <= end) & (self._ends >= start)
        return [self.sources[index] for index in np.flatnonzero(touching).tolist()]


def merge_sources(sources: Sequence[Source], sample_rate: int, start: int, end: int) -> Block:
    """One detector's GPS seconds from `start` up to `end`, whatever the order of `sources`.

    Where sources overlap their samples must agree, and a second passes a flag only if it does so
    in every source that has samples for it.
    """
    # A second more on each side shows whether a flat stretch goes on.
    start, end = start - 1, end + 1
    strain = np.full((end - start) * sample_rate, np.nan)
    present, filled = np.zeros((2, end - start), bool)
    masks_of_all, masks_of_filled = passing_masks(end - start), passing_masks(end - start)
    merged: list[Source] = []
    # Double precision goes first, so that a copy in single precision is compared with its rounding.
    for source in sorted(sources, key=lambda source: source.dtype, reverse=True):
        first, last = max(start, source.span[0]), min(end, source.span[1])
        if first >= last:
            continue
        samples, flags = source.read(first, last)
        first_sample = max(first * sample_rate, source.first_sample)
        offset = first_sample - start * sample_rate
        target = strain[offset : offset + len(samples)]
        finite, empty = np.isfinite(samples), np.isnan(target)
        if not empty.all():
            differs = finite & ~empty & (target.astype(source.dtype) != samples)
            if differs.any():
                raise _conflict(source, merged, first_sample + int(differs.argmax()))
        np.copyto(target, samples, where=finite & empty)

        rows = slice(first - start, last - start)
        row_starts = np.maximum(np.arange(first, last) * sample_rate - first_sample, 0)
        has_samples = np.logical_or.reduceat(finite, row_starts)
        masks_of_all[:, rows] &= flags
        masks_of_filled[:, rows][:, has_samples] &= flags[:, has_samples]
        present[rows] = True
        filled[rows] |= has_samples
        merged.append(source)

    seconds = strain.reshape(-1, sample_rate)
    masks = np.where(filled, masks_of_filled, masks_of_all)
    masks[STATE] = sample_states(seconds)
    masks[:, ~present] = State.ABSENT
    return Block(seconds[1:-1], masks[:, 1:-1])


def _conflict(source: Source, earlier: list[Source], sample: int) -> InputError:
    others = {str(one.path) for one in earlier if one.first_sample <= sample < one.end_sample}
    return InputError(
        f"{source.path} and {', '.join(sorted(others))} hold different {source.detector} strain "
        f"for GPS {sample / source.sample_rate:.3f}. Give only one of them, or choose a --channel."
    )
