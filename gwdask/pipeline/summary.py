"""What `summary.json` holds."""

import platform
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from igwn_segments.utils import vote

from gwdask.config.run import Config
from gwdask.paths import Location
from gwdask.pipeline.bank import read_verification
from gwdask.pipeline.burst import BurstResult
from gwdask.pipeline.coincidence import Search
from gwdask.pipeline.inspiral import InspiralResult
from gwdask.pipeline.inspiral_plan import InspiralPlan
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.run_folder import FORMAT_VERSION
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.significance.slides import YEAR, Ring
from gwdask.strain.store import StrainStore

_PACKAGES = (
    "gwdask",
    "dask",
    "lalsuite",
    "numba",
    "numpy",
    "pyarrow",
    "scikit-learn",
    "scipy",
    "xarray",
    "zarr",
)

SUMMARY_KEYS = {
    "format_version": "The run folder's format version",
    "simulated": "Whether any of the strain was simulated",
    "strain": "The paths that the strain was read from; empty if the run simulated it",
    "store": "The strain store; within the run folder if the run made it",
    "whitened": "Its folder's `key`, the first search's `categories`, and a digest of its `cuts`",
    "analysed_seconds": "By detector, the time in which the first search's triggers count",
    "dropped_seconds": "By detector and reason, the rest of its time",
    "coincident_seconds": "The time in which two or more detectors are live",
    "background_years": "By search, the live time of all slides",
    "ranking": "By search, the ranking statistic",
    "candidates": "The number of candidates; null in a blind run",
    "blinding": "If the run is or was blind: `since` when, the `time` and `user` of its being "
    "`unblinded`, and whether its settings or strain have `changed` after that",
    "inspiral": "The numbers of `templates`, `triggers`, `slides` and loud events "
    "`removed_from_background`; `bank_verification`, which is null for another program's bank; the "
    "search for quiet `partners`; the `combinations` of live detectors, each with its `seconds` "
    "and `background_years`; and how the ranking's `trees` were trained",
    "forest": "By detector, where a forest was tried on injections: the numbers of `noise` and "
    "`signals`, each statistic's `gains` at the lowest supported rate, features' `importances`, "
    "and a study's `scan`, best first",
    "burst": "Its own `analysed_seconds`, `dropped_seconds` and `coincident_seconds`; the numbers "
    "of `lags` and of events `removed_from_background`; the `tiers` of its lags; the deep "
    "tier's `floors` by ranking; and the `known_events`. With both configurations there are "
    "also `burst-imbh` and `boosting-imbh`",
    "boosting": "With the burst search's learned ranking: how each of its `folds` was trained, "
    "their `importances`, and by set and ranking the `gains` at one `far`",
    "notes": "What the run did differently from what was asked, or that a reader should know",
    "cpu_seconds": "By stage, summed over workers, with the work that earlier attempts finished",
    "config": "Every setting, with those that the run chose filled in",
    "versions": "Of Python, gwdask and the main libraries",
}


def left_out(store: StrainStore, whitened: WhitenedStrain) -> list[str]:
    """A note for each detector that has strain, but none to analyse."""
    return [
        f"{name} is left out, as none of its data can be analysed "
        f"({', '.join(whitened.dropped(name))})."
        for name in store.detectors
        if name not in whitened.detectors
    ]


def summarise(
    config: Config, strain: Sequence[Location], outcome: Outcome, bank: Path | None
) -> dict[str, Any]:
    """The account of a run, as JSON holds it."""
    store, whitened, results = outcome.store, outcome.reported, outcome.results
    stages = [own.stage for own in outcome.whitened.values()]
    cpu_seconds = defaultdict(float, strain=store.cpu_seconds)
    for stage in dict.fromkeys(stages + [stage for result in results for stage in result.stages]):
        cpu_seconds[stage.name] += stage.cpu_seconds()
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "simulated": store.simulated,
        "strain": [str(path) for path in strain],
        "store": "/".join(store.path.parts[-2:])
        if store.path not in [own.resolve() for own in strain]
        else str(store.path),
        "whitened": {
            "key": whitened.stage.key,
            "categories": whitened.search,
            "cuts": whitened.cuts,
        },
        "analysed_seconds": {name: abs(whitened.live_segments(name)) for name in store.detectors},
        "dropped_seconds": {name: whitened.dropped(name) for name in store.detectors},
        "coincident_seconds": abs(vote(map(whitened.live_segments, whitened.detectors), 2)),
        "background_years": outcome.background_years,
        "ranking": {},
        "candidates": None if outcome.blind else sum(len(own.candidates["gps"]) for own in results),
        "blinding": outcome.blinding,
        "inspiral": None,
        "forest": {},
        "burst": None,
        "boosting": None,
        "notes": ["The data are simulated."] * store.simulated + outcome.notes,
        "cpu_seconds": dict(cpu_seconds),
        "config": config.model_dump(mode="json"),
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
    }
    if outcome.plan and outcome.inspiral and bank:
        _add_inspiral(summary, outcome.plan, outcome.inspiral, bank)
    for name, result in outcome.bursts.items():
        _add_burst(summary, name, result)
    if len(outcome.bursts) == 1:
        chosen = {"threshold": result.maps.least_rho, "folds": len(result.lags.rings)}
        summary["config"]["burst"] |= chosen | {"ranking": summary["ranking"]["burst"]}
    return summary


def _add_inspiral(
    summary: dict[str, Any], plan: InspiralPlan, result: InspiralResult, bank: Path
) -> None:
    verification = read_verification(bank)
    summary["ranking"]["inspiral"] = ranking = result.ranking.statistic.name
    summary["config"]["inspiral"] |= {
        "snr_threshold": plan.threshold,
        "ranking": None if ranking == "own" else ranking,
    }
    model, ring = result.ranking.model, plan.ring
    summary["inspiral"] = {
        "templates": len(plan.templates),
        "bank_verification": verification and asdict(verification),
        "triggers": len(result.clean.triggers),
        "slides": len(plan.slide_seconds),
        "removed_from_background": result.removed_from_background,
        "partners": result.partners,
        "combinations": _combinations(result.search, ring) if ring else {},
        "trees": model and {"folds": model.record.folds, "importances": model.importances()},
    }
    summary["forest"] = {
        name: {key: getattr(verdict, key) for key in ("noise", "signals", "gains", "importances")}
        | {"scan": result.forest.scans.get(name)}
        for name, verdict in result.forest.verdicts.items()
    }


def _combinations(search: Search, ring: Ring) -> dict[str, dict[str, float]]:
    times = ring.seconds_by_combination(range(1)), search.seconds_by_combination
    return {
        ",".join(name for bit, name in enumerate(search.detectors) if mask >> bit & 1): {
            "seconds": seconds,
            "background_years": background / YEAR,
        }
        for mask, (seconds, background) in enumerate(zip(*times, strict=True))
        if seconds or background
    }


def _add_burst(summary: dict[str, Any], search: str, result: BurstResult) -> None:
    maps, lags = result.maps, result.lags
    summary["ranking"][search] = result.learning.rankings[0].name
    summary[search] = {
        "analysed_seconds": {name: abs(maps.live_segments(name)) for name in maps.detectors},
        "dropped_seconds": {name: maps.dropped(name) for name in maps.detectors},
        "coincident_seconds": lags.coincident_seconds,
        "lags": lags.count,
        "tiers": [
            {
                "least_eta0": tier.depth.eta0,
                "years": seconds / YEAR,
                "cpu_seconds": tier.stage.cpu_seconds(),
            }
            for tier, seconds in zip(lags.tiers, lags.seconds, strict=True)
        ],
        "floors": lags.floors,
        "removed_from_background": result.removed_from_background,
        "known_events": result.known_events,
    }
    if (model := result.learning.model) and result.study:
        summary[search.replace("burst", "boosting")] = {
            "folds": model.record.folds,
            "importances": [trees.importances() for trees in model.folds],
            "far": result.study.far,
            "gains": result.study.gains,
        }
        summary["versions"]["xgboost"] = model.record.versions["xgboost"]
