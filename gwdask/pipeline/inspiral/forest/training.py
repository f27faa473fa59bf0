"""What a task needs to fit one detector's forests, and the variants of the forest."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats, select_rows
from gwdask.config.forest import ForestSettings
from gwdask.io.files import load_table
from gwdask.pipeline.inspiral.forest.singles import Singles
from gwdask.pipeline.storage.stage import Stage
from gwdask.ranking.features import FEATURES
from gwdask.ranking.folds import BOTH_FOLDS, Folds, Split
from gwdask.ranking.forest import Recipe, feature_matrix, fit_forest
from gwdask.ranking.labels import trustworthy
from gwdask.ranking.trees import Trees


class Variant(NamedTuple):
    """One way of making the forest."""

    features: tuple[str, ...] = tuple(FEATURES)
    random_folds: bool = False
    shuffled: bool = False


_TREES = "trees_"
VARIANTS = {
    "forest": Variant(),
    "with_chisq": Variant((*FEATURES, "reduced_chisq")),
    "with_reweighted_snr": Variant((*FEATURES, "reweighted_snr")),
    "snr_and_chisq": Variant(("snr", "reduced_chisq")),
    "random_folds": Variant(random_folds=True),
    "shuffled_labels": Variant(shuffled=True),
}


@dataclass(frozen=True)
class Training:
    """One detector's triggers, their folds, and where their out-of-fold scores are stored."""

    singles: Singles
    detector: str
    events: Floats
    """The sorted GPS times of significant candidates, which must not be learned as noise."""
    settings: ForestSettings
    stage: Stage

    @property
    def triggers(self) -> Columns:
        """All of them. Only a worker should ask."""
        return self.singles.load(self.detector)

    @property
    def usable(self) -> Booleans:
        """Which of the triggers may be learned from, and judged by."""
        return trustworthy(self.triggers, self.events)

    @property
    def folds(self) -> Folds:
        """The same for all detectors."""
        return Folds(self.singles.guard, self.settings.seed)

    @property
    def recipe(self) -> Recipe:
        """The forest that the settings ask for."""
        settings = self.settings
        return Recipe(tuple(FEATURES), settings.trees, settings.leaf_size, settings.signal_weight)

    @property
    def variants(self) -> list[str]:
        """Those that the settings ask for."""
        return list(VARIANTS) if self.settings.study else ["forest"]

    def repeats(self, variant: str = "forest") -> range:
        """Shuffled labels grow deep, slow trees, and one repeat shows that they teach nothing."""
        return range(1 if VARIANTS[variant].shuffled else self.settings.repeats)

    def split(self, repeat: int, fold: int, at_random: bool = False) -> Split:
        """The triggers to learn from, and those to score."""
        if at_random:
            train, test = self.folds.at_random(self.triggers["injected"], repeat, fold)
        else:
            train, test = self.folds.by_time(self.triggers["gps"], repeat, fold)
        return train & self.usable, test

    def census(self) -> dict[str, int]:
        """All `rows`, the usable `noise` and `signals`, and the fewest of each for any fold."""
        injected, usable = self.triggers["injected"], self.usable
        learned = [self.split(repeat, fold)[0] for repeat in self.repeats() for fold in BOTH_FOLDS]
        counts = {"rows": len(usable)}
        for name, rows in (("noise", ~injected), ("signals", injected)):
            counts[name] = int(np.sum(rows & usable))
            counts[f"fewest_{name}"] = int(min(np.sum(rows & train) for train in learned))
        return counts

    def part_name(self, variant: str, repeat: int, fold: int) -> str:
        """What the stage calls a `score_fold`."""
        return f"{self.detector}-{variant}-{repeat}-{fold}"

    def score_fold(self, variant: str, repeat: int, fold: int) -> Columns:
        """Fit without one fold. Gives its `rows`, their `score`, and features' `importance`."""
        features, random_folds, shuffled = VARIANTS[variant]
        train, test = self.split(repeat, fold, random_folds)
        trees, importance = fit_forest(
            select_rows(self.triggers, train), replace(self.recipe, features=features),
            [self.settings.seed, repeat, fold], shuffled,
        )  # fmt: skip
        score = trees.score(feature_matrix(self.triggers, features)[test])
        scores_spare = self.singles.spare.get(self.detector) and (variant, repeat) == ("forest", 0)
        kept = {_TREES + name: own for name, own in vars(trees).items() if scores_spare}
        return {"rows": np.packbits(test), "score": score, "importance": importance} | kept

    def score_spare(self, triggers: Columns) -> Floats:
        """Of some of `Singles.spare`, each by the first repeat's forest that left out its fold."""
        scores, features = np.empty(len(triggers["gps"])), feature_matrix(triggers, list(FEATURES))
        for fold, fitted in zip(BOTH_FOLDS, self.fitted("forest", 0), strict=True):
            trees = {name.removeprefix(_TREES): fitted[name] for name in fitted if _TREES in name}
            _, test = self.folds.by_time(triggers["gps"], 0, fold)
            scores[test] = Trees.joined([trees]).score(features[test])
        return scores

    def fitted(self, variant: str, repeat: int) -> list[Columns]:
        """What `score_fold` gave for each fold."""
        names = (self.part_name(variant, repeat, fold) for fold in BOTH_FOLDS)
        return [load_table(self.stage.table_path(name)) for name in names]

    def scores(self, variant: str = "forest") -> Floats:
        """Every trigger's out-of-fold score, shaped (repeats, triggers)."""
        scores = np.empty((len(self.repeats(variant)), len(self.triggers["gps"])))
        for repeat, row in enumerate(scores):
            for fold in self.fitted(variant, repeat):
                row[np.unpackbits(fold["rows"], count=len(row)).view(bool)] = fold["score"]
        return scores
