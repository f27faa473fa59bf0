"""The scores of the learned ranking, and the stage that trains its trees."""

import math
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.inspiral.ranking import corrected_snr
from gwdask.inspiral.terms import usual_sigmas
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.inspiral.analysis import Analysis, Block
from gwdask.pipeline.inspiral.extensions import DetectorData, Extension
from gwdask.pipeline.inspiral.injections import InjectionResult
from gwdask.pipeline.inspiral.profile import STAGE, Profile, fold_guard
from gwdask.pipeline.inspiral.scores import Origin
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.ranking import features
from gwdask.ranking.boosters import Booster, xgboost_version
from gwdask.ranking.folds import BOTH_FOLDS, Folds
from gwdask.ranking.forest_model import Conditions
from gwdask.ranking.labels import ASSOCIATION, explained, trustworthy
from gwdask.ranking.trigger_features import trigger_features
from gwdask.ranking.trigger_model import (
    CleanNoise,
    Record,
    TriggerModel,
    load_trigger_model,
    trees_share,
)
from gwdask.ranking.trigger_training import (
    SignalRate,
    draw_noise,
    fit_trigger_trees,
    template_shares,
)

VERSIONS = 3, features.VERSION
"""Of these scores, and of the features."""
FEWEST_SIGNALS = 50
"""In each fold's training, of all detectors together."""
# Just above the threshold, the drift decides which triggers there are.
_ABOVE_THRESHOLD = 0.15
# A trigger is an injection's only if that has this optimal SNR.
_LEAST_OPTIMAL = 3.0


@dataclass(frozen=True)
class Learned:
    """A handle on the learned ranking."""

    whitened: WhitenedStrain
    profile: Profile
    extensions: tuple[Extension, ...] = ()
    """The user's own features."""
    model: Location | None = None
    """Without one, only the formula for clean noise ranks."""
    folds: Folds | None = None
    """Those of the model, if it was trained on this run."""

    def scores(self, triggers: Columns, origin: Origin) -> Floats:
        """See `gwdask.ranking.trigger_model`."""
        bank, number = self.profile.load(), self.profile.detectors.index(origin.detector)
        rows, margins = self.rows(triggers, origin.detector), np.zeros(len(triggers["gps"]))
        if self.model:
            table, trees = self.features(triggers, origin), load_trigger_model(self.model).folds
            for fold, own in enumerate(trees):
                held = (
                    self.folds.by_time(triggers["gps"], 0, fold)[1] if self.folds else slice(None)
                )
                margins[held] += own.sums(table[held]) / (1 if self.folds else len(trees))
        # Signals are spread over a range of SNR that grows with the detector's reach.
        benchmarks, typical = usual_sigmas(bank["sigma"])
        reach = triggers["sigma"] / (benchmarks[triggers["template"]] * typical[number])
        spread = np.log(reach / np.sqrt(triggers["drift"]))
        share = trees_share(margins, triggers["snr"], rows["corrected_snr"])
        return np.asarray(share - rows["log_noise"] - spread)

    def rows(self, triggers: Columns, detector: str) -> Columns:
        """Their `gps`, `template`, `corrected_snr` and `log_noise`."""
        bank, number = self.profile.load(), self.profile.detectors.index(detector)
        noise = CleanNoise(bank["bandwidth"][:, number], bank["log_prior"])
        snr = corrected_snr(triggers, bank["duration"])
        rows = {name: triggers[name] for name in ("gps", "template")}
        return rows | {"corrected_snr": snr, "log_noise": noise.log_density(rows["template"], snr)}

    def features(self, triggers: Columns, origin: Origin) -> Floats:
        """See `trigger_features`."""
        (analysis, detector, block), bank, gates = (
            origin,
            self.profile.load(),
            self.whitened.gates(),
        )
        table = trigger_features(
            triggers, bank, analysis.clustered(detector, block),
            analysis.q_clusters(detector, block, bank["duration"]),
            select_rows(gates, gates["detector"] == detector),
        )  # fmt: skip
        data = DetectorData(self.whitened, self.profile, origin)
        own = [extension(triggers, data) for extension in self.extensions]
        return np.column_stack([table, *own]).astype(np.float32) if own else table


@dataclass(frozen=True)
class Teaching:
    """What the trees learn from."""

    learned: Learned
    threshold: float
    masked: Floats
    """The sorted GPS times of likely signals, which are not learned as noise."""
    folds: Folds
    stage: Stage

    def signals(self, analysis: Analysis, block: Block, injections: Columns) -> Columns:
        """The rows of those `injections` of one pass, in order of time, that merge in `block`."""
        detectors, found = self.learned.profile.detectors, []
        wider = block[0] - 1, block[1] + 1
        for name in detectors:
            triggers, arrivals = analysis.triggers.read(name, *wider), injections[f"gps_{name}"]
            row = np.searchsorted((arrivals[1:] + arrivals[:-1]) / 2, triggers["gps"])
            optimal = np.nan_to_num(injections[f"optimal_snr_{name}"])[row]
            own = abs(triggers["gps"] - arrivals[row]) <= ASSOCIATION
            own &= (optimal > _LEAST_OPTIMAL) & explained(triggers["snr"], optimal)
            found.append(select_rows(triggers | {"injection": row}, own))
        both, bank = concatenate_rows(found), self.learned.profile.load()
        snr = corrected_snr(both, bank["duration"])
        shares = template_shares(both["injection"], both["template"], snr, bank["log_prior"])
        each = np.split(shares, np.cumsum([len(own["gps"]) for own in found])[:-1])
        return concatenate_rows([
            self._described(own, weights, Origin(analysis, name, wider))
            for name, own, weights in zip(detectors, found, each, strict=True)
        ])  # fmt: skip

    def noise(self, analysis: Analysis, block: Block, signals: list[Location]) -> Columns:
        """A weighted sample of the triggers of a block of whole seconds."""
        rate, tables = self._rate(_joined(signals), 1.0), []
        for name in self.learned.profile.detectors:
            triggers = analysis.triggers.read(name, *block)
            rows = self.learned.rows(triggers, name)
            complete = self._complete(rows["corrected_snr"])
            triggers, weights = (
                select_rows(triggers, complete),
                draw_noise(select_rows(rows, complete), rate),
            )
            tables.append(self._described(triggers, weights, Origin(analysis, name, block)))
        return concatenate_rows(tables)

    def census(self, signals: list[Location]) -> float:
        """The fewest signals that a fold's trees would learn from."""
        rows = _joined(signals)
        return float(min(self._training(rows, fold)["weight"].sum() for fold in BOTH_FOLDS))

    def fit(
        self, fold: int, signals: list[Location], noise: list[Location], trees: int
    ) -> dict[str, Any]:
        """Store the trees that score `fold`. Gives the numbers that they saw."""
        kinds = {"signals": signals, "noise": noise}
        rows = {kind: self._training(_joined(paths), fold) for kind, paths in kinds.items()}
        rate = self._rate(rows["signals"], self.folds.training_share(0))
        rows["signals"] = select_rows(
            rows["signals"], self._complete(rows["signals"]["corrected_snr"])
        )
        booster = fit_trigger_trees(rows["signals"], rows["noise"], rate, trees)
        save_table(self.stage.table_path(f"trees-{trees}-{fold}"), {"trees": booster.trees})
        return {"trees": trees} | {kind: round(own["weight"].sum()) for kind, own in rows.items()}

    def _described(self, triggers: Columns, weights: Floats, origin: Origin) -> Columns:
        kept = (weights > 0) & trustworthy(triggers, self.masked)
        triggers = select_rows(triggers, kept)
        described = {"weight": weights[kept], "features": self.learned.features(triggers, origin)}
        return self.learned.rows(triggers, origin.detector) | described

    def _complete(self, corrected: Floats) -> Integers:
        return np.flatnonzero(corrected > self.threshold + _ABOVE_THRESHOLD)

    def _training(self, rows: Columns, fold: int) -> Columns:
        return select_rows(rows, self.folds.by_time(rows["gps"], 0, fold)[0])

    def _rate(self, signals: Columns, share: float) -> SignalRate:
        whitened, bank = self.learned.whitened, self.learned.profile.load()
        seconds = share * sum(abs(whitened.live_segments(name)) for name in whitened.detectors)
        return SignalRate.of(signals, seconds, bank["log_prior"], bank["places"].T)


def _joined(paths: list[Location]) -> Columns:
    """In an order that does not depend on how the work was divided."""
    rows = concatenate_rows(list(map(load_table, paths)))
    return select_rows(rows, np.lexsort([rows[n] for n in ("corrected_snr", "template", "gps")]))


def train_trees(
    client: Client, untrained: Learned, clean: Analysis, injections: InjectionResult,
    threshold: float, masked: Floats, trees: int, conditions: Conditions, folder: Location,
) -> tuple[Stage, Folds, TriggerModel | float]:  # fmt: skip
    """Gives the model, or else the `Teaching.census` that is too low for one."""
    blocks = [(math.ceil(start), math.ceil(end)) for start, end in clean.triggers.blocks()]
    inputs = clean.triggers.stage, clean.clusters.stage, untrained.profile.stage, *injections.stages
    key = content_key(
        VERSIONS,
        [own.key for own in inputs],
        masked.tolist(),
        blocks,
        [own.key for own in untrained.extensions],
    )
    stage, folds = Stage(STAGE, folder, key), Folds(fold_guard(untrained.profile), seed=0)
    teaching = Teaching(untrained, threshold, masked, folds, stage)

    parts, detectors = {}, untrained.profile.detectors
    for number, own in enumerate(injections.passes):
        table = select_rows(injections.table, own.rows)
        table = {name: table[name] for name in table if name.startswith(("gps", "optimal_snr"))}
        for index, block in enumerate(own.triggers.blocks()):
            if (inside := (table["gps"] >= block[0]) & (table["gps"] < block[1])).any():
                analysis = Analysis.of(own).near((block[0] - 1, block[1] + 1))
                some = select_rows(table, inside)
                parts[f"signals-{number}-{index}"] = Covering(
                    partial(teaching.signals, analysis, block, some), detectors, *block
                )
    stage.store_tables(client, parts)
    signals = list(map(stage.table_path, parts))
    census = stage.run(client, {"census": partial(teaching.census, signals)} if signals else {})
    if (fewest := census.get("census", 0.0)) < FEWEST_SIGNALS:
        return stage, folds, fewest

    parts = {
        f"noise-{index}": Covering(
            partial(teaching.noise, clean.near(block), block, signals), detectors, *block
        )
        for index, block in enumerate(blocks)
    }
    stage.store_tables(client, parts)
    fit = partial(
        teaching.fit, signals=signals, noise=list(map(stage.table_path, parts)), trees=trees
    )
    counts = stage.run(client, {f"trees-{trees}-{fold}": partial(fit, fold) for fold in BOTH_FOLDS})
    boosters = [Booster(load_table(stage.table_path(name))["trees"]) for name in counts]
    versions = {"gwdask": version("gwdask"), "xgboost": xgboost_version()}
    record = Record(conditions=conditions, folds=list(counts.values()), versions=versions)
    return stage, folds, TriggerModel(record, boosters)
