"""Fitting each fold's trees: in one task on one machine, and across the workers of several."""

from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import Client

from gwdask.arrays import Floats, Integers
from gwdask.cluster import boosting as cluster
from gwdask.config.burst import BoostingSettings, BurstSettings
from gwdask.errors import ResourceError
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.lessons import Partitions, training_arrays
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.boosters import xgboost_version
from gwdask.ranking.boosting import FEATURES, Boosted, BoostingModel, Record
from gwdask.ranking.boosting_fit import best_trees, fit_trees, training_arguments
from gwdask.ranking.storage import Conditions

if TYPE_CHECKING:
    import xgboost


def train_model(
    client: Client, stage: Stage, tables: list[Partitions], censuses: list[dict[str, Any]],
    burst: BurstSettings, conditions: Conditions,
) -> BoostingModel:  # fmt: skip
    """From the `tables` and `censuses` of `Lessons.prepare`."""
    settings, parts, folds = burst.boosting, {}, []
    key = content_key(settings.model_dump(), xgboost_version())
    for fold, (table, census) in enumerate(zip(tables, censuses, strict=True)):
        scan, choice = None, {name: values[0] for name, values in settings.grid.items()}
        if settings.combinations > 1:
            # Importing dask-ml takes seconds.
            from gwdask.pipeline.burst.scan import scan_boosting

            rows = census["noise"] + census["signals"]
            part = partial(scan_boosting, client, table, rows, settings)
            scan = stage.run_here(f"scan-{fold}-{key}", part)
            choice = scan[0]["choice"]
        name = f"trees-{fold}-{key}"
        parts[name] = partial(_fit_alone, table, settings, choice, stage.table_path(name))
        if cluster.trains_across(client):
            # One task gives the same trees, if workers cannot reach one another's ports.
            with suppress(ResourceError):
                stage.run_here(name, partial(fit_across, client, *parts[name].args))
        counts = {kind: census[kind] for kind in ("noise", "signals")}
        folds.append(choice | counts | {"recipe": burst.recipe, "scan": scan})
    sizes = stage.run(client, parts)
    record = Record(
        conditions=conditions,
        folds=[own | {"trees": size} for own, size in zip(folds, sizes.values(), strict=True)],
        versions={"gwdask": version("gwdask"), "xgboost": xgboost_version()},
    )
    trees = [
        Boosted(load_table(stage.table_path(name))["trees"], np.array(census["edges"], np.float32))
        for census, name in zip(censuses, parts, strict=True)
    ]
    return BoostingModel(record, trees)


def _fit_alone(
    table: Partitions, settings: BoostingSettings, choice: dict[str, Any], path: Location
) -> int:
    return _store(fit_trees(*training_arrays(table.load()), settings, choice), path)


def fit_across(
    client: Client,
    table: Partitions,
    settings: BoostingSettings,
    choice: dict[str, Any],
    path: Location,
) -> tuple[int, float]:
    """Store at `path` the trees that all workers fit. Gives their number, and the CPU seconds."""
    partitions = [partial(_load_partition, own) for own in table.paths]
    arguments = partial(training_arguments, settings=settings, choice=choice)
    booster, seconds = cluster.train_across(client, partitions, len(FEATURES), arguments)
    return _store(best_trees(booster), path), seconds


def _load_partition(path: Location) -> tuple[Integers, Floats, Floats]:
    return training_arrays(load_table(path))


def _store(booster: xgboost.Booster, path: Location) -> int:
    save_table(path, {"trees": np.frombuffer(booster.save_raw("ubj"), np.uint8)})
    return booster.num_boosted_rounds()
