"""Strain in GWF frame files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lal
import lalframe
from numpy.typing import NDArray

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.strain.masks import (
    INJECTIONS,
    QUALITY,
    Injections,
    Masks,
    Quality,
    flags_by_name,
    passing_masks,
)
from gwdask.strain.series import STRAIN_CHANNEL, among, briefly_kept, detector_of, listed, place
from gwdask.strain.sources import FileSource

SIGNATURE = b"IGWD\0"
# Frames do not name the bits of GWOSC's masks. They have had this order since O1.
_MASKS = [
    (QUALITY, Quality, "DQMASK", [
        "DATA", *(f"{search}_CAT{n}" for search in ("CBC", "BURST") for n in (1, 2, 3))
    ]),
    (INJECTIONS, Injections, "INJMASK", [
        f"NO_{kind}_HW_INJ" for kind in ("CBC", "BURST", "DETCHAR", "CW", "STOCH")
    ]),
]  # fmt: skip
_BEFORE_O1 = 1_100_000_000

Sampling = dict[str, tuple[float, str]]
"""By channel, the step and the precision that its first file had."""


@dataclass(frozen=True)
class FrameSource(FileSource):
    """One channel of one frame."""

    channel: str
    bounds: tuple[float, float]
    """The frame's GPS start and end."""
    masks: tuple[str | None, ...]
    """The channel of each of `_MASKS`."""

    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        samples = _kept_channel(self.file, self.channel, self.bounds)
        if (len(samples), samples.dtype.name) != (self.end_sample - self.first_sample, self.dtype):
            raise InputError(f"{self.channel} is sampled otherwise in {self.file} than elsewhere.")
        masks = passing_masks(end - start)
        for (row, flags, _, names), channel in zip(_MASKS, self.masks, strict=True):
            if channel:
                values = _read_channel(self.file, channel, self.bounds)
                if len(values) != self.span[1] - self.span[0]:
                    raise InputError(f"{channel} in {self.file} has not one value a second.")
                masks[row] = flags_by_name(flags, values[self.rows(start, end)], names)
        return samples[self.samples(start, end)], masks


def frame_sources(path: Path, channels: Sequence[str], sampling: Sampling) -> list[FileSource]:
    """The strain in a file, from its table of contents. `sampling` saves decoding every file."""
    from gwpy.io.gwf import get_channel_names

    with _reading(path):
        names, file = (
            sorted(get_channel_names(str(path))),
            lalframe.FrameUFrFileOpen(str(path), "r"),
        )
        contents = lalframe.FrameUFrTOCRead(file)
        frames = [
            (start := sum(lalframe.FrameUFrTOCQueryGTimeModf(contents, number)),
             start + lalframe.FrameUFrTOCQueryDt(contents, number))
            for number in range(lalframe.FrameUFrTOCQueryNFrame(contents))
        ]  # fmt: skip
    sources: list[FileSource] = []
    for channel in _choose(path, names, channels):
        if channel not in sampling:
            first = _kept_channel(path, channel, frames[0])
            if first.dtype.name not in ("float32", "float64"):
                raise InputError(f"{channel} in {path} is not a series of float32 or float64.")
            sampling[channel] = (frames[0][1] - frames[0][0]) / len(first), first.dtype.name
        (step, dtype), detector = sampling[channel], detector_of(path, [channel])
        wanted = (re.sub("STRAIN$", ending, channel) for _, _, ending, _ in _MASKS)
        masks = tuple(own if own in names and own != channel else None for own in wanted)
        if any(masks) and frames[0][0] < _BEFORE_O1:
            raise InputError(f"{path} has the quality flags of initial LIGO, which are not read.")
        for start, end in frames:
            placed = place(path, detector, start, step, round((end - start) / step), dtype)
            sources.append(FrameSource(*placed, channel, (start, end), masks))
    return sources


def _choose(path: Path, names: list[str], channels: Sequence[str]) -> list[str]:
    """Those that the user asks for, and each other detector's one that is named as strain."""
    asked = [name for name in names if among(channels, [name])]
    decided = {name[:2].upper() for name in channels}
    likely = [name for name in names if STRAIN_CHANNEL.search(name)]
    others = [name for name in likely if name[:2].upper() not in decided]
    if (asked or others) and len({name[:2] for name in others}) == len(others):
        return asked + others
    fault = "several channels that may be strain" if others else "no channel that is clearly strain"
    fault = "none of the channels that were asked for" if likely and not others else fault
    raise InputError(f"{path} has {fault}. Choose with --channel from: {listed(likely or names)}.")


def _read_channel(path: Path, channel: str, bounds: tuple[float, float]) -> NDArray[Any]:
    from gwpy.timeseries import TimeSeries

    with _reading(path):
        series = TimeSeries.read(str(path), channel, start=bounds[0], end=bounds[1], format="gwf")
    values: NDArray[Any] = series.value
    return values


_kept_channel = briefly_kept(_read_channel)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    level = lal.GetDebugLevel()
    # LAL would print its own account of each error.
    lal.ClobberDebugLevel(0)
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged. Download or copy it again.") from error
    finally:
        lal.ClobberDebugLevel(level)
