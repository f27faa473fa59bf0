"""Whitened strain in storage: what every search reads."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import starmap
from operator import itemgetter

import numpy as np
from igwn_segments import segment, segmentlist
from pydantic import BaseModel

from gwdask.arrays import Columns, Floats
from gwdask.conditioning.gating import Gate
from gwdask.conditioning.whitening import frequency_response
from gwdask.errors import InputError
from gwdask.io.files import load_array, read_into, read_json, replacing, save_array, write_json
from gwdask.io.paths import Location
from gwdask.pipeline.storage.stage import Stage

FORMAT_VERSION = 1
# Its rounding adds noise of 0.02 % of the amplitude, which takes 2e-8 of an SNR.
_SAMPLE, _SUFFIX = np.dtype("<f2"), "f16"
_LARGEST = float(np.finfo(_SAMPLE).max)


class DetectorRecord(BaseModel):
    """What became of one detector's time. Times are GPS seconds."""

    chunks: list[tuple[int, int]]
    f_high: float
    gates: list[Gate]
    live: list[tuple[float, float]]
    lost: dict[str, list[tuple[float, float]]]
    """By reason."""


@dataclass(frozen=True)
class WhitenedStrain:
    """A handle on the output of conditioning, small enough to send with every task."""

    stage: Stage
    sample_rate: int
    """Hertz."""
    categories: str
    """Those of data quality that apply: CBC or BURST."""
    cuts: str = field(default="", kw_only=True)
    """A digest of the time that is left out, which the same files serve whatever it is."""

    @property
    def detectors(self) -> list[str]:
        """The detectors that have whitened strain, sorted."""
        return sorted(name for name, record in self._records.items() if record.chunks)

    def f_high(self, detector: str) -> float:
        """The top of the usable band in hertz: the median of the chunks', should they differ."""
        return self._records[detector].f_high

    def chunks(
        self, detector: str, start: float = -math.inf, end: float = math.inf
    ) -> list[tuple[int, int]]:
        """The GPS ranges that were each whitened by one filter, in order.

        With `start` and `end`, only those that overlap that range.
        """
        chunks = self._records[detector].chunks
        first = bisect_right(chunks, start, key=itemgetter(1))
        return chunks[first : bisect_left(chunks, end, key=itemgetter(0))]

    def spans(self, detector: str) -> segmentlist:
        """The GPS ranges that the `chunks` cover."""
        return segmentlist(starmap(segment, self.chunks(detector))).coalesce()

    def read(self, detector: str, start: int, end: int) -> Floats:
        """Whitened strain between whole GPS seconds, as float32, with zeros where there is none.

        Its one-sided spectral density is 2 / `sample_rate` inside the band.
        """
        rate = self.sample_rate
        series = np.empty((end - start) * rate, _SAMPLE)
        filled = 0
        for chunk_start, chunk_end in self.chunks(detector, start, end):
            begin, finish = max(start, chunk_start), min(end, chunk_end)
            series[filled : (begin - start) * rate] = 0
            filled = (finish - start) * rate
            piece = series[(begin - start) * rate : filled]
            path = self._path(detector, chunk_start, _SUFFIX)
            offset = (begin - chunk_start) * rate * _SAMPLE.itemsize
            if read_into(path, offset, piece.data) != piece.nbytes:
                raise EOFError(f"{path} is cut short")
        series[filled:] = 0
        return series.astype(np.float32)

    def response(self, detector: str, chunk_start: int, duration: int) -> Floats:
        """The inverse ASD that whitened a chunk, in root hertz per strain. Not to be written to.

        It is real, and given at the frequencies of a real transform of `duration` seconds:
        `irfft(rfft(strain) * response) * sqrt(2 / sample_rate)` is the whitened strain.
        """
        return _response(self._path(detector, chunk_start, "npy"), duration * self.sample_rate)

    def gates(self) -> Columns:
        """Every gate: `detector`, the `gps` of its peak, its `start` and `end`, and its `snr`."""
        rows = [(name, gate) for name in self.detectors for gate in self._records[name].gates]
        fields = {"gps": "peak", "start": "start", "end": "end", "snr": "snr"}
        return {"detector": np.array([name for name, _ in rows], "U2")} | {
            column: np.array([getattr(gate, field) for _, gate in rows], float)
            for column, field in fields.items()
        }

    def live_segments(self, detector: str) -> segmentlist:
        """Where triggers count: the whitened time less vetoes, hardware injections and gates."""
        return segmentlist(starmap(segment, self._records[detector].live))

    def dropped(self, detector: str) -> dict[str, float]:
        """The seconds that are not live, by reason. Also for a detector that was left out."""
        lost = self._records[detector].lost
        return {
            reason: float(sum(end - start for start, end in own)) for reason, own in lost.items()
        }

    def lost(self) -> Columns:
        """That time itself: the `detector`, the `start`, the `end` and the `reason`."""
        rows = [
            (name, *span, reason)
            for name, record in self._records.items()
            for reason, spans in record.lost.items()
            for span in spans
        ]
        names = "detector", "start", "end", "reason"
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    def write_chunk(self, detector: str, start: int, whitened: Floats, taps: Floats) -> None:
        """Store the chunk that begins at GPS `start`, and the filter that whitened it."""
        with replacing(self._path(detector, start, _SUFFIX)) as draft:
            whitened.clip(-_LARGEST, _LARGEST).astype(_SAMPLE).tofile(draft)
        save_array(self._path(detector, start, "npy"), taps)

    def write_records(self, records: dict[str, DetectorRecord]) -> None:
        """Store the account of each detector, which completes the output."""
        detectors = {name: record.model_dump() for name, record in records.items()}
        content = {"version": FORMAT_VERSION, "sample_rate": self.sample_rate}
        write_json(self._index, content | {"detectors": detectors})

    @property
    def _index(self) -> Location:
        return self.stage.folder / f"{self.categories}.json"

    @property
    def _records(self) -> dict[str, DetectorRecord]:
        return _read_records(self._index, self.cuts)

    def _path(self, detector: str, chunk_start: int, suffix: str) -> Location:
        return self.stage.folder / detector / f"{chunk_start}.{suffix}"


# A folder is named for all that its other files depend on, so what was read from a path stays true.
@lru_cache(maxsize=4)
def _read_records(index: Location, cuts: str) -> dict[str, DetectorRecord]:
    content = read_json(index)
    if content["version"] > FORMAT_VERSION:
        raise InputError(f"{index} was written by a newer gwdask (format {content['version']}).")
    return {name: DetectorRecord(**record) for name, record in content["detectors"].items()}


@lru_cache(maxsize=8)
def _response(taps: Location, length: int) -> Floats:
    response = frequency_response(load_array(taps), length)
    response.flags.writeable = False
    return response
