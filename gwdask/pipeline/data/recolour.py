"""Real strain as the noise of a simulation: which spectrum it is recoloured from, and how read."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import islice, pairwise, starmap

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist

from gwdask.cluster.progress import say
from gwdask.conditioning.recolouring import (
    FADE_SECONDS,
    REACH,
    SHORTEST_SECONDS,
    Recolourer,
    Recolouring,
    design_recolouring,
    measure_spectrum,
)
from gwdask.conditioning.spectrum import NoiseSpectrum
from gwdask.errors import InputError
from gwdask.pipeline.storage.stage import Part, Stage
from gwdask.simulation.noise import NoiseModel, gaussian_noise, noise_floor
from gwdask.simulation.randomness import keyed_generator
from gwdask.strain.discovery import take_inventory
from gwdask.strain.layout import Span, merged_spans
from gwdask.strain.masks import QUALITY, STATE, Block, Masks, Quality, State
from gwdask.strain.sources import Source, SourceIndex, merge_sources
from gwdask.strain.writing import BlockReader

# After a longer gap the detector may be another instrument, and gets another filter.
_LONGEST_GAP = 86_400
_WINDOW_SECONDS, _MOST_WINDOWS = 128, 32
# Filtering on a fixed grid of GPS time gives the same bits however the store is chunked.
_BLOCK_SECONDS = 224
# Where a block's strain is cut off it is faded too, which must stay out of the filter's reach.
_MARGIN = REACH + FADE_SECONDS
_SCIENCE = int(Quality.DATA | Quality.CBC_CAT1 | Quality.BURST_CAT1)

_Filters = list[tuple[segment, Recolouring]]


class RealNoise:
    """The strain at `path`, to be recoloured to each detector's model."""

    def __init__(self, path: str, models: Mapping[str, NoiseModel]) -> None:
        self.inventory = take_inventory([path])
        self._path, self._models = path, models
        self._indexes = self.inventory.by_detector()
        if missing := [name for name in models if name not in self._indexes]:
            raise InputError(
                f"{path} has no {missing[0]} strain to recolour, only {', '.join(self._indexes)}. "
                "Give those their curves in simulation.detectors."
            )
        self.spans: dict[str, list[Span]] = {
            name: merged_spans(source.span for source in self._indexes[name].sources)
            for name in models
        }
        """The seconds that each detector's files cover."""
        self._filters: dict[str, _Filters] = {}

    @cached_property
    def all_spans(self) -> list[Span]:
        """The seconds that the files of any detector cover."""
        return merged_spans(span for spans in self.spans.values() for span in spans)

    def require_time(self, gps: float) -> None:
        """Raise `InputError` unless every detector has data for a signal at this time."""
        for name, spans in self.spans.items():
            if not any(start <= gps <= end - 1 for start, end in spans):
                raise InputError(
                    f"The signal at time {gps - self.all_spans[0][0]:.12g} is outside the {name} "
                    f"strain in {self._path} (times are seconds after its start). Change "
                    "simulation.signals, or set it to []."
                )

    def reader(
        self, client: Client, stage: Stage, seed: int, detector: str, span: Span
    ) -> BlockReader:
        """What makes these seconds on a worker. A detector's first call runs `stage`."""
        if detector not in self._filters:
            self._filters[detector] = self._design(client, stage, detector)
        index, blocks = self._indexes[detector], _blocks(span)
        sources = index.near(blocks.start - _MARGIN, blocks[-1] + _BLOCK_SECONDS + _MARGIN)
        filters = [one for one in self._filters[detector] if one[0].intersects(segment(span))]
        model = self._models[detector]
        return partial(_recolour, sources, index.sample_rate, filters, model, seed, detector, span)

    def _design(self, client: Client, stage: Stage, detector: str) -> _Filters:
        index, model = self._indexes[detector], self._models[detector]
        spans = segmentlist(starmap(segment, self.spans[detector]))
        epochs = segmentlist(spans).protract(_LONGEST_GAP // 2).contract(_LONGEST_GAP // 2)
        parts: dict[str, Part] = {
            f"{detector}-{epoch[0]}": partial(_design, index.near(*epoch), model)
            for epoch in epochs
        }
        designs = zip(epochs, stage.run(client, parts).values(), strict=True)
        found = [(epoch, Recolouring(*fields)) for epoch, fields in designs if fields]
        if not found:
            raise InputError(
                f"{self._path} has no {SHORTEST_SECONDS} s of unbroken {detector} science data, "
                "which recolouring needs to measure the spectrum."
            )
        _, bottoms, tops, _ = zip(*(one.band for _, one in found), strict=True)
        say(f"Recolouring {detector}'s strain from {max(bottoms):.0f} to {min(tops):.0f} Hz.")
        # Scraps too short for a spectrum of their own borrow the nearest.
        return [
            (epoch, min(found, key=lambda other: abs(other[0][0] - epoch[0]))[1])
            for epoch in epochs
        ]


def _design(sources: list[Source], model: NoiseModel) -> Recolouring | None:
    """The recolouring for these sources, from windows all over their time."""
    index = SourceIndex(sources)
    spectra = list(islice(_spectra(index, model.sample_rate), _MOST_WINDOWS))
    if not spectra:
        return None
    return design_recolouring(spectra, noise_floor(model), index.sample_rate, model.sample_rate)


def _spectra(index: SourceIndex, output_rate: int) -> Iterator[NoiseSpectrum]:
    windows = [
        window
        for start, end in merged_spans(source.span for source in index.sources)
        for count in [max(1, (end - start) // _WINDOW_SECONDS)]
        for window in pairwise(start + (end - start) * part // count for part in range(count + 1))
    ]
    for row in keyed_generator(0, "recolouring", windows[0][0]).permutation(len(windows)).tolist():
        block = merge_sources(index.near(*windows[row]), index.sample_rate, *windows[row])
        science = [
            block.strain[first:last]
            for first, last in _stretches(block.masks)
            if last - first >= SHORTEST_SECONDS
            and block.masks[QUALITY, first] & _SCIENCE == _SCIENCE
        ]
        if science:
            yield measure_spectrum(max(science, key=len).ravel(), index.sample_rate, output_rate)


def _stretches(masks: Masks) -> list[tuple[int, int]]:
    """Runs of valid seconds, cut where science ends so that a lost lock does not ring into it."""
    kinds = np.where(masks[STATE] == State.VALID, masks[QUALITY].astype(int) & _SCIENCE, -1)
    edges = np.flatnonzero(np.diff(kinds, prepend=-2, append=-2)).tolist()
    return [(first, last) for first, last in pairwise(edges) if kinds[first] >= 0]


def _blocks(span: Span) -> range:
    return range(span[0] - span[0] % _BLOCK_SECONDS, span[1], _BLOCK_SECONDS)


def _recolour(
    sources: list[Source],
    input_rate: int,
    filters: _Filters,
    model: NoiseModel,
    seed: int,
    detector: str,
    span: Span,
) -> Block:
    blocks = _blocks(span)
    origin, end = blocks.start - _MARGIN, blocks[-1] + _BLOCK_SECONDS + _MARGIN
    filler = gaussian_noise(model, seed, detector, origin, end)
    recolourers = [(epoch, Recolourer(recolouring)) for epoch, recolouring in filters]
    strain, masks = np.full(filler.shape, np.nan), np.zeros((3, len(filler)), np.uint8)
    for block in blocks:
        window = block - _MARGIN, block + _BLOCK_SECONDS + _MARGIN
        real = merge_sources(sources, input_rate, *window)
        rows = slice(window[0] - origin, window[1] - origin)
        masks[:, rows] = real.masks
        for first, last in _stretches(real.masks):
            owned = max(first, _MARGIN), min(last, _MARGIN + _BLOCK_SECONDS)
            for epoch, recolour in recolourers:
                if owned[0] < owned[1] and window[0] + first in epoch:
                    begin = owned[0] - _MARGIN
                    near = slice(begin, owned[1] + _MARGIN)
                    stretch = max(first, begin) - begin, min(last, near.stop) - begin
                    made = recolour(real.strain[near], filler[rows][near], stretch)
                    strain[rows][slice(*owned)] = made[FADE_SECONDS:-FADE_SECONDS]
    strain[masks[STATE] == State.FLAT] = 0
    wanted = slice(span[0] - origin, span[1] - origin)
    return Block(strain[wanted], masks[:, wanted])
