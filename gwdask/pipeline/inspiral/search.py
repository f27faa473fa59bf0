"""The templated search, from whitened strain to candidates."""

from pathlib import Path

from distributed import Client
from igwn_segments.utils import vote

from gwdask.arrays import select_rows
from gwdask.config.inspiral import InspiralSettings
from gwdask.config.run import Config
from gwdask.config.section import PSD
from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.pipeline.data.qtransform import find_q_triggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections import table as injection_stage
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.bank import obtain_bank
from gwdask.pipeline.inspiral.bank_files import read_bank, read_record, write_bank
from gwdask.pipeline.inspiral.candidates import candidate_table, rank_events
from gwdask.pipeline.inspiral.coincidence import Events, Pairing
from gwdask.pipeline.inspiral.forecast import forecast_inspiral
from gwdask.pipeline.inspiral.forest.singles import describe_triggers
from gwdask.pipeline.inspiral.forest.stage import run_forest
from gwdask.pipeline.inspiral.injections import InjectionResult, analyse_injections
from gwdask.pipeline.inspiral.matched_filter import BankFilter, filter_strain
from gwdask.pipeline.inspiral.partners import PartnerSearch
from gwdask.pipeline.inspiral.plan import InspiralPlan, check_ranking, plan_inspiral
from gwdask.pipeline.inspiral.profile import STAGE, Profile, profile_bank
from gwdask.pipeline.inspiral.ranking import Ranker
from gwdask.pipeline.inspiral.recovery import Recovery, rank_injections
from gwdask.pipeline.inspiral.result import InspiralResult
from gwdask.pipeline.inspiral.scores import Statistic, score_triggers
from gwdask.pipeline.inspiral.triggers import cluster_over_bank
from gwdask.pipeline.search import Forecast, Inputs, Live, Plan, Search
from gwdask.pipeline.storage.stage import Stage, discard
from gwdask.pipeline.storage.tables import (
    CLUSTERED_TRIGGERS,
    DETECTIONS,
    Q_TRIGGERS,
    SCORED_TRIGGERS,
    TRIGGERS,
)
from gwdask.ranking.forest_model import load_model
from gwdask.signals.noise_curves import absolute_curve, curve_fingerprint


class InspiralSearch(Search):
    """The matched filter, with the forest beside it."""

    name = "inspiral"
    categories = "CBC"
    folders = (name,)
    published = (DETECTIONS.path,)

    def check(self) -> None:
        """The bank, the ranking and any models."""
        if isinstance(bank := self.config.inspiral.bank, Path):
            read_bank(bank)
        for curve in self._noise_curves():
            curve_fingerprint(curve)
        check_ranking(self.config)
        if self.config.forest.model:
            load_model(self.config.forest.model)

    def files_for_workers(self) -> list[Path]:
        """The noise curves that a bank is placed for."""
        files = (Path(absolute_curve(own).removeprefix(PSD)) for own in self._noise_curves())
        return [own for own in files if own.is_absolute()]

    def require_data(self, live: Live) -> None:
        """One detector will do, but several must overlap."""
        if len(live) > 1 and not abs(vote(live.values(), 2)):
            spans = (f"{name} GPS {own[0][0]:.0f}-{own[-1][1]:.0f}" for name, own in live.items())
            raise InputError(
                f"The detectors' usable data never overlap in time ({', '.join(spans)}). "
                "Give data of the same time, or of one detector alone."
            )

    def forecast(self, live: Live, chunks: int) -> Forecast:
        """With the placing of a bank that is not in the cache."""
        return forecast_inspiral(self.config, live, chunks)

    def plan(self, client: Client, inputs: Inputs) -> list[Plan]:
        """This places the bank, if need be."""
        settings, folder = self.config.inspiral, inputs.run.folder
        path = obtain_bank(client, settings.bank, settings.approximant, settings.f_low, folder)
        bank = read_bank(path)
        plan = plan_inspiral(self.config, inputs.whitened, bank, inputs.origins)

        def carry_out() -> InspiralResult:
            write_bank(inputs.run.bank, bank, read_record(path))
            return search_inspiral(client, self.config, inputs, plan, path)

        return [Plan(plan.notes, carry_out)]

    def _noise_curves(self) -> list[str]:
        bank = self.config.inspiral.bank
        parts = bank if isinstance(bank, tuple) else [bank]
        return [own.noise_curve for own in parts if not isinstance(own, Path)]


def search_inspiral(
    client: Client, config: Config, inputs: Inputs, plan: InspiralPlan, bank_path: Path
) -> InspiralResult:
    """Carry out the `plan`, which was made for the bank at `bank_path`."""
    whitened, folder, simulated = inputs.whitened, inputs.run.folder, inputs.simulated
    settings, detectors, work = config.inspiral, whitened.detectors, folder / "inspiral"
    blind = config.blind
    bank, clean, stages = _find_triggers(client, config, whitened, plan, folder, simulated)
    slices = len(plan.templates.slices)
    profile = profile_bank(client, whitened, bank, slices, settings.prior, work / STAGE / "bank")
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
    pairing = Pairing(
        scored, detectors, plan.ring, plan.slide_seconds, ranking.statistic.terms,
        settings.single_threshold, work / "coincidence", blind=blind,
    )  # fmt: skip
    events = pairing.find(client)
    ranked = rank_events(events, plan.observing_seconds, plan.coincident_seconds)
    ranked = select_rows(ranked, slice(0 if blind else None))
    background = None
    if blind:
        counting, background = pairing.background_curve(client, events.singles)
        stages.append(counting)
    candidates = candidate_table(ranked, detectors, plan.templates, settings.approximant, simulated)
    stages += [profile.stage, *ranking.stages, scored.stage, pairing.stage]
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
        name=InspiralSearch.name, ranked_by=ranking.statistic.name, candidates=candidates,
        recovered=recovered, background=background, background_years=plan.background_years,
        live={name: whitened.live_segments(name) for name in detectors},
        stages=[*stages, singles.stage, *forest.stages],
        notes=(injections.notes if injections else []) + ranking.notes + forest.notes,
        observing_seconds=plan.observing_seconds, clusters=clean.clusters, config=config,
        inputs=inputs, plan=plan, bank=bank_path, clean=clean, injections=injections,
        partners=account, model=ranking.model, events=events, forest=forest,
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
                events.pairing.detectors, name, work / "scored" / f"pass-{number}", simulated,
            )
        )  # fmt: skip
        stages += [scored[-1].stage, *([partners.triggers.stage] if partners else [])]
    recovery = rank_injections(client, injections, scored, events, plan.observing_seconds, folder)
    return Recovery(recovery.table, stages + recovery.stages)
