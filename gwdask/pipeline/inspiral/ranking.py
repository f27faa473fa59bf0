"""Choosing the templated search's ranking, and making it."""

from dataclasses import dataclass, replace

import numpy as np
from distributed import Client

from gwdask.arrays import Floats, Integers, digest
from gwdask.config.inspiral import InspiralSettings
from gwdask.inspiral.coincidence import coincidence_windows, timing_slacks
from gwdask.inspiral.terms import LIKELIHOOD, PRODUCTION, Terms, likelihood_terms, quadrature_terms
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.plan import SHORTEST_DATA
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.coincidence import Pairing, event_times
from gwdask.pipeline.inspiral.extensions import OwnStatistic
from gwdask.pipeline.inspiral.injections import InjectionResult
from gwdask.pipeline.inspiral.learning import FEWEST_SIGNALS, VERSIONS, Learned, train_trees
from gwdask.pipeline.inspiral.partners import Partners
from gwdask.pipeline.inspiral.plan import InspiralPlan
from gwdask.pipeline.inspiral.production import fit_templates_noise
from gwdask.pipeline.inspiral.profile import STAGE, Profile
from gwdask.pipeline.inspiral.scores import Statistic, score_triggers, squared_reweighted_snr
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.labels import SIGNIFICANT_RATE
from gwdask.ranking.trigger_model import FORMAT, TriggerModel, load_trigger_model
from gwdask.significance.slides import YEAR

# Enough to tell which events are rarer than one a year.
_FIRST_PASS_YEARS = 5
# In short data, an event with fewer louder ones in all the slides is taken for a signal too.
_BARELY_COUNTED = 2
_FALLBACK = (
    "The production statistic ranks the coincidences. Training needs {}; or name another run's "
    "model in inspiral.model."
)


@dataclass(frozen=True)
class Ranking:
    """The run's statistic, and how it came about."""

    statistic: Statistic
    stages: list[Stage]
    notes: list[str]
    model: TriggerModel | None = None


@dataclass(frozen=True)
class Ranker:
    """All that a ranking can be made from."""

    settings: InspiralSettings
    plan: InspiralPlan
    whitened: WhitenedStrain
    profile: Profile
    clean: Analysis
    partners: Partners | None
    injections: InjectionResult | None
    folder: Location
    """The run's."""
    blind: bool

    def make(self, client: Client) -> Ranking:
        """The one that the settings name, or else the best that the data allow."""
        settings, plan, profile = self.settings, self.plan, self.profile
        if not settings.model or settings.model.resolve() != self._model_path.resolve():
            self._model_path.unlink(missing_ok=True)
        terms = quadrature_terms(self._windows())
        classical = Statistic("reweighted", "", squared_reweighted_snr, terms)
        if settings.ranking == "reweighted" or plan.ring is None:
            return Ranking(classical, [], [])
        if plan.statistic:
            scores = OwnStatistic(plan.statistic, self.whitened, profile).scores
            return Ranking(Statistic("own", plan.statistic.key, scores, terms), [], [])
        untrained = Learned(self.whitened, profile, plan.features)
        may_learn = settings.ranking != "production"
        if may_learn and settings.model:
            note = f"The model {settings.model} ranks the coincidences."
            return self._learned(untrained, load_trigger_model(settings.model), [], [note])
        if may_learn and not settings.trees:
            return self._learned(untrained, None, [], [])

        (stages, masked, singles), notes = self._first_pass(client, classical), []
        if may_learn and self.injections:
            stage, folds, model = train_trees(
                client, untrained, self.clean, self.injections, plan.threshold, masked,
                settings.trees, plan.ranking_conditions, self._work("training"),
            )  # fmt: skip
            stages.append(stage)
            if isinstance(model, TriggerModel):
                return self._learned(replace(untrained, folds=folds), model, stages, [])
            notes = [
                _FALLBACK.format(
                    f"{FEWEST_SIGNALS} injections' triggers in each fold, and one has {model:.0f}"
                )
            ]
        elif (
            settings.ranking == "learned"
            or plan.features
            or (may_learn and plan.observing_seconds >= SHORTEST_DATA)
        ):
            notes = [_FALLBACK.format("injections for this search")]
        notes += ["So inspiral.features are not used."] * bool(plan.features)
        fits = fit_templates_noise(
            client, self.clean.triggers, plan.threshold, np.sort(np.append(masked, singles)),
            plan.templates.binaries, profile, self.whitened, self._work("fits"),
        )  # fmt: skip
        statistic = Statistic("production", fits.stage.key, fits.scores, self._terms(PRODUCTION))
        return Ranking(statistic, [*stages, fits.stage], notes)

    @property
    def _model_path(self) -> Location:
        return self.folder / FORMAT.saved_as

    def _learned(
        self, learned: Learned, model: TriggerModel | None, stages: list[Stage], notes: list[str]
    ) -> Ranking:
        if model:
            model.save(self._model_path)
            learned = replace(learned, model=self._model_path)
        trees = model and digest(*(own.trees for own in model.folds))
        key = content_key(
            VERSIONS,
            self.profile.stage.key,
            trees,
            bool(learned.folds),
            [own.key for own in learned.extensions],
        )
        statistic = Statistic("learned", key, learned.scores, self._terms(LIKELIHOOD))
        return Ranking(statistic, stages, notes, model)

    def _terms(self, kind: int) -> Terms:
        return likelihood_terms(kind, self.profile.detectors, self._windows(), self.profile.load())

    def _windows(self) -> Integers:
        binaries = self.plan.templates.binaries
        slacks = timing_slacks(binaries.mass1 + binaries.mass2, self.settings.timing_slack)
        return coincidence_windows(self.profile.detectors, slacks)

    def _work(self, name: str) -> Location:
        return self.folder / "inspiral" / STAGE / name

    def _first_pass(
        self, client: Client, classical: Statistic
    ) -> tuple[list[Stage], Floats, Floats]:
        """The sorted GPS times of likely signals, and those of each detector's loudest single."""
        plan, detectors = self.plan, self.profile.detectors
        slides = np.searchsorted(np.cumsum(plan.slide_seconds), _FIRST_PASS_YEARS * YEAR) + 1
        scored = score_triggers(
            client, classical, self.clean, self.partners, detectors, STAGE,
            self._work("first-scores"), simulated=False,
        )  # fmt: skip
        pairing = Pairing(
            scored, detectors, plan.ring, plan.slide_seconds[:slides], classical.terms,
            self.settings.single_threshold, self._work("first-pass"), STAGE, self.blind,
        )  # fmt: skip
        events = pairing.find(client)
        # So few years remove no loud signal from the background, where it would hide the others.
        rarest = _BARELY_COUNTED * YEAR / float(pairing.slide_seconds.sum())
        likely = events.rates.exclusive < max(SIGNIFICANT_RATE, rarest)
        masked = np.sort(event_times(events.coincidences)[likely])
        singles = [gps[np.isfinite(gps)][:1] for gps in events.singles["gps"].T]
        return [scored.stage, pairing.stage], masked, np.concatenate(singles)
