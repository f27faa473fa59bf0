"""The coherent search, from whitened strain to candidates."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client, fire_and_forget
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.burst.search import STANDARD, compile_search
from gwdask.cluster.watch import gathering_background, show_rates, want_background
from gwdask.config.run import Config
from gwdask.errors import InputError, UnsuitedDataError
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import Lags, Rated, fold_rings
from gwdask.pipeline.burst.boosting import burst_conditions, learn
from gwdask.pipeline.burst.candidates import candidate_table, known_events, ranked_table
from gwdask.pipeline.burst.depth import deepen
from gwdask.pipeline.burst.forecast import forecast_bursts
from gwdask.pipeline.burst.injections import Injected, search_injections
from gwdask.pipeline.burst.lags import Tier, discard_up_to, run_lags, unsearched
from gwdask.pipeline.burst.maps import NOISY, Maps, make_maps
from gwdask.pipeline.burst.rankings import Ranking
from gwdask.pipeline.burst.result import MAIN, BurstResult
from gwdask.pipeline.burst.scoring import score_candidates, score_injections
from gwdask.pipeline.burst.study import compare_rankings
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.plan import InjectionPlan, plan_injections, sets_of
from gwdask.pipeline.search import Forecast, Inputs, Live, Plan, Search
from gwdask.pipeline.storage import tables
from gwdask.pipeline.storage.stage import Stage, discard
from gwdask.pipeline.storage.table import Table
from gwdask.ranking.boosting import load_boosting
from gwdask.ranking.storage import Conditions, refuse_model
from gwdask.significance.slides import YEAR, Ring, shortfall, slide_seconds

FOLDER = "burst"
_FEWEST_SECONDS = 4
_BOTH = [(MAIN, "", "bbh"), ("burst-imbh", "imbh", "imbh")]
_PUBLISHED = (
    tables.BURST_PIXELS, tables.BURST_WAVEFORMS, tables.BURST_CANDIDATES, tables.BURST_INJECTIONS,
    tables.BURST_BACKGROUND, tables.BURST_EFFICIENCY,
)  # fmt: skip


@dataclass(frozen=True)
class BurstPlan:
    """What the search will do."""

    name: str
    """Of the search, in the run's tables."""
    config: Config
    """With one configuration."""
    folder: Location
    whitened: WhitenedStrain
    injections: InjectionPlan
    conditions: Conditions


class BurstSearch(Search):
    """The coherent search, in one configuration or both."""

    name = "burst"
    categories = "BURST"
    folders = tuple(folder or FOLDER for _, folder, _ in _BOTH)
    published = tuple(str(Path(folder, own.path)) for _, folder, _ in _BOTH for own in _PUBLISHED)

    def check(self) -> None:
        """The ranking, and any model."""
        settings, sets = self.config.burst, sets_of(self.config, self.name)
        training = [isinstance(own, Path) or own.trains_burst for own in sets]
        if settings.model:
            load_boosting(settings.model)
        elif settings.ranking == "learned" and not any(training):
            raise InputError(
                "The learned burst.ranking needs injections that train it, such as bbh, or "
                "burst.model."
            )

    def require_data(self, live: Live) -> None:
        """Two detectors must share enough time for a lag."""
        if len(live) < 2:
            raise UnsuitedDataError(
                f"It takes two detectors to search for bursts, and only {min(live)} has data."
            )
        if abs(vote(live.values(), 2)) < _FEWEST_SECONDS:
            raise UnsuitedDataError(
                f"It takes {_FEWEST_SECONDS} s of common time to search for bursts, which "
                f"{' and '.join(live)} do not have."
            )

    def forecast(self, live: Live, chunks: int) -> Forecast:
        """Of all its configurations."""
        return forecast_bursts(self.config, live, chunks)

    def warm_up(self, client: Client) -> None:
        """Compile its kernels, which takes half a minute after an install."""
        fire_and_forget(client.submit(compile_search, pure=False))

    def plan(self, client: Client, inputs: Inputs) -> list[Plan]:
        """One for each configuration."""
        config, asked, plans = self.config, self.config.burst.configuration, []
        injections = plan_injections(config, inputs.drawn_over, self.name)
        for name, folder, configuration in [(MAIN, "", asked)] if asked != "both" else _BOTH:
            settings = config.burst.model_copy(update={"configuration": configuration})
            conditions = burst_conditions(settings, inputs.whitened, inputs.origins)
            if (path := settings.model) and settings.ranking != "vetoes":
                refuse_model(path, load_boosting(path).record.conditions.objections(conditions))
            own = config.model_copy(update={"burst": settings})
            where = inputs.run.folder / folder
            plan = BurstPlan(name, own, where, inputs.whitened, injections, conditions)
            plans.append(
                Plan(injections.notes, partial(search_bursts, client, plan, inputs.simulated))
            )
        return plans


def search_bursts(client: Client, plan: BurstPlan, simulated: bool) -> BurstResult:
    """Search two or more detectors."""
    config, folder = plan.config, plan.folder
    work, parent = folder / FOLDER, folder / tables.BURST_EVENTS.path
    maps = make_maps(client, plan.whitened, config.burst, work / "maps")
    rings = fold_rings(list(map(maps.live_segments, maps.detectors)), maps.settings)
    years = min(config.background.years, config.burst.most_years)
    if not rings or not (seconds := slide_seconds(rings, years * YEAR)).any():
        raise UnsuitedDataError(f"The detectors share no time that is not {NOISY}, or gated.")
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
    ranked = ranked_table(events, rated)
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
    live = {name: maps.live_segments(name) for name in maps.detectors}
    known = {} if config.blind else config.burst.known_events
    return BurstResult(
        name=plan.name, ranked_by=own.name, recovered=recovered, background=background,
        candidates=candidate_table(events | rated[own.name].columns, plan.name, simulated),
        background_years=sum(lags.seconds) / YEAR, live=live, stages=stages,
        notes=notes + learning.notes, dropped=maps.noisy_time(), ranked=ranked, pixels=pixels,
        waveforms=waveforms, known_events=known_events(known, ranked, vote(live.values(), 2)),
        maps=maps, lags=lags, learning=learning, study=study,
        removed_from_background=len(rated[own.name].removed["gps"]),
    )  # fmt: skip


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
    table = ranked_table(events, rated)
    table |= {"set": origins["set"], "injection_gps": origins["gps"]}
    tables.BURST_INJECTIONS.write(folder / tables.BURST_INJECTIONS.path, table, simulated)
    counting = [replace(one.stage, name=injected.stages[0].name) for one in rated.values()]
    return injected.recovered(rated[rankings[0].name].columns), injected.stages + counting
