"""The triggers of injected strain, in a window round each injection."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, compress, groupby, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist

from gwdask.arrays import concatenate_rows, even_parts
from gwdask.config.qtransform import QTransformSettings
from gwdask.inspiral.templates import Templates, chirp_time
from gwdask.io.paths import Location
from gwdask.pipeline.data.qtransform import QTriggers, chunk_q_triggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.strain import inject
from gwdask.pipeline.injections.table import over_times
from gwdask.pipeline.inspiral.matched_filter import BankFilter, DetectorSpan, over_spans
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import Q_TRIGGERS
from gwdask.signals.mergers import Merger

WINDOW = 12
"""Triggers are found for at least so many seconds on each side of a merger."""
# For clustering beside a window, and for the whitening filter.
_MARGIN = 4
# Templates last a little longer than they do at leading order.
_BEYOND_LEADING_ORDER = 1.1
# As many as a task of the clean search takes, so that its waveforms cost as little.
_SECONDS_IN_TASK = 8192
# A task holds its signals, and makes them once for so many slices of the bank.
_SAMPLES_IN_TASK, _SLICES_IN_TASK = 2**26, 8
_CHUNKS_IN_TASK = 32
# A cluster at the edge of a chunk is followed into the next, which is no longer than this.
_NEXT_CHUNK = 300


class Placed(NamedTuple):
    """An injection, and the number of its pass."""

    number: int
    merger: Merger


def window(merger: Merger) -> tuple[int, int]:
    """The GPS seconds in which its inspiral triggers are found."""
    second = math.floor(merger.gps)
    return second - WINDOW, second + 1 + WINDOW


def lead_seconds(templates: Templates) -> int:
    """How far before a trigger its template can begin."""
    rows = np.concatenate(templates.slices)
    longest = float(chirp_time(templates.binaries[rows], templates.f_start[rows]).max())
    return math.ceil(_BEYOND_LEADING_ORDER * longest)


def reach(merger: Merger, lead: int) -> tuple[int, int]:
    """The GPS seconds that hold its signal, and all the strain that its window draws on."""
    start, end = window(merger)
    return min(start - lead - _MARGIN, merger.span[0]), end + _MARGIN


def filter_windows(
    client: Client, whitened: WhitenedStrain, bank: BankFilter, slices: int, placed: list[Placed]
) -> dict[int, Triggers]:
    """Filter the windows with all `slices` of the bank. `placed` is sorted by pass, then time."""
    tasks = product(_shares(whitened, placed), even_parts(list(range(slices)), _SLICES_IN_TASK))
    parts = {
        str(task): over_times(
            partial(_filter, whitened, bank, str(task), share, indices),
            whitened,
            [merger.gps for _, merger in share],
        )
        for task, (share, indices) in enumerate(tasks)
    }
    files: dict[int, list[TriggerFile]] = {}
    for stored in bank.stage.run(client, parts).values():
        for number, name, *extent in stored:
            files.setdefault(number, []).append(TriggerFile(bank.path(name), *extent))
    return {number: Triggers(bank.stage, own) for number, own in files.items()}


def _shares(whitened: WhitenedStrain, placed: list[Placed]) -> list[list[Placed]]:
    """Runs of injections that are equal work, and that each fit a task."""
    seconds = np.array([merger.seconds for _, merger in placed])
    sizes = np.maximum(
        (2 * WINDOW + 1) / _SECONDS_IN_TASK, seconds * whitened.sample_rate / _SAMPLES_IN_TASK
    )
    before = np.cumsum(np.append(0, sizes)) * len(whitened.detectors)
    # An even number, so that a short run leaves no worker of two idle.
    count = 2 * math.ceil(before[-1] / 2)
    share = (before[:-1] * count / before[-1]).astype(int)
    return [[placed[row] for row in np.flatnonzero(share == own)] for own in np.unique(share)]


def _filter(
    whitened: WhitenedStrain, bank: BankFilter, task: str, placed: list[Placed], indices: list[int]
) -> list[tuple[int, str, int, int, int]]:
    """Returns the pass, name, start, end and rows of each file."""
    passes = []
    for number, own in groupby(placed, attrgetter("number")):
        strain = inject(whitened, (merger for _, merger in own)).holding()
        each = (spans_between(strain, strain.detectors, *window(one)) for one in strain.mergers)
        passes.append((number, strain, list(chain.from_iterable(each))))
    stored = []
    for index in indices:
        templates = bank.prepare(index)
        for number, strain, spans in passes:
            name = f"pass-{number}/{task}-{index}"
            file = bank.file(name, spans, bank.store(name, templates.triggers(strain, spans)))
            stored.append((number, name, file.start, file.end, file.rows))
    return stored


def spans_between(
    whitened: WhitenedStrain, detectors: list[str], start: int, end: int
) -> list[DetectorSpan]:
    """These GPS seconds, cut where the whitening filter changes."""
    return [
        DetectorSpan(max(start, first), min(end, last), detector, first)
        for detector in detectors
        for first, last in whitened.chunks(detector, start, end)
    ]


def q_transform_windows(
    client: Client,
    whitened: WhitenedStrain,
    settings: QTransformSettings,
    passes: Sequence[Sequence[Merger]],
    lead: int,
    stage: Stage,
    simulated: bool,
) -> list[QTriggers]:
    """For each pass, the clusters of every chunk that a window or the `lead` before it touches."""
    tasks: dict[str, tuple[int, list[DetectorSpan], list[Merger]]] = {}
    for number, mergers in enumerate(passes):
        starts, ends = np.array([merger.span for merger in mergers]).T
        touched = {
            DetectorSpan(first, last, detector, first)
            for start, end in map(window, mergers)
            for detector in whitened.detectors
            for first, last in whitened.chunks(detector, start - lead, end)
        }
        for chunks in even_parts(sorted(touched), _CHUNKS_IN_TASK):
            start, end = chunks[0].start - _NEXT_CHUNK, chunks[-1].end + _NEXT_CHUNK
            near = list(compress(mergers, (starts < end) & (ends > start)))
            tasks[f"{number}-{len(tasks)}"] = number, chunks, near
    parts = {}
    for name, (number, chunks, near) in tasks.items():
        stem = stage.folder / f"pass-{number}" / name
        work = partial(_q_transform, whitened, near, chunks, settings, stem, simulated)
        parts[name] = over_spans(work, chunks)
    found = [QTriggers(stage, {name: [] for name in whitened.detectors}) for _ in passes]
    for name, stored in stage.run(client, parts).items():
        number = tasks[name][0]
        for detector, extent in stored.items():
            path = _q_path(stage.folder / f"pass-{number}" / name, detector)
            found[number].files[detector].append(TriggerFile(path, *extent))
    return found


def _q_path(stem: Location, detector: str) -> Location:
    return stem.with_name(f"{detector}-{stem.name}.parquet")


def _q_transform(
    whitened: WhitenedStrain,
    mergers: list[Merger],
    chunks: list[DetectorSpan],
    settings: QTransformSettings,
    stem: Location,
    simulated: bool,
) -> dict[str, tuple[int, int, int]]:
    """Returns the start, end and rows of each detector's file."""
    strain, stored = inject(whitened, mergers).holding(), {}
    for detector in sorted({chunk.detector for chunk in chunks}):
        runs = segmentlist(segment(c.start, c.end) for c in chunks if c.detector == detector)
        runs.coalesce()
        clusters = concatenate_rows(
            [chunk_q_triggers(strain, detector, start, end, settings) for start, end in runs]
        )
        Q_TRIGGERS.write(_q_path(stem, detector), clusters, simulated)
        stored[detector] = runs[0][0], runs[-1][1], len(clusters["gps"])
    return stored
