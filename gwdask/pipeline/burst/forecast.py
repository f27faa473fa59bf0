"""What the coherent search would take. Costs are of noise with glitches."""

import math
from collections.abc import Iterator

from igwn_segments.utils import vote

from gwdask.config.run import Config
from gwdask.pipeline.burst.background import fold_rings
from gwdask.pipeline.burst.lags import tile_shape
from gwdask.pipeline.injections.plan import expected_injections
from gwdask.pipeline.search import Forecast, Live, Work
from gwdask.significance.slides import YEAR, slide_seconds

# Core-seconds of an AMD EPYC (Zen 3): for the maps of a second of one detector, and an injection;
_MAPPING, _INJECTION = 1.2e-3, 0.08
# for a year of lags: standard, deep, and with more than two detectors.
_STANDARD_LAGS, _DEEP_LAGS, _NETWORK_LAGS = 110.0, 8.0, 2900.0
# Bytes: of a second of the maps, and of a year of standard lags.
_MAPS, _LAGS = 13_000, 3e6
_WORKER_BYTES = 2.5e9


def forecast_bursts(config: Config, live: Live, chunks: int) -> Forecast:
    """See `Search.forecast`."""
    if not (rings := fold_rings(list(live.values()), config.burst)):
        return Forecast([], _WORKER_BYTES)
    wanted = min(config.background.years, config.burst.most_years)
    lags = slide_seconds(rings, wanted * YEAR) / YEAR
    years, times = float(lags.sum()), 1 + (config.burst.configuration == "both")
    work = [
        Work(name, times * tasks, times * seconds, times * size)
        for name, tasks, seconds, size in _stages(config, live, chunks, len(lags), years)
    ]
    most = sum(own.zero_lag_seconds**2 for own in rings) / YEAR
    return Forecast(work, _WORKER_BYTES, years, most)


def _stages(config: Config, live: Live, chunks: int, lags: int, years: float) -> Iterator[Work]:
    seconds, standard = sum(map(abs, live.values())), min(years, config.burst.standard_years)
    yield Work("burst maps", math.ceil(chunks / 8), _MAPPING * seconds, _MAPS * seconds)
    costs = (_STANDARD_LAGS, _DEEP_LAGS) if len(live) == 2 else (_NETWORK_LAGS, _NETWORK_LAGS)
    shared = abs(vote(live.values(), 2))
    for name, own, cost in zip(
        ("lags", "deep lags"), (standard, years - standard), costs, strict=True
    ):
        if count := round(lags * own / years) if years else 0:
            most_seconds, most_lags = tile_shape(count, len(live))
            tasks = math.ceil(shared / most_seconds) * math.ceil(count / most_lags)
            yield Work(f"burst {name}", tasks, cost * own, _LAGS * own * cost / _STANDARD_LAGS)
    signals = expected_injections(config, live, "burst")
    yield Work("burst injections", math.ceil(signals / 50), _INJECTION * signals, 1e3 * signals)
