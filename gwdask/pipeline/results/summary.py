"""What `summary.json` holds."""

import platform
from collections import defaultdict
from importlib.metadata import version
from typing import Any

from igwn_segments.utils import vote

from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.storage.run_folder import FORMAT_VERSION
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


def summarise(outcome: Outcome) -> dict[str, Any]:
    """The account of a run, as JSON holds it."""
    store, whitened, results = outcome.store, outcome.reported, outcome.results
    config, strain = outcome.config, outcome.strain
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
            "categories": whitened.categories,
            "cuts": whitened.cuts,
        },
        "analysed_seconds": {name: abs(whitened.live_segments(name)) for name in store.detectors},
        "dropped_seconds": {name: whitened.dropped(name) for name in store.detectors},
        "coincident_seconds": abs(vote(map(whitened.live_segments, whitened.detectors), 2)),
        "background_years": {own.name: own.background_years for own in results},
        "ranking": {own.name: own.ranked_by for own in results},
        "candidates": None if config.blind else sum(len(own.candidates["gps"]) for own in results),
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
    for result in results:
        result.describe(summary)
    return summary
