"""Fitting the templated search to the data, before any of its work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from igwn_segments.utils import vote

from gwdask.arrays import Floats
from gwdask.config.inspiral import InspiralSettings
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.templates import Templates, affordable_threshold, fit_templates
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.plan import InjectionPlan, plan_injections, sets_of
from gwdask.pipeline.inspiral.extensions import Extension
from gwdask.ranking import features
from gwdask.ranking.forest_model import Conditions, require_fit
from gwdask.ranking.trigger_features import FEATURES
from gwdask.ranking.trigger_model import load_trigger_model, require_trigger_fit
from gwdask.significance.slides import YEAR, Ring, build_ring, shortfall


@dataclass(frozen=True)
class InspiralPlan:
    """What the search will do. Making it finds all that is wrong with the input."""

    templates: Templates
    threshold: float
    ring: Ring | None
    """None for a single detector."""
    slide_seconds: Floats
    observing_seconds: float
    """The time in which any detector is live."""
    injections: InjectionPlan
    conditions: Conditions
    notes: list[str]
    features: tuple[Extension, ...] = ()
    statistic: Extension | None = None

    @property
    def ranking_conditions(self) -> Conditions:
        """What a model of the ranking must have in common with this run."""
        names = (*FEATURES, *(own.name for own in self.features))
        code = {f"the code of {own.name}": own.key for own in self.features}
        update = {"features": names, "settings": self.conditions.settings | code}
        return self.conditions.model_copy(update=update)

    @property
    def background_years(self) -> float:
        """The live time of all slides."""
        return float(self.slide_seconds.sum() / YEAR)

    @property
    def coincident_seconds(self) -> float:
        """The time in which two or more detectors are live."""
        return self.ring.zero_lag_seconds if self.ring else 0.0


def check_ranking(config: Config) -> None:
    """Raise `InputError` for a ranking that no data could give."""
    settings = config.inspiral
    names = [*FEATURES, *(own.name for own in _extensions(settings)[0])]
    if len(set(names)) < len(names):
        raise InputError(f"There are two features named {max(names, key=names.count)}.")
    if settings.statistic and (settings.ranking or settings.features or settings.model):
        raise InputError("With inspiral.statistic there can be no ranking, features or model.")
    if settings.features and (settings.ranking not in (None, "learned") or not settings.trees):
        raise InputError("Only the trees of the learned ranking take inspiral.features.")
    if settings.model:
        load_trigger_model(settings.model)
    elif (
        (settings.ranking == "learned" or settings.features)
        and settings.trees
        and not sets_of(config, "inspiral")
    ):
        raise InputError(
            "The learned inspiral.ranking needs injections to train it, or inspiral.model."
        )


def _extensions(settings: InspiralSettings) -> tuple[tuple[Extension, ...], Extension | None]:
    statistic = Extension.of(settings.statistic) if settings.statistic else None
    return tuple(map(Extension.of, settings.features)), statistic


def plan_inspiral(
    config: Config, whitened: WhitenedStrain, bank: Bank, origins: list[str]
) -> InspiralPlan:
    """Fit the bank, the threshold, the slides and the injections to the data of these `origins`."""
    settings, detectors = config.inspiral, whitened.detectors
    live = [whitened.live_segments(name) for name in detectors]
    spans = {name: whitened.spans(name) for name in detectors}
    templates = fit_templates(
        bank,
        settings.approximant,
        settings.f_low,
        max(map(whitened.f_high, detectors)),
        max(abs(span) for segments in spans.values() for span in segments),
    )
    threshold = settings.snr_threshold or affordable_threshold(len(templates), max(map(abs, live)))

    notes = list(templates.notes)
    ring = build_ring(live, config.background.step)
    slide_seconds = ring.slides_for(config.background.years * YEAR) if ring else np.empty(0)
    if ring is None:
        notes.append("With one detector there are no coincidences, and no time slides.")
    elif not slide_seconds.any():
        raise InputError(
            f"The detectors overlap for {ring.zero_lag_seconds:.3g} s, which is too short for any "
            f"time slide of {config.background.step:g} s (background.step)."
        )
    else:
        years = config.background.years
        notes += shortfall("inspiral", ring.zero_lag_seconds, float(slide_seconds.sum()), years)
    conditions = run_conditions(config, spans, templates, threshold, origins)
    if config.forest.model:
        require_fit(config.forest.model, conditions)
    injections, observing = plan_injections(config, whitened, "inspiral"), abs(vote(live, 1))
    notes += injections.notes
    plan = InspiralPlan(
        templates, threshold, ring, slide_seconds, observing, injections, conditions, notes,
        *_extensions(settings),
    )  # fmt: skip
    if settings.model and settings.ranking in (None, "learned"):
        require_trigger_fit(settings.model, plan.ranking_conditions)
    return plan


def run_conditions(
    config: Config,
    segments: Mapping[str, Iterable[tuple[int, int]]],
    templates: Templates,
    threshold: float,
    origins: list[str],
) -> Conditions:
    """What a model must have in common with this run to score it."""
    chirp_masses = templates.binaries.chirp_mass[np.concatenate(templates.slices)]
    settings = {
        "the features' version": features.VERSION,
        "the least SNR": max(threshold, features.LEAST_SNR),
        "inspiral.f_low": config.inspiral.f_low,
        "inspiral.approximant": config.inspiral.approximant,
        "conditioning.sample_rate": config.conditioning.sample_rate,
        "conditioning.gate_snr": config.conditioning.gate_snr,
    } | {f"qtransform.{name}": value for name, value in config.qtransform}
    return Conditions(
        features=tuple(features.FEATURES),
        settings=settings,
        chirp_masses=(chirp_masses.min(), chirp_masses.max()),
        templates=len(chirp_masses),
        origins=origins,
        segments={name: [(start, end) for start, end in own] for name, own in segments.items()},
    )
