"""The filter stage: from whitened strain to stored triggers, in tasks of chunks x templates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import lalsimulation
import numpy as np
from distributed import Client

from gwdask.arrays import (
    Columns,
    Floats,
    Integers,
    concatenate_rows,
    digest,
    equal_parts,
    even_parts,
    inside,
    select_rows,
)
from gwdask.inspiral import sine_gaussians
from gwdask.inspiral.filter.dechirp import Spectra, pad_chunks
from gwdask.inspiral.filter.groups import Group, group_templates
from gwdask.inspiral.filter.search import filter_groups
from gwdask.inspiral.moments import bin_edges, binned_powers
from gwdask.inspiral.ranking import reweighted_snr
from gwdask.inspiral.templates import Templates
from gwdask.inspiral.variation import drift, psd_variation
from gwdask.io.files import load_array, save_array, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import TRIGGERS
from gwdask.signals.waveforms import Binaries

_VERSION = 5
CHUNKS_IN_TASK = 32
"""A worker's waveforms for a new slice take up to a fifth as long as filtering so many."""
# The samples that are filtered together, which bounds a task's memory.
_SAMPLES_AT_ONCE = 16 * 320 * 2048
_ROWS_AT_ONCE = 500_000
# The whitening filter is much shorter, so straight lines join its response at these frequencies.
_RESPONSE_SECONDS = 32
_PREPARED: dict[tuple[BankFilter, int], SliceFilter] = {}


class DetectorSpan(NamedTuple):
    """Whole GPS seconds to find triggers in, all within the chunk that begins at `chunk`."""

    start: int
    end: int
    detector: str
    chunk: int


@dataclass(frozen=True)
class BankFilter:
    """What tasks need to filter with a bank, and to store its triggers."""

    stage: Stage
    tables: Location
    """The folder that holds the bank."""
    approximant: str
    threshold: float
    f_high: float
    simulated: bool
    window: float = 1.0
    """A trigger is its template's loudest for so many seconds on each side."""
    ceiling: float = math.inf
    """Only those of a lower SNR are stored."""

    def templates(self, rows: Integers | slice = slice(None)) -> tuple[Binaries, Floats]:
        """Those of the bank, and where each starts in hertz."""
        *parameters, f_start = _load_bank(self.tables / "bank.npy", self.stage.key)[:, rows]
        return Binaries(*parameters), f_start

    def prepare(self, index: int) -> SliceFilter:
        """The waveforms of one slice of the bank. A worker keeps its last."""
        if not (templates := _PREPARED.get((self, index))):
            _PREPARED.clear()
            templates = self.prepare_rows(load_array(self.tables / f"{index}.npy"))
            _PREPARED[self, index] = templates
        return templates

    def prepare_rows(self, rows: Integers) -> SliceFilter:
        """Make the waveforms of any rows of the bank."""
        binaries, f_start = self.templates(rows)
        groups = group_templates(binaries, f_start, self.approximant, self.f_high)
        return SliceFilter(self, rows, binaries.mass1 + binaries.mass2, groups)

    @property
    def edges(self) -> Floats:
        """Of the bins of the slices' powers, in hertz."""
        return bin_edges(float(self.templates()[1].min()), self.f_high)

    def powers_path(self, index: int) -> Location:
        """Where `filter_strain` leaves a slice's `rows` of the bank, and their binned `powers`."""
        return self.tables / f"powers-{index}.npz"

    def store(self, name: str, pieces: Iterator[Columns]) -> int:
        """Store triggers under `name`. Returns how many there are."""
        count = 0
        with TRIGGERS.writer(self.path(name), self.simulated) as add:
            for triggers in _in_batches(pieces):
                add(triggers)
                count += len(triggers["gps"])
        return count

    def file(self, name: str, spans: list[DetectorSpan], rows: int) -> TriggerFile:
        """The file in which `store` put so many `rows`."""
        start, end = min(span.start for span in spans), max(span.end for span in spans)
        return TriggerFile(self.path(name), start, end, rows)

    def path(self, name: str) -> Location:
        """Where the triggers that go by `name` lie."""
        return self.stage.folder / f"{name}.parquet"


@lru_cache(maxsize=1)
def _load_bank(path: Location, key: str) -> Floats:
    return load_array(path)


def open_filter(
    name: str,
    whitened: WhitenedStrain,
    templates: Templates,
    approximant: str,
    threshold: float,
    folder: Location,
    simulated: bool,
    *inputs: Any,
) -> BankFilter:
    """Open the stage `name`, whose triggers also depend on `inputs`, and store the bank in it."""
    table = np.array([*vars(templates.binaries).values(), templates.f_start])
    live = {own: list(map(list, whitened.live_segments(own))) for own in whitened.detectors}
    key = content_key(
        _VERSION, TRIGGERS.version, whitened.stage.key, live, simulated, threshold,
        digest(table), approximant, lalsimulation.__version__,
        *inputs,
    )  # fmt: skip
    stage = Stage(name, folder, key)
    stage.open()
    # Parquet readers pass over names that begin with an underscore.
    tables = folder / "_templates"
    for part, values in [("bank", table), *enumerate(templates.slices)]:
        save_array(tables / f"{part}.npy", values)
    f_high = max(map(whitened.f_high, whitened.detectors))
    return BankFilter(stage, tables, approximant, threshold, f_high, simulated)


def filter_strain(
    client: Client,
    whitened: WhitenedStrain,
    templates: Templates,
    approximant: str,
    threshold: float,
    folder: Location,
    simulated: bool,
) -> tuple[BankFilter, Triggers]:
    """Store in `folder` every trigger of SNR `threshold` or more that falls in live time."""
    bank = open_filter("inspiral", whitened, templates, approximant, threshold, folder, simulated)
    chunks = sorted(
        DetectorSpan(start, end, name, start)
        for name in whitened.detectors
        for start, end in whitened.chunks(name)
    )
    parts = {}
    # An even number of tasks, so that a short run leaves no worker of two idle.
    runs = math.ceil(len(chunks) / CHUNKS_IN_TASK)
    runs += runs > 1 and runs * len(templates.slices) % 2
    # Slice by slice, so that a worker's next task mostly needs the waveforms that it has.
    for index, spans in product(range(len(templates.slices)), equal_parts(chunks, runs)):
        name, is_first = f"{spans[0].detector}-{spans[0].start}-{index}", spans[0] == chunks[0]
        work = partial(_filter_chunks, bank, whitened, name, spans, index, is_first)
        parts[name] = over_spans(work, spans)
    files = [
        TriggerFile(bank.path(name), int(parts[name].start), int(parts[name].end), rows)
        for name, rows in bank.stage.run(client, parts).items()
    ]
    return bank, Triggers(bank.stage, sorted(files, key=attrgetter("start")))


def over_spans[Result](work: Callable[[], Result], spans: list[DetectorSpan]) -> Covering[Result]:
    """A part that is about these."""
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    return Covering(work, {span.detector for span in spans}, start, end)


def _filter_chunks(
    bank: BankFilter, whitened: WhitenedStrain, name: str, chunks: list[DetectorSpan], index: int,
    is_first: bool,
) -> int:  # fmt: skip
    templates = bank.prepare(index)
    # The rankings need these, and would otherwise make every waveform again.
    if is_first:
        powers = binned_powers(templates.groups, bank.edges)
        save_table(bank.powers_path(index), {"rows": templates.rows, "powers": powers})
    return bank.store(name, templates.triggers(whitened, chunks))


@dataclass(frozen=True)
class SliceFilter:
    """The waveforms of some `rows` of the bank."""

    bank: BankFilter
    rows: Integers
    total_masses: Floats
    groups: list[Group]

    def triggers(self, whitened: WhitenedStrain, spans: list[DetectorSpan]) -> Iterator[Columns]:
        """Those of `spans`, in pieces."""
        stretch = pad_chunks(self.groups, max(span.end - span.start for span in spans)).duration
        at_once = max(_SAMPLES_AT_ONCE // (stretch * whitened.sample_rate), 1)
        for stack in even_parts(spans, at_once):
            for found in self._filter(whitened, stack):
                yield found | {"template": self.rows[found["template"]]}

    def _filter(self, whitened: WhitenedStrain, spans: list[DetectorSpan]) -> Iterator[Columns]:
        seconds = [span.end - span.start for span in spans]
        padding = pad_chunks(self.groups, max(seconds))
        origins = [(span.detector, span.start - padding.lead) for span in spans]
        series = np.array([whitened.read(name, at, at + padding.duration) for name, at in origins])
        responses = [whitened.response(s.detector, s.chunk, _RESPONSE_SECONDS) for s in spans]
        spectra, bank = Spectra(series, np.array(responses), padding, self.groups), self.bank
        powers, rate = spectra.piece_powers(), whitened.sample_rate
        live = {name: np.ravel(whitened.live_segments(name)) for name in whitened.detectors}
        pieces = filter_groups(self.groups, spectra, seconds, bank.threshold, bank.window)
        for stretch, found in _by_stretch(pieces):
            start, _, detector, _ = spans[stretch]
            found["gps"] = start + found.pop("sample") / rate
            wanted = inside(found["gps"], live[detector]) & (found["snr"] < bank.ceiling)
            found = select_rows(found, wanted)
            times = found["gps"] - (start - padding.lead)
            found["reweighted_snr"] = reweighted_snr(found["snr"], found["reduced_chisq"])
            yield found | {
                "detector": np.full(len(times), detector),
                "sg_chisq": self._sg_chisq(found, times, series[stretch], rate, responses[stretch]),
                "psd_variation": psd_variation(powers[stretch], times),
                "drift": drift(powers[stretch], times),
            }

    def _sg_chisq(
        self, found: Columns, times: Floats, series: Floats, rate: int, response: Floats
    ) -> Floats:
        tested = self.total_masses[found["template"]] > sine_gaussians.LEAST_TOTAL_MASS
        tested &= found["reweighted_snr"] >= sine_gaussians.LEAST_REWEIGHTED_SNR
        chisq = np.ones(len(times))
        if tested.any():
            chisq[tested] = sine_gaussians.sine_gaussian_chisq(
                series, rate, response, times[tested], found["peak_frequency"][tested]
            )
        return chisq


def _by_stretch(pieces: Iterator[tuple[int, Columns]]) -> Iterator[tuple[int, Columns]]:
    """Join the groups' few triggers, so that what follows is done once for many."""
    waiting: dict[int, list[Columns]] = {}
    count = 0
    for stretch, found in pieces:
        waiting.setdefault(stretch, []).append(found)
        if (count := count + len(found["snr"])) >= _ROWS_AT_ONCE:
            yield from ((own, concatenate_rows(tables)) for own, tables in waiting.items())
            waiting, count = {}, 0
    yield from ((own, concatenate_rows(tables)) for own, tables in waiting.items())


def _in_batches(pieces: Iterator[Columns]) -> Iterator[Columns]:
    """Join small tables, since a row group of Parquet has its own overhead."""
    waiting, count = [], 0
    for piece in pieces:
        waiting.append(piece)
        count += len(piece["gps"])
        if count >= _ROWS_AT_ONCE:
            yield concatenate_rows(waiting)
            waiting, count = [], 0
    if count:
        yield concatenate_rows(waiting)
