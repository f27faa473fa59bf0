"""The coherent search, from whitened strain to candidates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from distributed import Client
from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, concatenate_rows, select_rows
from gwdask.config.run import Config
from gwdask.config.section import DETECTORS
from gwdask.errors import InputError
from gwdask.pipeline.burst_background import Lags, fold_rings, lag_seconds, run_background
from gwdask.pipeline.burst_injections import recover_injections
from gwdask.pipeline.burst_lags import run_lags
from gwdask.pipeline.burst_maps import NOISY, Maps, make_maps
from gwdask.pipeline.injection_plan import InjectionPlan
from gwdask.pipeline.stage import Stage, discard
from gwdask.pipeline.tables import BURST_EVENTS, BURST_PIXELS, BURST_WAVEFORMS
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.significance.slides import YEAR, shortfall

FOLDER = "burst"
_FEWEST_SECONDS = 4


class NoNetworkError(InputError):
    """The data have no time in which to search for bursts."""

    @property
    def note(self) -> str:
        """For a run that goes on with another search."""
        return f"The burst search is left out. {self}"


@dataclass(frozen=True)
class BurstResult:
    """What the search found."""

    candidates: Columns
    pixels: Columns
    waveforms: Columns
    maps: Maps
    lags: Lags
    removed_from_background: int
    recovered: Columns | None
    """The columns of `INJECTIONS`."""
    stages: list[Stage]
    notes: list[str]


def require_network(segments: dict[str, segmentlist]) -> None:
    """Raise `NoNetworkError` unless two detectors' `segments` share enough time for a lag."""
    if len(segments) < 2:
        raise NoNetworkError(
            f"It takes two detectors to search for bursts, and only {min(segments)} has data."
        )
    if abs(vote(segments.values(), 2)) < _FEWEST_SECONDS:
        raise NoNetworkError(
            f"It takes {_FEWEST_SECONDS} s of common time to search for bursts, which "
            f"{' and '.join(segments)} do not have."
        )


def search_bursts(
    client: Client,
    config: Config,
    whitened: WhitenedStrain,
    injections: InjectionPlan,
    folder: Path,
    simulated: bool,
) -> BurstResult:
    """Search two or more detectors, in the run `folder`."""
    work = folder / FOLDER
    maps = make_maps(client, whitened, config.burst, work / "maps")
    rings = fold_rings(maps)
    if not rings or not (seconds := lag_seconds(rings, config.background.years * YEAR)).any():
        raise NoNetworkError(f"The detectors share no time that is not {NOISY}, or gated.")
    zero = run_lags(
        client, maps, rings, range(1), 0.0, folder / BURST_EVENTS.path / "zero-lag", simulated
    )
    events = concatenate_rows([band.events() for band in zero.bands])
    events = select_rows(events, np.argsort(-events["rank"], kind="stable"))
    signals = events["gps"][events["veto"] == ""]
    lags = run_background(client, maps, rings, seconds, signals, folder, simulated)
    details = []
    for table in (BURST_PIXELS, BURST_WAVEFORMS):
        rows = zero.details(table)
        details.append(select_rows(rows, np.isin(rows["gps"], events["gps"])))
        table.write(folder / table.path, details[-1], simulated)
    counting, rates = lags.rates(client, work / "rates", events)
    events |= {"far": rates.far, "far_is_limit": rates.is_limit}
    stages, found = [maps.stage, zero.stage, *(tier.stage for tier in lags.tiers), counting], None
    if injections:
        removed = select_rows(events, slice(rates.removed))
        recovery = recover_injections(client, maps, injections, lags, removed, work / "injections")
        stages, found = stages + recovery.stages, recovery.table
    else:
        discard(work / "injections")
    notes = shortfall(
        "burst", lags.coincident_seconds, float(seconds.sum()), config.background.years
    )
    notes += [
        f"{lost:,.0f} s of {name} are {NOISY}."
        for name in maps.detectors
        if (lost := maps.dropped(name).get(NOISY))
    ]
    pixels, waveforms = details
    return BurstResult(
        _candidates(events, simulated),
        pixels,
        waveforms,
        maps,
        lags,
        rates.removed,
        found,
        stages,
        notes,
    )


def _candidates(events: Columns, simulated: bool) -> Columns:
    count = len(events["gps"])
    snrs = {f"snr_{name}": events[f"snr_{name}"] for name in DETECTORS}
    seen = np.isfinite(list(snrs.values())).T
    return {
        **{
            name: events[name]
            for name in ("gps", "chirp_mass", "rank", "far", "far_is_limit", "veto")
        },
        **{
            name: np.full(count, np.nan)
            for name in ("template", "mass1", "mass2", "spin1z", "spin2z")
        },
        **snrs,
        "search": np.full(count, "burst"),
        "detectors": np.array([",".join(np.compress(own, DETECTORS)) for own in seen], str),
        "single_detector": np.zeros(count, bool),
        "snr": events["eta0"],
        "simulated": np.full(count, simulated),
    }
