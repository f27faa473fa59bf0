"""The coherent search, from whitened strain to candidates."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client
from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.burst.search import STANDARD
from gwdask.cluster.watch import gathering_background, show_rates, want_background
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.paths import Location
from gwdask.pipeline import burst_results as results
from gwdask.pipeline import tables
from gwdask.pipeline.burst_background import Lags, Rated, fold_rings
from gwdask.pipeline.burst_boosting import Learning, burst_conditions, learn
from gwdask.pipeline.burst_depth import deepen
from gwdask.pipeline.burst_injections import Injected, search_injections
from gwdask.pipeline.burst_lags import Tier, discard_up_to, run_lags, unsearched
from gwdask.pipeline.burst_maps import NOISY, Maps, make_maps
from gwdask.pipeline.burst_rankings import Ranking
from gwdask.pipeline.burst_scoring import score_candidates, score_injections
from gwdask.pipeline.burst_study import Study, compare_rankings
from gwdask.pipeline.injection_plan import InjectionPlan, plan_injections, sets_of
from gwdask.pipeline.stage import Stage, discard
from gwdask.pipeline.table import Table
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.ranking.boosting import load_boosting
from gwdask.ranking.storage import Conditions, refuse_model
from gwdask.significance.slides import YEAR, Ring, shortfall, slide_seconds

FOLDER = "burst"
_FEWEST_SECONDS = 4
_BOTH = [("burst", "", "bbh"), ("burst-imbh", "imbh", "imbh")]


class NoNetworkError(InputError):
    """The data have no time in which to search for bursts."""

    @property
    def note(self) -> str:
        """For a run that goes on with another search."""
        return f"The burst search is left out. {self}"


@dataclass(frozen=True)
class BurstPlan:
    """What the search will do."""

    name: str
    """Of the search, in the run's tables."""
    config: Config
    """With one configuration."""
    folder: str
    """Within the run's."""
    whitened: WhitenedStrain
    injections: InjectionPlan
    conditions: Conditions


@dataclass(frozen=True)
class BurstResult:
    """What the search found."""

    candidates: Columns
    ranked: Columns
    """Row for row, the columns of `BURST_CANDIDATES`."""
    pixels: Columns
    waveforms: Columns
    known_events: dict[str, dict[str, Any]]
    maps: Maps
    lags: Lags
    learning: Learning
    study: Study | None
    removed_from_background: int
    background: Columns | None
    """In a blind run, the `rank` and `far` of `BACKGROUND`."""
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


def check_bursts(config: Config) -> None:
    """Raise `InputError` for a ranking that no data could give."""
    training = [isinstance(own, Path) or own.trains_burst for own in sets_of(config, "burst")]
    if config.burst.model:
        load_boosting(config.burst.model)
    elif config.burst.ranking == "learned" and not any(training):
        raise InputError(
            "The learned burst.ranking needs injections that train it, such as bbh, or burst.model."
        )


def plan_bursts(
    config: Config, whitened: WhitenedStrain, drawn_over: WhitenedStrain, origins: list[str]
) -> list[BurstPlan]:
    """One for each configuration.

    Injections are `drawn_over` the first search's strain, so that all searches get the same.
    """
    asked, injections, plans = (
        config.burst.configuration,
        plan_injections(config, drawn_over, "burst"),
        [],
    )
    searches = [("burst", "", asked)] if asked != "both" else _BOTH
    for name, folder, configuration in searches:
        settings = config.burst.model_copy(update={"configuration": configuration})
        conditions = burst_conditions(settings, whitened, origins)
        if (path := settings.model) and settings.ranking != "vetoes":
            refuse_model(path, load_boosting(path).record.conditions.objections(conditions))
        own = config.model_copy(update={"burst": settings})
        plans.append(BurstPlan(name, own, folder, whitened, injections, conditions))
    return plans


def search_bursts(
    client: Client, plan: BurstPlan, run_folder: Location, simulated: bool
) -> BurstResult:
    """Search two or more detectors."""
    config, folder = plan.config, run_folder / plan.folder
    work, parent = folder / FOLDER, folder / tables.BURST_EVENTS.path
    maps = make_maps(client, plan.whitened, config.burst, work / "maps")
    rings = fold_rings(list(map(maps.live_segments, maps.detectors)), maps.settings)
    years = min(config.background.years, config.burst.most_years)
    if not rings or not (seconds := slide_seconds(rings, years * YEAR)).any():
        raise NoNetworkError(f"The detectors share no time that is not {NOISY}, or gated.")
    want_background(plan.name, float(seconds.sum()) / YEAR)
    zero = unsearched(STANDARD, parent / "zero-lag")
    if not config.blind:
        zero = run_lags(client, maps, rings, range(1), STANDARD, zero.stage.folder, simulated)
    lags = _standard_lags(client, maps, rings, seconds, parent / "standard", simulated)
    injected = None
    if plan.injections:
        injected = search_injections(
            client, maps, plan.injections, len(rings), work / "injections", config.blind
        )
    else:
        discard(work / "injections")

    learning = learn(client, maps, lags, zero, injected, plan.conditions, folder)
    rankings, own = learning.rankings, learning.rankings[0]
    scoring, events = score_candidates(client, zero, rankings, work / "scores")
    stages = [maps.stage, zero.stage, scoring, *learning.stages]
    if len(rest := seconds[lags.count :]):
        lags, trials = deepen(
            client, maps, lags, rest, rankings, events, parent / "deep", simulated
        )
        stages.append(trials)
    else:
        discard_up_to(parent / "deep", lags.count)

    rated = {one.name: lags.rate(client, one, events, work / "rates") for one in rankings}
    order = np.argsort(-rated[own.name].columns["rank"])
    show_rates(*(rated[own.name].columns[name][order] for name in ("rank", "far")))
    stages += [tier.stage for tier in lags.tiers] + [each.stage for each in rated.values()]
    ranked = results.ranked_table(events, rated)
    pixels = _details(zero, tables.BURST_PIXELS, events["gps"])
    waveforms = _details(zero, tables.BURST_WAVEFORMS, events["gps"])
    recovered = study = background = None
    if config.blind:
        stage, background = lags.curve(client, own, work / "rates" / "curve")
        stages.append(stage)
    else:
        tables.BURST_CANDIDATES.write(folder / tables.BURST_CANDIDATES.path, ranked, simulated)
        tables.BURST_PIXELS.write(folder / tables.BURST_PIXELS.path, pixels, simulated)
        tables.BURST_WAVEFORMS.write(folder / tables.BURST_WAVEFORMS.path, waveforms, simulated)
    if injected:
        injected = score_injections(client, injected, rankings, work / "injections" / "scores")
        recovered, more = _recover(client, lags, rankings, rated, injected, folder, simulated)
        recovered["search"] = np.full(len(plan.injections), plan.name)
        stages += more
    if learning.model:
        study = compare_rankings(client, lags, rankings, rated, injected, work / "study")
        for table, rows in (
            (tables.BURST_BACKGROUND, study.background),
            (tables.BURST_EFFICIENCY, study.efficiency),
        ):
            table.write(folder / table.path, rows, simulated)
        stages.append(study.stage)

    notes = shortfall(plan.name, lags.coincident_seconds, float(seconds.sum()), years)
    notes += [
        f"{lost:,.0f} s of {name} are {NOISY}."
        for name in maps.detectors
        if (lost := maps.dropped(name).get(NOISY))
    ]
    shared = vote(map(maps.live_segments, maps.detectors), 2)
    return BurstResult(
        results.candidate_table(events | rated[own.name].columns, plan.name, simulated),
        ranked,
        pixels,
        waveforms,
        {} if config.blind else results.known_events(config.burst.known_events, ranked, shared),
        maps,
        lags,
        learning,
        study,
        len(rated[own.name].removed["gps"]),
        background,
        recovered,
        stages,
        notes + learning.notes,
    )


def _standard_lags(
    client: Client,
    maps: Maps,
    rings: list[Ring],
    seconds: Floats,
    folder: Location,
    simulated: bool,
) -> Lags:
    wanted = maps.settings.standard_years * YEAR
    count = min(int(np.searchsorted(np.cumsum(seconds), wanted)) + 1, len(seconds))
    with gathering_background(float(seconds[:count].sum()) / YEAR):
        tier = run_lags(client, maps, rings, range(1, count + 1), STANDARD, folder, simulated)
    return Lags(rings, [tier], [float(seconds[:count].sum())])


def _details(zero: Tier, table: Table, gps: Floats) -> Columns:
    rows = zero.details(table)
    return select_rows(rows, np.isin(rows["gps"], gps))


def _recover(
    client: Client, lags: Lags, rankings: list[Ranking], candidates: dict[str, Rated],
    injected: Injected, folder: Location, simulated: bool,
) -> tuple[Columns, list[Stage]]:  # fmt: skip
    """Write `BURST_INJECTIONS`. Gives the columns of `INJECTIONS`."""
    events, work = injected.events, folder / FOLDER / "injections" / "rates"
    rated = {
        one.name: lags.rate(client, one, events, work, candidates[one.name].removed)
        for one in rankings
    }
    origins = select_rows(injected.table, events["row"])
    table = results.ranked_table(events, rated)
    table |= {"set": origins["set"], "injection_gps": origins["gps"]}
    tables.BURST_INJECTIONS.write(folder / tables.BURST_INJECTIONS.path, table, simulated)
    counting = [replace(one.stage, name=injected.stages[0].name) for one in rated.values()]
    return injected.recovered(rated[rankings[0].name].columns), injected.stages + counting
