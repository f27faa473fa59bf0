"""What a run would take and give, worked out without reading any strain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from gwdask.config.run import Config
from gwdask.io.paths import Location
from gwdask.pipeline.data.store_stage import SAMPLES_IN_A_PART
from gwdask.pipeline.data.survey import Data, survey_data
from gwdask.pipeline.notes import Notes
from gwdask.pipeline.search import Work
from gwdask.pipeline.searches import able_searches
from gwdask.strain.open_data import Order

# Core-seconds of an AMD EPYC (Zen 3) for a million samples, in noise with glitches.
_SIMULATING, _INGESTING, _CONDITIONING = 0.13, 0.05, 0.12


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
    survey = cache(partial(survey_data, config, strain))
    searches = able_searches(config, lambda categories: survey(categories).live, Notes())
    live = (data := survey(searches[0].categories)).live
    seconds, rate = sum(map(abs, live.values())), config.conditioning.sample_rate
    spans = (span for own in live.values() for span in own)
    chunks = sum(math.ceil(abs(span) / config.conditioning.chunk_duration) for span in spans)
    work = [
        _copying(data, not strain),
        Work("conditioning", chunks, _CONDITIONING * seconds * rate / 1e6, 2.1 * seconds * rate),
    ]
    forecasts = {own.name: own.forecast(survey(own.categories).live, chunks) for own in searches}
    sliding = {name: own for name, own in forecasts.items() if own.most_background_years}
    return Estimate(
        {name: abs(own) for name, own in live.items()},
        sum(own.templates for own in forecasts.values()),
        {name: own.background_years for name, own in sliding.items()},
        {
            name: max(own.most_background_years, own.background_years)
            for name, own in sliding.items()
        },
        [own for own in chain(work, *(each.work for each in forecasts.values())) if own.tasks],
        max(own.worker_bytes for own in forecasts.values()),
        workers,
    )


def _copying(data: Data, simulated: bool) -> Work:
    samples = {name: abs(own) * data.sample_rates[name] for name, own in data.copied.items()}
    return Work(
        "simulate" if simulated else "ingest",
        sum(math.ceil(own / SAMPLES_IN_A_PART) for own in samples.values()),
        (_SIMULATING if simulated else _INGESTING) * sum(samples.values()) / 1e6,
        0.9 * sum(own * data.sample_bytes[name] for name, own in samples.items()),
    )
