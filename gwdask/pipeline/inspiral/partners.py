"""Quiet partners: a second look, at a lower threshold, with the templates of loud triggers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from distributed import Client

from gwdask.arrays import (
    Columns,
    Floats,
    Integers,
    concatenate_rows,
    digest,
    even_parts,
    select_rows,
)
from gwdask.inspiral.seeds import SEED_WINDOW, choose_seeds, seed_thresholds
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.strain import inject
from gwdask.pipeline.inspiral.injections import InjectionPass
from gwdask.pipeline.inspiral.matched_filter import BankFilter, DetectorSpan, over_spans
from gwdask.pipeline.inspiral.profile import Profile
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.inspiral.windows import spans_between
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.signals.mergers import Merger, mergers_of
from gwdask.significance.slides import EVENT_WINDOW, Ring, microseconds

STAGE = "partners"
_VERSION = 2
_CHUNKS_IN_TASK, _SEEDS_IN_TASK = 16, 200
_CHUNK_SECONDS = 256
# Seconds. At an SNR of 4, a longer window would often hold a louder peak of noise.
_PEAK_WINDOW = 0.1
# Seconds from an injection's merger to the seeds that can decide its event.
_NEAR_MERGER = 1.5


@dataclass(frozen=True)
class Partners:
    """The seeds of one strain, and the quiet triggers that they may be paired with."""

    seeds: Columns
    """`detector`, `gps` and `template`."""
    triggers: Triggers

    @property
    def key(self) -> str:
        """Of them all."""
        names = [file.path.name for file in self.triggers.files]
        return content_key(self.triggers.stage.key, names, digest(*self.seeds.values()))

    def near(self, block: tuple[float, float]) -> Partners:
        """A smaller handle, for the task of one block."""
        own = (self.seeds["gps"] >= block[0]) & (self.seeds["gps"] < block[1])
        return Partners(select_rows(self.seeds, own), self.triggers.touching([block]))


@dataclass(frozen=True)
class PartnerSearch:
    """How deep a run looks."""

    whitened: WhitenedStrain
    bank: BankFilter
    """That of the triggers."""
    profile: Profile
    threshold: float
    seed_interval: float

    def in_slides(
        self, client: Client, triggers: Triggers, ring: Ring, slides: int, folder: Location
    ) -> Partners:
        """Look wherever zero lag and so many `slides` take a seed."""
        bank, seeds = self._seeds(client, triggers, STAGE, folder)
        positions = ring.position(microseconds(seeds["gps"]))
        numbers = np.searchsorted(self.whitened.detectors, seeds["detector"])
        # A seed's template is filtered in whole runs of chunks, which must not dwarf its reach.
        reach = slides * ring.step // microseconds(_CHUNK_SECONDS)
        run_length, parts = int(np.clip(reach // 4, 2, _CHUNKS_IN_TASK)), {}
        for number, name in enumerate(self.whitened.detectors):
            others = (numbers != number) & (positions >= 0)
            turned = (number - numbers[others]) * slides * ring.step
            low, jobs = positions[others] + np.minimum(turned, 0) - EVENT_WINDOW, []
            for chunks in even_parts(self.whitened.chunks(name), run_length):
                start, end = ring.nearest(microseconds([chunks[0][0], chunks[-1][1]]))
                met = (end - low) % ring.length <= abs(turned) + 2 * EVENT_WINDOW + end - start
                if end > start and len(rows := np.unique(seeds["template"][others][met])):
                    jobs.append(
                        (rows, [DetectorSpan(first, last, name, first) for first, last in chunks])
                    )
            for some in even_parts(jobs, max(_CHUNKS_IN_TASK // run_length, 1)):
                parts[f"{name}-{content_key([(rows.tolist(), own) for rows, own in some])}"] = some
        work = partial(_filter_spans, bank, self.whitened)
        spans = {name: [span for _, own in jobs for span in own] for name, jobs in parts.items()}
        tasks = {name: over_spans(partial(work, name, parts[name]), spans[name]) for name in parts}
        counts = bank.stage.run(client, tasks)
        files = [bank.file(name, spans[name], counts[name]) for name in parts]
        return Partners(seeds, Triggers(bank.stage, files))

    def of_injections(
        self, client: Client, own: InjectionPass, table: Columns, name: str, folder: Location
    ) -> Partners:
        """Look in zero lag, for a pass of the injections in `table`, as the stage `name`."""
        bank, seeds = self._seeds(client, own.triggers, name, folder)
        mergers = table["gps"][own.rows]
        nearest = np.searchsorted((mergers[1:] + mergers[:-1]) / 2, seeds["gps"])
        seeds |= {"row": own.rows[nearest]}
        seeds = select_rows(seeds, abs(seeds["gps"] - mergers[nearest]) < _NEAR_MERGER)
        seeds = select_rows(seeds, np.argsort(seeds["gps"], kind="stable"))
        parts = {}
        for rows in even_parts(np.unique(nearest := seeds["row"]).tolist(), _SEEDS_IN_TASK):
            some = select_rows(seeds, np.isin(nearest, rows))
            signals = dict(zip(rows, mergers_of(select_rows(table, np.array(rows))), strict=True))
            part = f"near-{rows[0]}"
            work = partial(_filter_round, bank, self.whitened, part, some, signals)
            parts[part] = Covering(work, self.whitened.detectors, *_round(some["gps"]))
        stored = bank.stage.run(client, parts)
        files = [TriggerFile(bank.path(part), *extent) for part, extent in stored.items()]
        return Partners(seeds, Triggers(bank.stage, files))

    def _seeds(
        self, client: Client, triggers: Triggers, name: str, folder: Location
    ) -> tuple[BankFilter, Columns]:
        key = content_key(
            _VERSION, triggers.stage.key, triggers.blocks(), self.profile.stage.key,
            self.threshold, self.seed_interval,
        )  # fmt: skip
        bank = replace(
            self.bank, stage=Stage(name, folder, key), threshold=self.threshold,
            window=_PEAK_WINDOW, ceiling=self.bank.threshold,
        )  # fmt: skip
        find = partial(_find_seeds, self.profile, self.seed_interval)
        parts = {
            f"_seeds-{index}": Covering(
                partial(find, triggers.touching([(start - 3, end + 3)]), start, end),
                self.profile.detectors, start, end,
            )
            for index, (start, end) in enumerate(triggers.blocks())
        }  # fmt: skip
        return bank, bank.stage.run_tables(client, parts)


def _find_seeds(
    profile: Profile, interval: float, triggers: Triggers, start: float, end: float
) -> Columns:
    bank, tables = profile.load(), []
    thresholds = seed_thresholds(bank, interval)
    for name in profile.detectors:
        loud = triggers.read(name, start - 2 * SEED_WINDOW, end + 2 * SEED_WINDOW)
        rows = choose_seeds(loud, thresholds, bank["duration"])
        rows = rows[(loud["gps"][rows] >= start) & (loud["gps"][rows] < end)]
        seeds = {column: loud[column][rows] for column in ("gps", "template")}
        tables.append(seeds | {"detector": np.full(len(rows), name)})
    return concatenate_rows(tables)


def _filter_spans(
    bank: BankFilter,
    whitened: WhitenedStrain,
    name: str,
    jobs: list[tuple[Integers, list[DetectorSpan]]],
) -> int:
    each = (bank.prepare_rows(rows).triggers(whitened, spans) for rows, spans in jobs)
    return bank.store(name, chain.from_iterable(each))


def _filter_round(
    bank: BankFilter, whitened: WhitenedStrain, name: str, seeds: Columns,
    mergers: dict[int, Merger],
) -> tuple[int, int, int]:  # fmt: skip
    """Returns the start, end and rows of the file."""

    def pieces() -> Iterator[Columns]:
        for row, merger in mergers.items():
            own = select_rows(seeds, seeds["row"] == row)
            strain, (start, end) = inject(whitened, [merger]).holding(), _round(own["gps"])
            others = [name for name in strain.detectors if (own["detector"] != name).any()]
            if spans := spans_between(strain, others, start, end):
                yield from bank.prepare_rows(np.unique(own["template"])).triggers(strain, spans)

    return *_round(seeds["gps"]), bank.store(name, pieces())


def _round(gps: Floats) -> tuple[int, int]:
    return int(gps.min() - _PEAK_WINDOW), int(gps.max() + _PEAK_WINDOW) + 1
