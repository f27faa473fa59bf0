"""Whitened strain with injections, which are added as it is read."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace

import numpy as np
import scipy.fft

from gwdask.arrays import Complexes, Floats
from gwdask.errors import InputError
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.stage import content_key
from gwdask.signals.mergers import Merger, polarizations, projected, recorded_spectrum
from gwdask.signals.projection import detector_response

VERSION = 2
"""Of the injected signals."""
# An SNR needs no phase, so frequencies as far apart as in a transform this long will do.
_SNR_SECONDS = 4


@dataclass(frozen=True)
class InjectedStrain(WhitenedStrain):
    """The clean strain's files, spectra, gates and live time, with `mergers` on top.

    Each chunk's share of a signal is whitened by that chunk's filter. Nothing is added in a gate,
    or where there are no data.
    """

    mergers: tuple[Merger, ...]
    _held: dict[Merger, dict[str, Floats]] | None = field(default=None, compare=False, repr=False)

    def holding(self) -> InjectedStrain:
        """A view that keeps each signal it has made, for a task that reads one several times."""
        return replace(self, _held={})

    def read(self, detector: str, start: int, end: int) -> Floats:
        """As `WhitenedStrain.read`, with the signals."""
        return super().read(detector, start, end) + self.signals(detector, start, end).ravel()

    def signals(self, detector: str, start: int, end: int) -> Floats:
        """The signals alone, shaped (seconds, sample rate)."""
        seconds = np.zeros((end - start, self.sample_rate), np.float32)
        for merger in self.mergers:
            own_start, own_end = merger.span
            first, last = max(start, own_start), min(end, own_end)
            if first < last:
                signal = self._signal(merger, detector)[first - own_start : last - own_start]
                seconds[first - start : last - start] += signal
        return seconds

    def _signal(self, merger: Merger, detector: str) -> Floats:
        if self._held is None:
            return self._whiten(merger, [detector])[detector]
        if merger not in self._held:
            self._held[merger] = self._whiten(merger, self.detectors)
        return self._held[merger][detector]

    def _whiten(self, merger: Merger, detectors: Sequence[str]) -> dict[str, Floats]:
        """By detector, the whitened signal from the start of its span: (seconds, sample rate)."""
        rate, (start, end), signals = self.sample_rate, merger.span, {}
        both = _sound_polarizations(merger, merger.seconds, rate)
        for detector in detectors:
            spectrum = recorded_spectrum(merger, both, detector, rate) * math.sqrt(2 / rate)
            signal = np.zeros((end - start) * rate, np.float32)
            for first, last in self.chunks(detector, start, end):
                response = self.response(detector, first, merger.seconds)[: len(spectrum)]
                whitened = (spectrum * response).astype(np.complex64)
                own = slice(max(first - start, 0) * rate, (min(last, end) - start) * rate)
                signal[own] = scipy.fft.irfft(whitened, merger.seconds * rate)[own]
            for gate in self._records[detector].gates:
                if gate.start < end and gate.end > start:
                    first, last = (round((edge - start) * rate) for edge in (gate.start, gate.end))
                    signal[max(first, 0) : last] = 0
            signals[detector] = signal.reshape(-1, rate)
        return signals


def inject(whitened: WhitenedStrain, mergers: Iterable[Merger]) -> InjectedStrain:
    """A view of `whitened` with `mergers` in it. Its stage's key depends on them."""
    own = tuple(mergers)
    key = content_key(VERSION, whitened.stage.key, list(map(astuple, own)))
    stage = replace(whitened.stage, key=key)
    return InjectedStrain(stage, whitened.sample_rate, whitened.categories, own, cuts=whitened.cuts)


def arrival_time(merger: Merger, detector: str) -> float:
    """The GPS time at which it merges in a detector."""
    sky = merger.ra, merger.dec, merger.polarization
    return merger.gps + detector_response(detector, merger.gps, *sky).delay


def optimal_snrs(whitened: WhitenedStrain, merger: Merger) -> dict[str, float]:
    """The SNR of the whole signal in the noise at its merger, in each detector with data then."""
    chunks = {}
    for detector in whitened.detectors:
        second = math.floor(arrival_time(merger, detector))
        for start, _ in whitened.chunks(detector, second, second + 1):
            chunks[detector] = start
    if not chunks:
        return {}
    seconds = _SNR_SECONDS if merger.is_made_in_frequency else merger.seconds
    both, snrs = _sound_polarizations(merger, seconds, whitened.sample_rate), {}
    for detector, chunk in chunks.items():
        spectrum, _ = projected(merger, both, detector)
        response = whitened.response(detector, chunk, seconds)[: len(spectrum)]
        snrs[detector] = 2 * float(np.linalg.norm(spectrum * response)) / math.sqrt(seconds)
    return snrs


def _sound_polarizations(merger: Merger, seconds: int, rate: int) -> Complexes:
    try:
        both = polarizations(merger, seconds, rate)
        if not np.isfinite(both).all():
            raise RuntimeError("the waveform is not finite")
    except RuntimeError as error:
        raise InputError(
            f"{merger.approximant} cannot make the injection at GPS {merger.gps:.3f}, of "
            f"{merger.mass1:.4g} + {merger.mass2:.4g} solar masses: {error}."
        ) from None
    return both
