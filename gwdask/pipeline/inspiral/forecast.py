"""What the templated search would take. Costs are of noise with glitches."""

import math
from collections.abc import Iterator

from gwdask.config.run import Config
from gwdask.inspiral.templates import affordable_threshold, count_slices, gaussian_triggers
from gwdask.pipeline.injections.plan import expected_injections
from gwdask.pipeline.inspiral.bank import count_templates
from gwdask.pipeline.inspiral.matched_filter import CHUNKS_IN_TASK
from gwdask.pipeline.inspiral.triggers import TRIGGERS_IN_TASK
from gwdask.pipeline.inspiral.windows import WINDOW
from gwdask.pipeline.search import Forecast, Live, Work
from gwdask.significance.slides import YEAR, build_ring

# Core-seconds of an AMD EPYC (Zen 3): for a million samples, and for a second of one detector;
_Q_TRANSFORM, _PARTNERS, _RANKING = 0.09, 1e-3, 4e-4
# for a template that is placed, and a year of slides.
_PLACING, _SLIDING = 0.02, 0.03
# Templates in real time for a core, at an SNR of 5.25, and round injections; on a slower Xeon.
_FILTERING, _FILTERING_WINDOWS = 1e6, 6e5
# Bytes: of a trigger with its scored copies, and of what glitches add for a template and a second.
_TRIGGER, _GLITCHES = 150, 0.5
_WORKER_BYTES = 1.5e9


def forecast_inspiral(config: Config, live: Live, chunks: int) -> Forecast:
    """See `Search.forecast`."""
    settings, step = config.inspiral, config.background.step
    templates, unplaced = count_templates(settings.bank, settings.approximant, settings.f_low)
    years = most = 0.0
    if ring := build_ring(list(live.values()), step):
        most = ring.zero_lag_seconds**2 / step / YEAR
        years = float(ring.slides_for(config.background.years * YEAR).sum() / YEAR)
    placing = Work("bank", math.ceil(unplaced / 500), _PLACING * unplaced, 0)
    work = [placing, *_stages(config, live, chunks, templates, years)]
    return Forecast(work, _WORKER_BYTES, years, most, templates)


def _stages(
    config: Config, live: Live, chunks: int, templates: int, years: float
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
    windows = expected_injections(config, live, "inspiral") * (2 * WINDOW + 1) * len(live)
    tasks, pairs = 4 * math.ceil(windows / 8192) * math.ceil(slices / 8), windows * templates
    yield Work("injections", tasks, slowing * pairs / _FILTERING_WINDOWS, 10 * stored * pairs)
    if years and config.inspiral.partner_threshold:
        yield Work("partners", 2 * runs, _PARTNERS * seconds, 1000 * seconds)
    blocks = math.ceil(stored * seconds * templates / _TRIGGER / TRIGGERS_IN_TASK)
    yield Work("ranking and slides", 20 * blocks, _RANKING * seconds + _SLIDING * years, 0)
