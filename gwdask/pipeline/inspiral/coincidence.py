"""The coincidence stage: loud single triggers, then zero lag, then the slides, all in tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from distributed import Client

from gwdask.arrays import Booleans, Columns, Floats, Integers, concatenate_rows, digest, select_rows
from gwdask.cluster.watch import gathering_background, show_rates, want_background
from gwdask.clustering import least_nearby
from gwdask.inspiral.coincidence import arrange, find_events
from gwdask.inspiral.terms import Terms
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.thinning import thin
from gwdask.pipeline.inspiral.triggers import TRIGGERS_IN_TASK, Triggers
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.significance.background import (
    Background,
    Rates,
    combination_exposures,
    merge,
    ranks_above,
    slide_rounds,
    tally,
)
from gwdask.significance.slides import EVENT_WINDOW, SECOND, YEAR, Ring, Trimmed, microseconds
from gwdask.significance.tiles import Load, Tile, accumulate

_VERSION = 5
# A round that would read the triggers so many times over is faster on a thinned copy.
_MOST_READINGS = 4
# A background's curve starts at this event of the fewest of these slides that have as many.
_QUIET_EVENT, _FEW_SLIDES = 100, (1, 30, 1000)
_SINGLES, _EVENTS, _TERMS = "singles.npz", "events.npz", "terms.npz"
_KEPT = ("gps", "snr", "phase", "reweighted_snr", "sigma")
"""What an event keeps of each detector's trigger, in a column for each detector; NaN if none."""
Sieve = Callable[[Columns], Booleans]


@dataclass(frozen=True)
class Events:
    """Zero-lag events, loudest first, with the columns `rank`, `template` and those of `_KEPT`."""

    singles: Columns
    """Each detector's loud triggers, with or without partners. Their `peak_snr` is the highest
    SNR of any template at that moment."""
    coincidences: Columns
    rates: Rates
    """Of the coincidences."""
    pairing: Pairing
    """What found them, for measuring other events against the same background."""


@dataclass(frozen=True)
class Pairing:
    """Scored triggers, and how they are paired."""

    triggers: Triggers
    detectors: list[str]
    ring: Ring | None
    slide_seconds: Floats
    """The live time of each slide."""
    terms: Terms
    single_threshold: float
    folder: Location
    name: str = "coincidence"
    blind: bool = False
    """Then `find` pairs nothing in zero lag."""

    @cached_property
    def stage(self) -> Stage:
        """Asking for more or fewer slides of the same triggers keeps the tiles that still fit."""
        cuts = self.ring and self.ring.step, self.single_threshold
        terms = digest(*map(np.asarray, self.terms))
        key = content_key(_VERSION, self.triggers.stage.key, self.triggers.blocks(), *cuts, terms)
        return Stage(self.name, self.folder, key)

    @cached_property
    def seconds_by_combination(self) -> Floats:
        """Of all the slides: see `Ring.seconds_by_combination`."""
        assert self.ring
        return self.ring.seconds_by_combination(range(1, len(self.slide_seconds) + 1))

    def find(self, client: Client) -> Events:
        """The events, with their false-alarm rates."""
        singles = self.singles(client)
        events = self.pairs(client, singles, range(0 if self.blind else 1))
        want_background("inspiral", float(self.slide_seconds.sum()) / YEAR)
        rates = self.rates(client, self.stage, events["rank"], events.get("time", np.empty(0, int)))
        return Events(singles, events, rates, self)

    def singles(self, client: Client) -> Columns:
        """Those of `Events`. Pairing needs them stored, so this comes first."""
        least = self.single_threshold
        parts = {
            f"singles-{index}": Covering(
                partial(_find_singles, near, self.detectors, block, least), self.detectors, *block
            )
            for index, block in enumerate(self.triggers.blocks())
            for near in [self.triggers.touching([(block[0] - 3, block[1] + 3)])]
        }
        singles = _loudest_first(self.stage.run_tables(client, parts))
        _save_by_time(
            self.stage.folder / _SINGLES,
            singles["rank"],
            np.fmax.reduce(singles["gps"], axis=1),
            detector=np.isfinite(singles["gps"]).argmax(axis=1),
        )
        save_table(self.stage.folder / _TERMS, self.terms._asdict())
        return singles

    def pairs(
        self, client: Client, singles: Columns, slides: range, keep: Sieve | None = None
    ) -> Columns:
        """The coincidences of a few `slides`; or only those that its tasks `keep`."""
        if self.ring is None or not slides:
            return select_rows(singles, slice(0))
        works = self._tasks(self.triggers, slides)
        parts = {f"pairs-{own.tile.name}": own.covering(partial(own.pairs, keep)) for own in works}
        return _loudest_first(self.stage.run_tables(client, parts))

    def background_curve(self, client: Client, singles: Columns) -> tuple[Stage, Columns]:
        """The `far` at each `rank`, from that of quiet events to the loudest noise."""
        for count in _FEW_SLIDES:
            slides = range(1, min(count, len(self.slide_seconds)) + 1)
            if len(loudest := self.pairs(client, singles, slides)["rank"]) >= _QUIET_EVENT:
                break
        ranks = ranks_above(loudest[:_QUIET_EVENT][-1]) if len(loudest) else loudest
        # Outside the ring, a rank meets the noise of all detectors.
        nowhere, staying = np.full(len(ranks), -1), np.zeros(len(ranks), bool)
        stage = replace(self.stage, folder=self.folder.with_name("background"))
        rates = self.rates(client, stage, ranks, nowhere, staying)
        return stage, rates.curve(ranks)

    def rates(
        self,
        client: Client,
        stage: Stage,
        ranks: Floats,
        positions: Integers,
        leaving: Booleans | None = None,
    ) -> Rates:
        """Count the slides, in `stage`, against events of descending `ranks`, after `singles`.

        `positions` are theirs on the ring, and `leaving` is as for `Background.rates`.
        """
        count, seconds = len(ranks), self.slide_seconds
        if self.ring is None or not count:
            return Rates.unknown(0)
        stage.open()
        sources = np.where(True if leaving is None else leaving, np.arange(count), count)
        path = stage.folder / _EVENTS
        _save_by_time(path, ranks, positions, number=np.arange(count), source=sources)

        live = self.ring.is_live(np.tile(positions[:, None], len(self.detectors)))
        # At the very edge of a gap, a leader's time may not be its partners'.
        live[live.sum(axis=1) < 2] = True
        exposures = combination_exposures(live, self.seconds_by_combination)
        background = Background(count, self.ring.zero_lag_seconds, exposures)
        one_reading = len(self._tasks(self.triggers, range(1)))
        rounds = slide_rounds(len(seconds), count)
        for index, slides in enumerate(rounds, 1):
            least_rank = float(ranks[background.open_places - 1])
            works = self._tasks(self.triggers, slides)
            if len(works) > _MOST_READINGS * one_reading:
                thinned = thin(client, stage, self.triggers, self.detectors, self.terms, least_rank)
                works = self._tasks(thinned, slides)
            parts = {
                f"slides-{work.tile.name}-{background.open_places}": work.covering(
                    partial(work.slides, path, least_rank)
                )
                for work in works
            }
            bar = replace(stage, name=f"slides {index} of {len(rounds)}")
            live_seconds = float(seconds[slides.start - 1 : slides.stop - 1].sum())
            with gathering_background(live_seconds / YEAR):
                background.add(bar.run_tables(client, parts)["tally"], live_seconds)
            if leaving is None:
                show_rates(ranks, background.rates_so_far())
        trimmed = Trimmed(self.ring, range(1, len(seconds) + 1))
        return background.rates(lambda number: trimmed.cut(positions[number]), leaving)

    def _tasks(self, source: Triggers, slides: range) -> list[_Work]:
        assert self.ring
        # Tasks need only positions, and the live segments of long data are slow to send.
        bare = replace(self.ring, live=())
        return [
            _Work(near, self.detectors, bare, self.stage.folder, tile)
            for tile, near in _tiles(source, self.ring, slides)
        ]


def _tiles(triggers: Triggers, ring: Ring, slides: range) -> Iterator[tuple[Tile, Triggers]]:
    """The tiles that cover `slides`, each with the files that it reads."""
    spans, rows = triggers.extents()
    spans = ring.nearest(spans * SECOND)
    useful = (rows > 0) & (spans[:, 1] > spans[:, 0])
    load = Load(*accumulate(spans, rows), ring.length, ring.step, len(ring.live))
    for tile in load.tiles(slides, TRIGGERS_IN_TASK):
        near = np.zeros(len(rows), bool)
        for number in range(load.detectors):
            for _, low, high in ring.unroll(*tile.reach(number, ring.step)):
                near |= (spans[:, 0] < high) & (spans[:, 1] > low)
        files = [triggers.files[index] for index in np.flatnonzero(near & useful)]
        yield tile, replace(triggers, files=files)


def event_times(events: Columns) -> Floats:
    """Each one's GPS time in the detector that it reached first."""
    return np.asarray(np.fmin.reduce(events["gps"], axis=1))


def _loudest_first(events: Columns) -> Columns:
    return select_rows(events, np.argsort(-events["rank"], kind="stable"))


def _save_by_time(
    path: Location, ranks: Floats, times: Floats | Integers, **more: Integers
) -> None:
    """Store the little that tasks need to know of events."""
    save_table(path, select_rows({"rank": ranks, "time": times, **more}, np.argsort(times)))


def _find_singles(
    triggers: Triggers, detectors: list[str], block: tuple[float, float], least: float
) -> Columns:
    tables, window = [], EVENT_WINDOW / SECOND
    for number, detector in enumerate(detectors):
        found = triggers.loudest(detector, block, "reweighted_snr", window, least)
        peaks = triggers.loudest(detector, (block[0] - window, block[1] + window), "snr", 0, least)
        times, peak_times = microseconds(found["gps"]), microseconds(peaks["gps"])
        peak_snr = -least_nearby(times, peak_times, -peaks["snr"], EVENT_WINDOW, 0.0)
        members = np.full((len(found["gps"]), len(detectors)), -1)
        members[:, number] = np.arange(len(members))
        ranking = {"rank": found["reweighted_snr"].astype(float), "peak_snr": peak_snr}
        tables.append(_describe(found, members) | ranking)
    return concatenate_rows(tables)


def _describe(triggers: Columns, members: Integers) -> Columns:
    """The columns of events whose triggers are the rows `members`, -1 for none."""
    columns = {name: np.where(members >= 0, triggers[name][members], np.nan) for name in _KEPT}
    return columns | {"template": triggers["template"][members.max(axis=1)]}


@dataclass(frozen=True)
class _Work:
    """The task over a tile. Zero lag and slides differ only in what they keep."""

    triggers: Triggers
    detectors: list[str]
    ring: Ring
    folder: Location
    tile: Tile

    def covering(self, work: Callable[[], Columns]) -> Covering[Columns]:
        start, end = self.ring.gps(np.array(self.tile[:2])) / SECOND
        return Covering(work, self.detectors, start, end)

    def pairs(self, keep: Sieve | None) -> Columns:
        triggers, pieces = self._search(-np.inf)
        found = concatenate_rows(list(pieces))
        events = _describe(triggers, found["members"]) | {n: found[n] for n in ("rank", "time")}
        return select_rows(events, keep(events)) if keep else events

    def slides(self, against: Location, least_rank: float) -> Columns:
        triggers, pieces = self._search(least_rank)
        candidates = load_table(against)
        none = len(candidates["rank"])
        ranks = np.empty(none)
        ranks[candidates["number"]] = candidates["rank"]
        tallies = []
        for events in pieces:
            members = events["members"]
            positions = triggers["time"][members.ravel()] % self.ring.length
            sources = least_nearby(
                positions, candidates["time"], candidates["source"], EVENT_WINDOW, none
            ).reshape(members.shape)
            loudest = sources.min(axis=1, where=members >= 0, initial=none).astype(np.int64)
            combinations = (members >= 0) @ (1 << np.arange(len(self.detectors)))
            tallies.append(tally(ranks, events["rank"], loudest, combinations))
        return {"tally": merge(tallies)}

    def _search(self, least_rank: float) -> tuple[Columns, Iterator[Columns]]:
        """The triggers in reach, and the events, whose `members` are rows of those."""
        triggers = concatenate_rows(list(self._read()))
        terms = Terms.of(load_table(self.folder / _TERMS))
        network, rows = arrange(triggers, len(self.detectors))
        (start, end, slides), step = self.tile, self.ring.step
        return triggers, (
            events | {"members": np.where(events["members"] >= 0, rows[events["members"]], -1)}
            for events in find_events(network, terms, slides, step, start, end, least_rank)
        )

    def _read(self) -> Iterator[Columns]:
        """The triggers in reach, with their unrolled `time` and their `rival`."""
        columns = self.triggers.measures
        empty = self.triggers.table.empty()
        empty |= {"detector": np.empty(0, np.int8), "time": np.empty(0, np.int64)}
        yield empty | {"rival": np.empty(0, np.float32)}
        singles = load_table(self.folder / _SINGLES)
        singles["time"], singles["rank"] = microseconds(singles["time"]), -singles["rank"]
        numbers = range(len(self.detectors))
        louds = [select_rows(singles, singles["detector"] == number) for number in numbers]
        for batch in self.triggers.batches(self.detectors, columns):
            gps = microseconds(batch["gps"])
            position = self.ring.position(gps)
            for number, loud in enumerate(louds):
                own = batch["detector"] == number
                for turn, low, high in self.ring.unroll(*self.tile.reach(number, self.ring.step)):
                    rows = np.flatnonzero(own & (position >= low) & (position < high))
                    rival = -least_nearby(gps[rows], loud["time"], loud["rank"], EVENT_WINDOW, 0.0)
                    more = {"time": position[rows] + turn, "rival": rival.astype(np.float32)}
                    yield select_rows(batch, rows) | more
