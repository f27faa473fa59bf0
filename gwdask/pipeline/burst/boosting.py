"""The burst search's learned ranking: train it on the run, or take another run's model."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Floats, digest
from gwdask.burst.vetoes import Cut
from gwdask.config.burst import BurstSettings
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import SHARED_FOR_FOLDS, Lags
from gwdask.pipeline.burst.injections import Injected
from gwdask.pipeline.burst.lags import VERSION as EVENTS_VERSION
from gwdask.pipeline.burst.lags import Tier
from gwdask.pipeline.burst.lessons import FEWEST_OF_A_CLASS, Lessons, Partitions
from gwdask.pipeline.burst.maps import Maps
from gwdask.pipeline.burst.rankings import Learned, Ranking, Retuned, Vetoes
from gwdask.pipeline.burst.scoring import score_candidates
from gwdask.pipeline.burst.surroundings import VERSION as SURROUNDINGS_VERSION
from gwdask.pipeline.burst.surroundings import Surroundings, survey
from gwdask.pipeline.burst.training import train_model
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.boosting import FEATURES, FORMAT, BoostingModel, load_boosting
from gwdask.ranking.boosting_fit import RECIPES
from gwdask.ranking.labels import SIGNIFICANT_RATE
from gwdask.ranking.storage import Conditions
from gwdask.significance.slides import YEAR

STAGE = "boosting"
_VERSION = 1


@dataclass(frozen=True)
class Learning:
    """The rankings that a run has. The first is its own."""

    rankings: list[Ranking]
    notes: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    model: BoostingModel | None = None
    histograms: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """By feature, the `edges`, and the shares of the first fold's `signals` and `noise`."""


def burst_conditions(
    settings: BurstSettings, whitened: WhitenedStrain, origins: list[str]
) -> Conditions:
    """What a model must have in common with this run to score it."""
    return Conditions(
        features=FEATURES,
        settings={
            "the features' version": f"{EVENTS_VERSION}.{SURROUNDINGS_VERSION}",
            "burst.configuration": settings.configuration,
            "burst.f_low": settings.f_low,
            "the number of detectors": len(whitened.detectors),
        },
        origins=origins,
        segments={name: list(whitened.spans(name)) for name in whitened.detectors},
    )


def learn(
    client: Client, maps: Maps, lags: Lags, zero: Tier, injected: Injected | None,
    conditions: Conditions, folder: Location,
) -> Learning:  # fmt: skip
    """From the standard `lags`, in the run `folder`. With too little data, the vetoes rank."""
    settings, path = maps.settings, folder / FORMAT.saved_as
    if not settings.model:
        path.unlink(missing_ok=True)
    if settings.ranking == "vetoes":
        return Learning([Vetoes()])
    surveyed = partial(survey, client, maps, path.with_name("surroundings"))
    if settings.model:
        model = load_boosting(settings.model)
        ranking = _saved(model, path, False, surveyed(), settings)
        note = f"The model {settings.model} ranks the bursts."
        return Learning([ranking, Vetoes()], [note], [ranking.surroundings.stage], model)
    if len(lags.rings) < 2:
        lacking = f"{SHARED_FOR_FOLDS:,} s of common time"
        return _fallback("burst.folds of 2" if settings.folds == 1 else lacking)
    if not injected or not (weights := _signal_weights(injected)).any():
        return _fallback("recovered injections of a set that trains it, such as bbh")

    scoring, zero_lag = score_candidates(client, zero, [Vetoes()], path.with_name("first-scores"))
    first_pass = lags.rate(client, Vetoes(), zero_lag, path.with_name("first-pass"))
    rates, surroundings = first_pass.columns, surveyed()
    masked = zero_lag["gps"][(rates["far"] < SIGNIFICANT_RATE) | rates["far_is_limit"]]
    lessons = Lessons(
        lags.tiers[0].bands, sum(lags.seconds) / YEAR, masked, injected.files, weights,
        surroundings, RECIPES[settings.recipe], maps.configuration.cuts,
    )  # fmt: skip
    key = content_key(
        _VERSION, lags.key(Vetoes()), masked.tolist(), injected.stages[-1].key, digest(weights),
        surroundings.stage.key, settings.recipe,
    )  # fmt: skip
    stage = Stage(STAGE, path.with_name("training"), key)
    stages = [surroundings.stage, scoring, first_pass.stage, stage]
    tables = [Partitions(stage.folder / f"fold-{fold}") for fold in (0, 1)]
    parts = {f"rows-{fold}": partial(lessons.prepare, fold, own) for fold, own in enumerate(tables)}
    censuses = list(stage.run(client, parts).values())
    if census := next((census for census in censuses if not census["enough"]), None):
        return _fallback(
            f"{FEWEST_OF_A_CLASS} recovered injections and noise events throughout each fold, and "
            f"one has {census['signals']:,} and {census['noise']:,}",
            stages,
        )
    model = train_model(client, stage, tables, censuses, settings, conditions)
    retuned = Retuned(key, [[Cut(*cut) for cut in census["cuts"]] for census in censuses])
    ranking = _saved(model, path, True, surroundings, settings)
    return Learning([ranking, Vetoes(), retuned], [], stages, model, censuses[0]["histograms"])


def _saved(
    model: BoostingModel, path: Location, trained_here: bool,
    surroundings: Surroundings, settings: BurstSettings,
) -> Learned:  # fmt: skip
    model.save(path)
    digests = [(digest(own.trees), digest(own.edges)) for own in model.folds]
    key = content_key(_VERSION, digests, trained_here, surroundings.stage.key)
    return Learned(key, path, trained_here, surroundings, settings.configuration == "imbh")


def _fallback(needed: str, stages: list[Stage] | None = None) -> Learning:
    note = (
        f"The vetoes rank the bursts. Training needs {needed}; or name another run's model in "
        "burst.model."
    )
    return Learning([Vetoes()], [note], stages or [])


def _signal_weights(injected: Injected) -> Floats:
    table, rows = injected.table, np.unique(injected.events["row"])
    weights, sets = np.zeros(len(table["gps"])), np.unique(table["set"], return_inverse=True)[1]
    weights[rows] = (np.maximum(table["weight"], 1e-300) * table["trains_burst"])[rows]
    totals = np.bincount(sets, weights)[sets]
    return np.asarray(weights / np.where(totals > 0, totals, 1))
