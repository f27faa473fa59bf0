"""The features stage: each detector's clustered triggers, of noise and of injections, described."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.io.files import file_sizes, load_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.analysis import Analysis, Block, widened
from gwdask.pipeline.inspiral.injections import InjectionResult
from gwdask.pipeline.inspiral.profile import Profile, fold_guard
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.ranking import features
from gwdask.ranking.labels import triggers_of_injections

MOST_NOISE_BYTES = 100e6
"""Of one detector, about a million triggers. Beyond it, forests take evenly spaced blocks."""
_VERSION = 1
_KEPT = ("gps", "template", "snr", "reduced_chisq", "reweighted_snr")


@dataclass(frozen=True)
class Singles:
    """A handle on the output of this stage."""

    stage: Stage
    parts: dict[str, tuple[Location, ...]]
    """By detector, those that forests learn from and are judged by."""
    guard: float
    spare: dict[str, tuple[Location, ...]] = field(default_factory=dict)
    """The rest of the noise of very long data, which is only scored."""

    def load(self, detector: str) -> Columns:
        """The features, `_KEPT`, `injected`, and the row of each `injection`. Not to be changed."""
        return _load(self.parts[detector], self.stage.key)


@lru_cache(maxsize=1)
def _load(parts: tuple[Location, ...], key: str) -> Columns:
    table = concatenate_rows([load_table(path) for path in parts])
    # In this order nothing depends on how the work was divided.
    return select_rows(table, np.lexsort((table["gps"], table["injection"])))


def describe_triggers(
    client: Client,
    clean: Analysis,
    injections: InjectionResult | None,
    profile: Profile,
    folder: Location,
) -> Singles:
    """Store the features of every trigger in the clean strain, and of each injection's."""
    blocks, passes = clean.triggers.blocks(), injections.passes if injections else []
    inputs = [
        clean.triggers.stage,
        clean.clusters.stage,
        *(injections.stages if injections else []),
    ]
    key = content_key(_VERSION, features.VERSION, [stage.key for stage in inputs], blocks)
    stage = Stage("features", folder, key)
    parts: dict[str, Callable[[], Columns]] = {}
    names = {}
    for detector in profile.detectors:
        own = {}
        for index, block in enumerate(blocks):
            work = _Work(clean.near(block), detector, block, profile)
            own[f"{detector}-{index}"] = Covering(work.noise, [detector], *block)
            for number, one in enumerate(passes):
                assert injections
                arrivals = injections.table[f"gps_{detector}"][one.rows]
                inside = (arrivals >= block[0]) & (arrivals < block[1])
                if inside.any():
                    analysis = Analysis.of(one).near(block)
                    signals = partial(work.signals, analysis, one.rows[inside], arrivals[inside])
                    own[f"{detector}-{index}-pass-{number}"] = Covering(signals, [detector], *block)
        parts |= own
        names[detector] = list(own)
    stage.store_tables(client, parts)
    sizes, kept, spare = file_sizes(folder), {}, {}
    for detector, own_names in names.items():
        noise = [name for name in own_names if "-pass-" not in name]
        stride = math.ceil(sum(sizes[f"{name}.npz"] for name in noise) / MOST_NOISE_BYTES)
        left = set(noise) - set(noise[::stride])
        kept[detector] = tuple(stage.table_path(name) for name in own_names if name not in left)
        spare[detector] = tuple(stage.table_path(name) for name in noise if name in left)
    return Singles(stage, kept, fold_guard(profile), spare)


@dataclass(frozen=True)
class _Work:
    clean: Analysis
    detector: str
    block: Block
    profile: Profile

    def noise(self) -> Columns:
        neighbours = self.clean.clustered(self.detector, self.block)
        rows = np.arange(*np.searchsorted(neighbours["gps"], self.block))
        return self._describe(self.clean, neighbours, rows, np.full(len(rows), -1))

    def signals(self, analysis: Analysis, injections: Integers, arrivals: Floats) -> Columns:
        neighbours, clean = (
            each.clustered(self.detector, widened(self.block, 1)) for each in (analysis, self.clean)
        )
        rows = triggers_of_injections(arrivals, neighbours, clean)
        return self._describe(analysis, neighbours, rows[rows >= 0], injections[rows >= 0])

    def _describe(
        self, analysis: Analysis, neighbours: Columns, rows: Integers, injections: Integers
    ) -> Columns:
        triggers = {name: neighbours[name][rows] for name in _KEPT}
        bank = self.profile.load()
        tracks = {name: bank[name][triggers["template"]] for name in features.TRACK}
        clusters = analysis.q_clusters(self.detector, self.block, tracks["duration"])
        found = features.paper_features(triggers, tracks, neighbours, clusters)
        labels = {"injection": injections.astype(np.int32), "injected": injections >= 0}
        return triggers | labels | {name: found[name].astype(np.float32) for name in found}
