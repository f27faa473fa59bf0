"""The templated search, from whitened strain to candidates."""

from dataclasses import dataclass

from distributed import Client

from gwdask.arrays import Columns, select_rows
from gwdask.config.inspiral import InspiralSettings
from gwdask.config.run import Config
from gwdask.paths import Location
from gwdask.pipeline import injections as injection_stage
from gwdask.pipeline.candidates import candidate_table, rank_events
from gwdask.pipeline.coincidence import Events, Search
from gwdask.pipeline.features import Analysis, describe_triggers
from gwdask.pipeline.forest import ForestResult, run_forest
from gwdask.pipeline.injection_recovery import Recovery, rank_injections
from gwdask.pipeline.injections import InjectionResult, analyse_injections
from gwdask.pipeline.inspiral_partners import PartnerSearch
from gwdask.pipeline.inspiral_plan import InspiralPlan
from gwdask.pipeline.inspiral_profile import STAGE, Profile, profile_bank
from gwdask.pipeline.inspiral_ranking import Ranker, Ranking
from gwdask.pipeline.inspiral_scores import Statistic, score_triggers
from gwdask.pipeline.matched_filter import BankFilter, filter_strain
from gwdask.pipeline.qtransform import find_q_triggers
from gwdask.pipeline.stage import Stage, discard
from gwdask.pipeline.tables import CLUSTERED_TRIGGERS, Q_TRIGGERS, SCORED_TRIGGERS, TRIGGERS
from gwdask.pipeline.triggers import cluster_over_bank
from gwdask.pipeline.whitened import WhitenedStrain


@dataclass(frozen=True)
class InspiralResult:
    """What the search found."""

    candidates: Columns
    events: Columns
    """Row for row, each detector's trigger: see `gwdask.pipeline.coincidence.Events`."""
    removed_from_background: int
    background: Columns | None
    """In a blind run, the `rank` and `far` of `BACKGROUND`."""
    clean: Analysis
    search: Search
    ranking: Ranking
    partners: dict[str, int] | None
    """The numbers of `seeds` and of quiet `triggers`."""
    injections: InjectionResult | None
    recovered: Columns | None
    """The columns of `INJECTIONS`."""
    forest: ForestResult
    stages: list[Stage]

    @property
    def notes(self) -> list[str]:
        """What became of the injections, the ranking and the forest."""
        injected = self.injections.notes if self.injections else []
        return injected + self.ranking.notes + self.forest.notes

    def analysis_of(self, injection: int) -> Analysis:
        """The triggers of the strain that holds this row of the injections, or none for -1."""
        if injection < 0 or not self.injections:
            return self.clean
        own = self.injections.passes[self.injections.table["pass"][injection]]
        return Analysis.of(own)


def search_inspiral(
    client: Client,
    config: Config,
    whitened: WhitenedStrain,
    plan: InspiralPlan,
    folder: Location,
    simulated: bool,
) -> InspiralResult:
    """Carry out `plan`, in the run `folder`."""
    settings, detectors, work = config.inspiral, whitened.detectors, folder / "inspiral"
    blind = config.blind
    bank, clean, stages = _find_triggers(client, config, whitened, plan, folder, simulated)
    profile = profile_bank(client, whitened, plan.templates, settings, work / STAGE / "bank")
    partners = account = None
    if (deeper := _partner_search(settings, whitened, plan, bank, profile)) and plan.ring:
        slides = len(plan.slide_seconds)
        partners = deeper.in_slides(client, clean.triggers, plan.ring, slides, work / "partners")
        stages.append(partners.triggers.stage)
        account = {"seeds": len(partners.seeds["gps"]), "triggers": len(partners.triggers)}
    else:
        discard(work / "partners")
    injections = recovered = None
    if plan.injections:
        injections = analyse_injections(
            client, config, whitened, plan.injections, plan.templates, plan.threshold, folder,
            simulated,
        )  # fmt: skip
    else:
        discard(folder / injection_stage.FOLDER)

    ranker = Ranker(settings, plan, whitened, profile, clean, partners, injections, folder, blind)
    ranking = ranker.make(client)
    scored = score_triggers(
        client, ranking.statistic, clean, partners, detectors, STAGE,
        folder / SCORED_TRIGGERS.path, simulated,
    )  # fmt: skip
    search = Search(
        scored, detectors, plan.ring, plan.slide_seconds, ranking.statistic.terms,
        settings.single_threshold, work / "coincidence", blind=blind,
    )  # fmt: skip
    events = search.find(client)
    ranked = rank_events(events, plan.observing_seconds, plan.coincident_seconds)
    ranked = select_rows(ranked, slice(0 if blind else None))
    background = None
    if blind:
        counting, background = search.background_curve(client, events.singles)
        stages.append(counting)
    candidates = candidate_table(ranked, detectors, plan.templates, settings.approximant, simulated)
    stages += [profile.stage, *ranking.stages, scored.stage, search.stage]
    if injections:
        recovered, more = _recover(
            client, injections, deeper, ranking.statistic, events, plan, folder, simulated
        )
        stages += injections.stages + more

    singles = describe_triggers(client, clean, injections, profile, work / "features")
    forest = run_forest(
        client, config, singles, candidates, plan.conditions, folder, simulated, bool(injections)
    )
    return InspiralResult(
        candidates, ranked, events.rates.removed, background, clean, search, ranking, account,
        injections, recovered, forest, [*stages, singles.stage, *forest.stages],
    )  # fmt: skip


def _find_triggers(
    client: Client, config: Config, whitened: WhitenedStrain, plan: InspiralPlan, folder: Location,
    simulated: bool,
) -> tuple[BankFilter, Analysis, list[Stage]]:  # fmt: skip
    clusters = find_q_triggers(
        client, whitened, config.qtransform, folder / Q_TRIGGERS.path, simulated
    )
    bank, triggers = filter_strain(
        client, whitened, plan.templates, config.inspiral.approximant, plan.threshold,
        folder / TRIGGERS.path, simulated,
    )  # fmt: skip
    stages, path = [triggers.stage, clusters.stage], folder / CLUSTERED_TRIGGERS.path
    if window := config.inspiral.cluster_window:
        detectors = whitened.detectors
        stages.append(cluster_over_bank(client, triggers, detectors, window, path, simulated))
    else:
        discard(path)
    return bank, Analysis(triggers, clusters), stages


def _partner_search(
    settings: InspiralSettings, whitened: WhitenedStrain, plan: InspiralPlan, bank: BankFilter,
    profile: Profile,
) -> PartnerSearch | None:  # fmt: skip
    least = settings.partner_threshold
    if plan.ring is None or least is None or least >= plan.threshold:
        return None
    return PartnerSearch(whitened, bank, profile, least, settings.seed_interval)


def _recover(
    client: Client, injections: InjectionResult, deeper: PartnerSearch | None,
    statistic: Statistic, events: Events, plan: InspiralPlan, folder: Location, simulated: bool,
) -> Recovery:  # fmt: skip
    """Take the injections' triggers down the road that those of the clean strain took."""
    name, work = injection_stage.STAGE, folder / injection_stage.FOLDER
    scored, stages = [], []
    for number, own in enumerate(injections.passes):
        looked = work / "partners" / f"pass-{number}"
        partners = (
            deeper.of_injections(client, own, injections.table, name, looked) if deeper else None
        )
        scored.append(
            score_triggers(
                client, statistic, Analysis.of(own), partners,
                events.search.detectors, name, work / "scored" / f"pass-{number}", simulated,
            )
        )  # fmt: skip
        stages += [scored[-1].stage, *([partners.triggers.stage] if partners else [])]
    recovery = rank_injections(client, injections, scored, events, plan.observing_seconds, folder)
    return Recovery(recovery.table, stages + recovery.stages)
