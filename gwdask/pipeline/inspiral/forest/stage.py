"""The forest stage: train on the run's injections or apply a model, score, and judge the scores."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, select_rows
from gwdask.config.run import Config
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.forest.scoring import Verdict, score_singles
from gwdask.pipeline.inspiral.forest.singles import Singles
from gwdask.pipeline.inspiral.forest.training import Training
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.pipeline.storage.tables import SINGLES
from gwdask.ranking.folds import BOTH_FOLDS
from gwdask.ranking.forest import Recipe, fit_forest
from gwdask.ranking.forest_model import FORMAT, Conditions, Model, Record, load_model
from gwdask.ranking.labels import SIGNIFICANT_RATE
from gwdask.ranking.trees import Trees

MODEL = FORMAT.saved_as
FEWEST_OF_A_CLASS = 50
"""A forest that would learn from fewer signals, or fewer noise triggers, is not made."""
_VERSION = 3
_TREES_IN_TASK = 8
_PACKAGES = ("gwdask", "scikit-learn", "numpy")


@dataclass(frozen=True)
class ForestResult:
    """What was learned, by detector. A detector may be missing from any of it."""

    stages: list[Stage]
    verdicts: dict[str, Verdict]
    notes: list[str]
    scans: dict[str, dict[str, Any]] = field(default_factory=dict)


def run_forest(
    client: Client,
    config: Config,
    singles: Singles,
    candidates: Columns,
    conditions: Conditions,
    folder: Location,
    simulated: bool,
    injected: bool,
) -> ForestResult:
    """Write the table of singles in the run `folder`, scored wherever that can be done well."""
    settings = config.forest
    events = np.sort(candidates["gps"][candidates["far_exclusive"] < SIGNIFICANT_RATE])
    key = content_key(
        _VERSION, singles.stage.key, events.tolist(), version("scikit-learn"), settings.trees,
        settings.leaf_size, settings.signal_weight, settings.seed,
        [len(own) for own in singles.spare.values()],
    )  # fmt: skip
    stage = Stage("forest", folder / "inspiral" / "forest", key)
    trainings = {name: Training(singles, name, events, settings, stage) for name in singles.parts}
    model, notes, scans = None, [], {}
    if settings.model:
        model = load_model(settings.model)
        notes = [f"The forest of {settings.model} scored the triggers in {SINGLES.path}."]
    elif injected:
        census = _take_census(client, stage, trainings)
        notes = [note for name in trainings if (note := _shortage(name, census[name]))]
        able = {name: trainings[name] for name in trainings if not _shortage(name, census[name])}
        _cross_validate(client, stage, able)
        if settings.study:
            scans = {name: _scan(client, able[name], census[name]) for name in able}
        if able:
            model = _final_model(client, stage, able, census, scans, conditions)

    if model:
        model.save(folder / MODEL)
    else:
        (folder / MODEL).unlink(missing_ok=True)
    scored = list(model.forests) if model else []
    applied = folder / MODEL if settings.model else None
    scoring, verdicts = score_singles(client, trainings, scored, applied, folder, simulated)
    notes += [verdict.warning for verdict in verdicts.values() if verdict.warning]
    return ForestResult([stage, scoring], verdicts, notes, scans)


def _take_census(
    client: Client, stage: Stage, trainings: Mapping[str, Training]
) -> dict[str, dict[str, int]]:
    names = {name: f"{name}-census-{trainings[name].settings.repeats}" for name in trainings}
    counts = stage.run(client, {names[name]: partial(trainings[name].census) for name in names})
    return {name: counts[part] for name, part in names.items()}


def _shortage(detector: str, census: Mapping[str, int]) -> str | None:
    for name, kind, remedy in (
        ("signals", "found injections", "Inject more or nearer signals, or give more data"),
        ("noise", "noise triggers", "Give more data"),
    ):
        if (fewest := census[f"fewest_{name}"]) < FEWEST_OF_A_CLASS:
            return (
                f"{detector} has no forest: it has {census[name]:,} {kind}, of which a fold would "
                f"learn from {fewest}, and {FEWEST_OF_A_CLASS} are needed. {remedy}, or name "
                "another run's forest in forest.model."
            )
    return None


def _cross_validate(client: Client, stage: Stage, trainings: Mapping[str, Training]) -> None:
    parts = {
        training.part_name(variant, repeat, fold): partial(
            training.score_fold, variant, repeat, fold
        )
        for training in trainings.values()
        for variant in training.variants
        for repeat in training.repeats(variant)
        for fold in BOTH_FOLDS
    }
    stage.store_tables(client, parts)


def _scan(client: Client, training: Training, census: dict[str, int]) -> dict[str, Any]:
    # Importing dask-ml takes seconds.
    from gwdask.pipeline.inspiral.forest.scan import scan_forest

    settings = training.settings
    key = content_key(settings.repeats, settings.scan_leaf_sizes, settings.scan_signal_weights)
    part = partial(scan_forest, client, training, census)
    scan: dict[str, Any] = training.stage.run_here(f"{training.detector}-scan-{key}", part)
    return scan


def _final_model(
    client: Client,
    stage: Stage,
    trainings: Mapping[str, Training],
    census: Mapping[str, Mapping[str, int]],
    scans: Mapping[str, Mapping[str, Any]],
    conditions: Conditions,
) -> Model:
    """The forests for other runs, which learn from all of this one and so never score it."""
    recipes = {name: training.recipe for name, training in trainings.items()}
    for name, scan in scans.items():
        best = {setting: scan["curves"][0][setting] for setting in ("leaf_size", "signal_weight")}
        recipes[name] = replace(recipes[name], **best)
    forests = fit_on_all(client, stage, trainings, recipes)
    training = {
        name: {setting: value for setting, value in asdict(recipe).items() if setting != "features"}
        | {kind: census[name][kind] for kind in ("noise", "signals")}
        for name, recipe in recipes.items()
    }
    versions = {name: version(name) for name in _PACKAGES}
    return Model(Record(conditions=conditions, training=training, versions=versions), forests)


def fit_on_all(
    client: Client, stage: Stage, trainings: Mapping[str, Training], recipes: Mapping[str, Recipe]
) -> dict[str, Trees]:
    """Each detector's forest from all its usable triggers, a few trees to a task."""
    parts = {
        name: {
            f"{name}-trees-{recipe.leaf_size}-{recipe.signal_weight}-{first}": partial(
                _fit_some, trainings[name], recipe, first
            )
            for first in range(0, recipe.trees, _TREES_IN_TASK)
        }
        for name, recipe in recipes.items()
    }
    stage.store_tables(client, {name: own[name] for own in parts.values() for name in own})
    return {
        name: Trees.joined([load_table(stage.table_path(part)) for part in own])
        for name, own in parts.items()
    }


def _fit_some(training: Training, recipe: Recipe, first: int) -> Columns:
    some = replace(recipe, trees=min(_TREES_IN_TASK, recipe.trees - first))
    triggers = select_rows(training.triggers, training.usable)
    return vars(fit_forest(triggers, some, [training.settings.seed, first])[0])
