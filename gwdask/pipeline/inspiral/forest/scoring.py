"""The scoring stage: the table of singles with their scores, and the verdict on those."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.forest.study import BASELINE, choose_examples, compare_statistics
from gwdask.pipeline.inspiral.forest.training import Training
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.pipeline.storage.tables import DETECTIONS, SINGLES
from gwdask.ranking.detections import SUPPORTING_EVENTS, Trial
from gwdask.ranking.features import FEATURES
from gwdask.ranking.forest import feature_matrix
from gwdask.ranking.forest_model import load_model

_VERSION = 1


@dataclass(frozen=True)
class Verdict:
    """How a detector's scores did on the run's own injections."""

    detector: str
    noise: int
    signals: int
    gains: dict[str, dict[str, float | None]]
    importances: dict[str, float]
    """Empty for a model from another run."""
    examples: dict[str, dict[str, Any]]
    curves: Columns
    found: Columns
    """Each injection's trigger: its `snr` and `reduced_chisq`, and the `alpha` of its score."""

    @property
    def warning(self) -> str | None:
        """What a user must be told, if the forest is no better than what it replaces."""
        gain = self.gains["forest"]["gain"]
        if gain is None or gain >= 1:
            return None
        return (
            f"The forest of {self.detector} finds only {gain:.2f} times the signals that the "
            "re-weighted SNR finds. It needs more injections, or more glitches, to learn from."
        )


def score_singles(
    client: Client,
    trainings: Mapping[str, Training],
    scored: Sequence[str],
    model: Location | None,
    folder: Location,
    simulated: bool,
) -> tuple[Stage, dict[str, Verdict]]:
    """Write the run `folder`'s tables. Those `scored` get the scores of `model`, or their own."""
    first = next(iter(trainings.values()))
    key = content_key(
        _VERSION, SINGLES.version, first.stage.key, first.settings.repeats, first.variants, scored,
        model and hashlib.sha256(model.read_bytes()).hexdigest(),
    )  # fmt: skip
    stage = Stage("scoring", folder / SINGLES.path, key)
    works = {
        name: _Work(training, name in scored, model, stage.folder, simulated)
        for name, training in trainings.items()
    }
    results = stage.run(client, {name: partial(work.run) for name, work in works.items()})
    spare = {
        path.stem: partial(work.score_spare, path)
        for name, work in works.items()
        for path in first.singles.spare.get(name, ())
    }
    stage.run(client, spare)
    verdicts = {
        name: Verdict(name, **(result | works[name].details()))
        for name, result in results.items()
        if result
    }
    if verdicts:
        curves = [
            verdict.curves | {"detector": np.full(len(verdict.curves["alpha"]), name)}
            for name, verdict in verdicts.items()
        ]
        DETECTIONS.write(folder / DETECTIONS.path, concatenate_rows(curves), simulated)
    return stage, verdicts


@dataclass(frozen=True)
class _Work:
    training: Training
    scored: bool
    model: Location | None
    folder: Location
    simulated: bool

    def run(self) -> dict[str, Any] | None:
        detector, triggers = self.training.detector, self.training.triggers
        statistics = self._statistics()
        triggers = self._store(detector, triggers, statistics["forest"].mean(axis=0))

        usable = self.training.usable
        classes = np.bincount(triggers["injected"][usable], minlength=2)
        if not self.scored or classes.min() < SUPPORTING_EVENTS:
            return None
        if len(statistics["forest"]) > 1:
            statistics["averaged"] = triggers["score"][None]
        statistics |= {name: triggers[name][None] for name in (BASELINE, "snr")}
        judged = {name: scores[:, usable] for name, scores in statistics.items()}
        return self._judge(select_rows(triggers, usable), judged)

    def score_spare(self, path: Location) -> None:
        triggers = load_table(path)
        scores = self._given_scores(triggers)
        self._store(
            path.stem, triggers, self.training.score_spare(triggers) if scores is None else scores
        )

    def _store(self, name: str, triggers: Columns, scores: Floats) -> Columns:
        triggers = triggers | {
            "detector": np.full(len(scores), self.training.detector),
            "score": scores,
        }
        injection = np.where(triggers["injected"], triggers["injection"], np.nan)
        stored = triggers | {"injection": injection}
        SINGLES.write(self.folder / f"{name}.parquet", stored, self.simulated)
        return triggers

    def _given_scores(self, triggers: Columns) -> Floats | None:
        """None if they are to come from the run's own forests."""
        if not self.scored:
            return np.full(len(triggers["gps"]), np.nan)
        if not self.model:
            return None
        trees = load_model(self.model).forests[self.training.detector]
        return trees.score(feature_matrix(triggers, list(FEATURES)))

    def details(self) -> dict[str, Columns]:
        return {name: load_table(self._path(name)) for name in ("curves", "found")}

    def _statistics(self) -> dict[str, Floats]:
        training = self.training
        if (scores := self._given_scores(training.triggers)) is not None:
            return {"forest": scores[None]}
        return {variant: training.scores(variant) for variant in training.variants}

    def _judge(self, triggers: Columns, statistics: dict[str, Floats]) -> dict[str, Any]:
        injected = triggers["injected"]
        trial = Trial.of(triggers["gps"], injected, triggers["snr"], self.training.folds.block)
        comparison = compare_statistics(trial, statistics)
        save_table(self._path("curves"), comparison.curves)
        found = {name: triggers[name][injected] for name in ("snr", "reduced_chisq")}
        save_table(self._path("found"), found | {"alpha": trial.rates(triggers["score"])})
        return {
            "noise": trial.noise_count,
            "signals": int(injected.sum()),
            "gains": comparison.gains,
            "importances": {} if self.model else self._importances(),
            "examples": choose_examples(triggers),
        }

    def _importances(self) -> dict[str, float]:
        training = self.training
        folds = [
            fold for repeat in training.repeats() for fold in training.fitted("forest", repeat)
        ]
        mean = np.mean([fold["importance"] for fold in folds], axis=0)
        return dict(zip(FEATURES, mean.tolist(), strict=True))

    def _path(self, name: str) -> Location:
        # Parquet readers pass over names that begin with an underscore.
        return self.folder / f"_{self.training.detector}-{name}.npz"
