"""What a run would take and give, worked out without reading any strain."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.config.run import Config
from gwdask.inspiral.templates import affordable_threshold, count_slices, gaussian_triggers
from gwdask.paths import Location
from gwdask.pipeline.bank import count_templates
from gwdask.pipeline.burst_background import fold_rings
from gwdask.pipeline.burst_lags import tile_shape
from gwdask.pipeline.injection_files import read_injections
from gwdask.pipeline.injection_plan import default_count, sets_of
from gwdask.pipeline.injection_windows import WINDOW
from gwdask.pipeline.inspiral_plan import require_overlap
from gwdask.pipeline.matched_filter import CHUNKS_IN_TASK
from gwdask.pipeline.store_stage import SAMPLES_IN_A_PART
from gwdask.pipeline.survey import Data, survey_data
from gwdask.pipeline.triggers import TRIGGERS_IN_TASK
from gwdask.significance.slides import YEAR, build_ring, slide_seconds
from gwdask.strain.open_data import Order

# Measured on an AMD EPYC (Zen 3), in noise with glitches. Core-seconds for a million samples:
_SIMULATING, _INGESTING, _CONDITIONING, _Q_TRANSFORM = 0.13, 0.05, 0.12, 0.09
# For a second of one detector:
_PARTNERS, _RANKING, _BURST_MAPS = 1e-3, 4e-4, 1.2e-3
# For a template that is placed, a year of slides, and an injection into the burst search:
_PLACING, _SLIDING, _BURST_INJECTION = 0.02, 0.03, 0.08
# For a year of lags: standard, deep, and with more than two detectors.
_STANDARD_LAGS, _DEEP_LAGS, _NETWORK_LAGS = 110.0, 8.0, 2900.0
# Templates in real time for a core, at an SNR of 5.25, and round injections; on a slower Xeon.
_FILTERING, _FILTERING_WINDOWS = 1e6, 6e5
_LOUD_ENOUGH = 0.5
# Bytes: of a trigger with its scored copies; of what glitches add for a template and a second;
# of a second of the burst search's maps; and of a year of its standard lags.
_TRIGGER, _GLITCHES, _MAPS, _LAGS = 150, 0.5, 13_000, 3e6
_WORKER_BYTES, _BURST_WORKER_BYTES = 1.5e9, 2.5e9


class Work(NamedTuple):
    """One stage's share."""

    stage: str
    tasks: int
    core_seconds: float
    disk_bytes: float


@dataclass(frozen=True)
class Estimate:
    """Times and sizes are rough, as they depend on the processor and on the glitches."""

    live_seconds: dict[str, float]
    """By detector. Gates will take some; so may flags, where the strain is in files."""
    templates: int
    """0 without the templated search."""
    background_years: dict[str, float]
    """By search: what is asked for, or as much of it as the data can give."""
    most_background_years: dict[str, float]
    """By search: about all that the data can give."""
    work: list[Work]
    worker_bytes: float
    """The memory that each should have."""
    workers: int | None

    @property
    def core_hours(self) -> float:
        """Of all stages."""
        return sum(own.core_seconds for own in self.work) / 3600

    @property
    def disk_bytes(self) -> float:
        """Of the run folder."""
        return sum(own.disk_bytes for own in self.work)

    @property
    def clock_seconds(self) -> float | None:
        """With all the `workers` from the start. No stage can use more than it has tasks."""
        most = self.workers
        return most and sum(own.core_seconds / min(most, own.tasks) for own in self.work)


def estimate_run(
    config: Config, strain: Sequence[Location] | Order, workers: int | None
) -> Estimate:
    """For inputs that have been checked."""
    live = (data := survey_data(config, strain)).live
    seconds, rate = sum(map(abs, live.values())), config.conditioning.sample_rate
    spans = (span for own in live.values() for span in own)
    chunks = sum(math.ceil(abs(span) / config.conditioning.chunk_duration) for span in spans)
    work = [
        _copying(data, not strain),
        Work("conditioning", chunks, _CONDITIONING * seconds * rate / 1e6, 4.1 * seconds * rate),
    ]
    years, most, templates = {}, {}, 0
    if "inspiral" in config.searches:
        require_overlap(live)
        settings, step = config.inspiral, config.background.step
        templates, unplaced = count_templates(settings.bank, settings.approximant, settings.f_low)
        if unplaced:
            work.insert(0, Work("bank", math.ceil(unplaced / 500), _PLACING * unplaced, 0))
        if ring := build_ring(list(live.values()), step):
            most["inspiral"] = ring.zero_lag_seconds**2 / step / YEAR
            years["inspiral"] = float(ring.slides_for(config.background.years * YEAR).sum() / YEAR)
        work += _inspiral(config, live, chunks, templates, years.get("inspiral", 0))
    if "burst" in config.searches and (rings := fold_rings(list(live.values()), config.burst)):
        wanted = min(config.background.years, config.burst.most_years)
        lags = slide_seconds(rings, wanted * YEAR) / YEAR
        most["burst"], years["burst"] = (
            sum(own.zero_lag_seconds**2 for own in rings) / YEAR,
            float(lags.sum()),
        )
        one = list(_burst(config, live, chunks, len(lags), years["burst"]))
        twice = 1 + (config.burst.configuration == "both")
        work += [Work(name, *(twice * own for own in rest)) for name, *rest in one]  # type: ignore[arg-type]
    return Estimate(
        {name: abs(own) for name, own in live.items()}, templates, years,
        {name: max(most[name], years[name]) for name in most}, [own for own in work if own.tasks],
        _BURST_WORKER_BYTES if "burst" in years else _WORKER_BYTES, workers,
    )  # fmt: skip


def _copying(data: Data, simulated: bool) -> Work:
    samples = {name: abs(own) * data.sample_rates[name] for name, own in data.copied.items()}
    return Work(
        "simulate" if simulated else "ingest",
        sum(math.ceil(own / SAMPLES_IN_A_PART) for own in samples.values()),
        (_SIMULATING if simulated else _INGESTING) * sum(samples.values()) / 1e6,
        0.9 * sum(own * data.sample_bytes[name] for name, own in samples.items()),
    )


def _injections(config: Config, live: dict[str, segmentlist], search: str) -> float:
    """About how many are loud enough to be analysed."""
    usual = default_count(abs(vote(live.values(), 1)))
    return _LOUD_ENOUGH * sum(
        len(read_injections(own)["gps"]) if isinstance(own, Path) else own.count or usual
        for own in sets_of(config, search)
    )


def _inspiral(
    config: Config, live: dict[str, segmentlist], chunks: int, templates: int, years: float
) -> Iterator[Work]:
    seconds, runs = sum(map(abs, live.values())), math.ceil(chunks / CHUNKS_IN_TASK)
    threshold = config.inspiral.snr_threshold
    threshold = threshold or affordable_threshold(templates, max(map(abs, live.values())))
    slices = count_slices(templates, max(abs(span) for own in live.values() for span in own))
    slowing = 4 ** (5.25 - min(threshold, 5.5))
    stored = _TRIGGER * float(gaussian_triggers(threshold)) + _GLITCHES
    millions = seconds * config.conditioning.sample_rate / 1e6
    yield Work("qtransform", runs, _Q_TRANSFORM * millions, 10 * seconds)
    pairs = float(seconds * templates)
    yield Work("inspiral", runs * slices, slowing * pairs / _FILTERING, stored * pairs)
    windows = _injections(config, live, "inspiral") * (2 * WINDOW + 1) * len(live)
    tasks, pairs = 4 * math.ceil(windows / 8192) * math.ceil(slices / 8), windows * templates
    yield Work("injections", tasks, slowing * pairs / _FILTERING_WINDOWS, 10 * stored * pairs)
    if years and config.inspiral.partner_threshold:
        yield Work("partners", 2 * runs, _PARTNERS * seconds, 1000 * seconds)
    blocks = math.ceil(stored * seconds * templates / _TRIGGER / TRIGGERS_IN_TASK)
    yield Work("ranking and slides", 20 * blocks, _RANKING * seconds + _SLIDING * years, 0)


def _burst(
    config: Config, live: dict[str, segmentlist], chunks: int, lags: int, years: float
) -> Iterator[Work]:
    seconds, standard = sum(map(abs, live.values())), min(years, config.burst.standard_years)
    yield Work("burst maps", math.ceil(chunks / 8), _BURST_MAPS * seconds, _MAPS * seconds)
    costs = (_STANDARD_LAGS, _DEEP_LAGS) if len(live) == 2 else (_NETWORK_LAGS, _NETWORK_LAGS)
    shared = abs(vote(live.values(), 2))
    for name, own, cost in zip(
        ("lags", "deep lags"), (standard, years - standard), costs, strict=True
    ):
        if count := round(lags * own / years) if years else 0:
            most_seconds, most_lags = tile_shape(count, len(live))
            tasks = math.ceil(shared / most_seconds) * math.ceil(count / most_lags)
            yield Work(f"burst {name}", tasks, cost * own, _LAGS * own * cost / _STANDARD_LAGS)
    signals = _injections(config, live, "burst")
    yield Work(
        "burst injections", math.ceil(signals / 50), _BURST_INJECTION * signals, 1e3 * signals
    )
