"""The templated search, from whitened strain to candidates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from distributed import Client
from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.templates import Templates, affordable_threshold, fit_templates
from gwdask.pipeline.candidates import candidate_table, rank_events
from gwdask.pipeline.coincidence import find_coincidences
from gwdask.pipeline.features import Analysis, describe_triggers
from gwdask.pipeline.forest import ForestResult, run_conditions, run_forest
from gwdask.pipeline.injection_plan import InjectionPlan, plan_injections
from gwdask.pipeline.injection_recovery import rank_injections
from gwdask.pipeline.injections import FOLDER, InjectionResult, analyse_injections
from gwdask.pipeline.matched_filter import filter_strain
from gwdask.pipeline.qtransform import find_q_triggers
from gwdask.pipeline.stage import Stage, discard
from gwdask.pipeline.tables import CLUSTERED_TRIGGERS, Q_TRIGGERS, TRIGGERS
from gwdask.pipeline.triggers import cluster_over_bank
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.ranking.model import Conditions, require_fit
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

    @property
    def background_years(self) -> float:
        """The live time of all slides."""
        return float(self.slide_seconds.sum() / YEAR)

    @property
    def coincident_seconds(self) -> float:
        """The time in which two or more detectors are live."""
        return self.ring.zero_lag_seconds if self.ring else 0.0


@dataclass(frozen=True)
class InspiralResult:
    """What the search found."""

    candidates: Columns
    events: Columns
    """Row for row, each detector's trigger: see `gwdask.pipeline.coincidence.Events`."""
    removed_from_background: int
    clean: Analysis
    injections: InjectionResult | None
    recovered: Columns | None
    """The columns of `INJECTIONS`."""
    forest: ForestResult
    stages: list[Stage]

    @property
    def notes(self) -> list[str]:
        """What became of the injections and the forest."""
        return (self.injections.notes if self.injections else []) + self.forest.notes

    def analysis_of(self, injection: int) -> Analysis:
        """The triggers of the strain that holds this row of the injections, or none for -1."""
        if injection < 0 or not self.injections:
            return self.clean
        own = self.injections.passes[self.injections.table["pass"][injection]]
        return Analysis(own.triggers, own.q_triggers)


def require_overlap(segments: dict[str, segmentlist]) -> None:
    """Raise `InputError` if there are several detectors, and no two are ever live together."""
    if len(segments) > 1 and not abs(vote(segments.values(), 2)):
        spans = (
            f"{name} GPS {live[0][0]:.0f}-{live[-1][1]:.0f}" for name, live in segments.items()
        )
        raise InputError(
            f"The detectors' usable data never overlap in time ({', '.join(spans)}). "
            "Give data of the same time, or of one detector alone."
        )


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
    return InspiralPlan(
        templates, threshold, ring, slide_seconds, observing, injections, conditions, notes
    )


def search_inspiral(
    client: Client,
    config: Config,
    whitened: WhitenedStrain,
    plan: InspiralPlan,
    folder: Path,
    simulated: bool,
) -> InspiralResult:
    """Carry out `plan`, in the run `folder`."""
    settings, detectors, binaries = config.inspiral, whitened.detectors, plan.templates.binaries
    clusters = find_q_triggers(
        client, whitened, config.qtransform, folder / Q_TRIGGERS.path, simulated
    )
    triggers = filter_strain(
        client, whitened, plan.templates, settings.approximant, plan.threshold,
        folder / TRIGGERS.path, simulated,
    )  # fmt: skip
    stages = [triggers.stage, clusters.stage]
    clustered = folder / CLUSTERED_TRIGGERS.path
    if window := settings.cluster_window:
        stages.append(cluster_over_bank(client, triggers, detectors, window, clustered, simulated))
    else:
        discard(clustered)
    events = find_coincidences(
        client, triggers, detectors, plan.ring, plan.slide_seconds, settings,
        binaries.mass1 + binaries.mass2, folder / "inspiral" / "coincidence",
    )  # fmt: skip
    ranked = rank_events(events, plan.observing_seconds, plan.coincident_seconds)
    candidates = candidate_table(ranked, detectors, binaries, settings.approximant, simulated)
    stages.append(events.stage)

    injections = recovered = None
    if plan.injections:
        injections = analyse_injections(
            client, config, whitened, plan.injections, plan.templates, plan.threshold, folder,
            simulated,
        )  # fmt: skip
        recovery = rank_injections(client, injections, events, plan.observing_seconds, folder)
        stages, recovered = stages + injections.stages + recovery.stages, recovery.table
    else:
        discard(folder / FOLDER)
    clean = Analysis(triggers, clusters)
    singles = describe_triggers(
        client, clean, injections, detectors, plan.templates, settings,
        folder / "inspiral" / "features",
    )  # fmt: skip
    forest = run_forest(client, config, singles, candidates, plan.conditions, folder, simulated)
    stages += [singles.stage, *forest.stages]
    return InspiralResult(
        candidates, ranked, events.rates.removed, clean, injections, recovered, forest, stages
    )
