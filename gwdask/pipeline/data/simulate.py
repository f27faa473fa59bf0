"""Simulating strain into a store."""

import math
from collections import Counter
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns
from gwdask.cluster.progress import say
from gwdask.config.simulation import SimulationSettings
from gwdask.errors import InputError
from gwdask.io.paths import Location, PathLike, locate
from gwdask.pipeline.data.ingest import inventory_key, origins_of, say_notices
from gwdask.pipeline.data.recolour import RealNoise
from gwdask.pipeline.data.store_stage import DEFAULT_CHUNK_SECONDS, build_store
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.simulation.glitches import add_glitches
from gwdask.simulation.mergers import Merger, add_mergers, resolve_merger
from gwdask.simulation.noise import NoiseModel, gaussian_noise
from gwdask.strain.layout import DRAFT, FORMAT_VERSION, SIGNAL_COLUMNS, Layout, Span
from gwdask.strain.masks import Block, passing_masks
from gwdask.strain.store import StrainStore
from gwdask.strain.writing import BlockReader, StorePlan

_VERSION = 1
_MOST_SIGNALS_LISTED = 10


class _Simulation:
    """Settings that have been checked, with what they leave open chosen."""

    def __init__(self, settings: SimulationSettings) -> None:
        realistic = settings.noise == "realistic" and not settings.recolour
        self.models: dict[str, NoiseModel] = {
            detector: NoiseModel.of_curve(curve, settings.sample_rate, realistic)
            for detector, curve in sorted(settings.detectors.items())
        }
        self.real = RealNoise(settings.recolour, self.models) if settings.recolour else None
        self.spans = [(settings.gps_start, settings.gps_start + settings.duration)]
        if self.real:
            self.spans = self.real.all_spans
            start, end = self.spans[0][0], self.spans[-1][1]
            settings = settings.model_copy(update={"gps_start": start, "duration": end - start})
            for signal in settings.signals:
                self.real.require_time(start + signal.time)
        self.settings = settings
        self.mergers, self.signals = _resolve_signals(settings, self.models)

    def key(self, chunk_seconds: int) -> str:
        curves = {detector: model.fingerprint for detector, model in self.models.items()}
        others = self.settings.model_dump(mode="json", exclude={"detectors", "recolour"})
        real = self.real and inventory_key(self.real.inventory, chunk_seconds)
        return content_key(_VERSION, FORMAT_VERSION, curves, others, real, chunk_seconds)

    def write(self, client: Client, out: Location, chunk_seconds: int) -> StrainStore:
        settings, real = self.settings, self.real
        if real:
            if out.resolve() in {store.path for store in real.inventory.stores}:
                raise InputError(f"The output would replace {out}, the strain to be recoloured.")
            say_notices(real.inventory)
        plan = StorePlan(
            Layout(self.spans, dict.fromkeys(self.models, settings.sample_rate)),
            dtypes=dict.fromkeys(self.models, "float32"),
            simulated=True,
            signals=self.signals,
            notes={
                "simulation": settings.model_dump(mode="json", exclude={"signals"}),
                "origins": origins_of(real.inventory) if real else [f"seed {settings.seed}"],
            },
        )
        key = self.key(chunk_seconds)
        spectra = Stage("spectra", out / DRAFT / "spectra", key)
        starts, ends = np.array([merger.span for merger in self.mergers]).reshape(-1, 2).T

        # A task is sent only the signals that are near it.
        bare = settings.model_copy(update={"signals": ()})

        def reader_for(detector: str, span: Span) -> BlockReader:
            if real:
                noise = real.reader(client, spectra, settings.seed, detector, span)
            else:
                noise = partial(_noise, self.models[detector], bare, detector, span)
            rows = np.flatnonzero((starts < span[1]) & (ends > span[0])).tolist()
            nearby = [self.mergers[row] for row in rows]
            return partial(_with_mergers, noise, detector, span[0], nearby)

        store = build_store(client, "simulate", out, key, plan, reader_for, chunk_seconds)
        _report(store)
        return store


def check_simulation(settings: SimulationSettings) -> None:
    """Raise `InputError` if a curve, a signal or the strain to recolour is unusable.

    Nothing is written.
    """
    _Simulation(settings)


def simulate(
    client: Client,
    settings: SimulationSettings,
    out: PathLike | Location,
    chunk_seconds: int = DEFAULT_CHUNK_SECONDS,
) -> StrainStore:
    """Write noise and signals to a store at `out`.

    A store that is there already is replaced once the new one is complete.
    """
    return _Simulation(settings).write(client, locate(out), chunk_seconds)


def simulated_strain(
    client: Client, settings: SimulationSettings, scratch: Location
) -> StrainStore:
    """The simulation as a store under `scratch`, which is used again for the same settings."""
    simulation = _Simulation(settings)
    out = scratch / f"simulated-{simulation.key(DEFAULT_CHUNK_SECONDS)}"
    return simulation.write(client, out, DEFAULT_CHUNK_SECONDS)


def _resolve_signals(
    settings: SimulationSettings, models: dict[str, NoiseModel]
) -> tuple[list[Merger], Columns]:
    """The mergers in order of time, and their table."""
    mergers, rows = [], []
    for signal in sorted(settings.signals, key=lambda signal: signal.time):
        merger, snrs = resolve_merger(signal, settings, models)
        mergers.append(merger)
        rows.append(
            vars(merger)
            | {"chirp_mass": merger.binary.chirp_mass[0], "optimal_snr": math.hypot(*snrs.values())}
            | {f"optimal_snr_{detector}": snr for detector, snr in snrs.items()}
        )
    table = {name: np.array([row.get(name, np.nan) for row in rows]) for name in SIGNAL_COLUMNS}
    return mergers, table


def _noise(model: NoiseModel, settings: SimulationSettings, detector: str, span: Span) -> Block:
    strain, glitches = gaussian_noise(model, settings.seed, detector, *span), []
    if model.realistic and settings.glitches:
        glitches = add_glitches(strain, span[0], model, settings.seed, detector)
    return Block(strain, passing_masks(len(strain)), glitches)


def _with_mergers(noise: BlockReader, detector: str, start: int, mergers: list[Merger]) -> Block:
    block = noise()
    add_mergers(block.strain, start, detector, mergers)
    return block


def _report(store: StrainStore) -> None:
    if counts := sorted(Counter(store.glitches["detector"].tolist()).items()):
        say(f"Added glitches: {', '.join(f'{count:,} in {name}' for name, count in counts)}.")
    signals, snrs = store.signals, store.signals["optimal_snr"]
    if len(snrs) > _MOST_SIGNALS_LISTED:
        say(f"Added {len(snrs)} signals, of optimal SNR {snrs.min():.1f} to {snrs.max():.1f}.")
        return
    for row, snr in enumerate(snrs):
        each = (f"{name} {signals[f'optimal_snr_{name}'][row]:.1f}" for name in store.detectors)
        say(
            f"Added a signal at GPS {signals['gps'][row]:.3f}: {signals['mass1'][row]:g} + "
            f"{signals['mass2'][row]:g} solar masses at {signals['distance'][row]:.0f} Mpc, "
            f"optimal SNR {snr:.1f} ({', '.join(each)})."
        )
