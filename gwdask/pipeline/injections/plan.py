"""Which injections a run makes."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np
from igwn_segments import segment, segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats, concatenate_rows, inside, select_rows
from gwdask.config.injections import FAINTEST_SNR, Population, set_name
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.files import read_injections
from gwdask.signals import eccentric
from gwdask.signals.mergers import MOST_SAMPLES, mergers_of
from gwdask.signals.populations import draw_population
from gwdask.signals.waveform_files import waveform_digest
from gwdask.simulation.randomness import keyed_generator

SHORTEST_DATA = 1000
"""Seconds of data below which a population without a count gets no injections."""
_COUNT_OVER_ROOT_SECONDS = 6.5
_LOUD_ENOUGH = 0.5
# Beyond this many, a set is refused if it has more than one injection for each second of data.
_ALWAYS_ALLOWED = 1000
_NEEDS_MODEL = "need pyseobnr, which the extra gwdask[eccentric] installs."
_TRIAL_COUNT, _TRIAL_SEGMENTS = 100, np.array([[1e9, 1e9 + 1]])


@dataclass(frozen=True)
class InjectionPlan:
    """The injections of every set. It is false if there are none."""

    table: Columns
    """Set by set in order of time: the columns of `draw_population`, `set`, `min_snr`,
    `trains_burst`, and the `content` of any waveform file as a digest."""
    notes: list[str]

    def __len__(self) -> int:
        return len(self.table.get("gps", ()))


def default_count(seconds: float) -> int:
    """How many injections a population gets in so much data."""
    return round(_COUNT_OVER_ROOT_SECONDS * math.sqrt(seconds)) if seconds >= SHORTEST_DATA else 0


def check_injections(config: Config) -> None:
    """Raise `InputError` for a population or a file that no data could take."""
    for source in config.injections:
        if isinstance(source, Path):
            table = read_injections(source)
        elif _lacks_model(source) and not source.optional:
            raise InputError(f"The injections {source.name} {_NEEDS_MODEL}")
        else:
            table = _draw(source, _TRIAL_COUNT, _TRIAL_SEGMENTS)
        _check_lengths(table, set_name(source), config.conditioning.sample_rate)


def _lacks_model(population: Population) -> bool:
    return bool(population.eccentricities) and not eccentric.is_installed()


def sets_of(config: Config, search: str) -> list[Population | Path]:
    """Those that a search looks for."""
    return [own for own in config.injections if isinstance(own, Path) or search in own.searches]


def plan_injections(config: Config, whitened: WhitenedStrain, search: str) -> InjectionPlan:
    """Draw the populations over the time in which any detector has data, and read the files."""
    chunks = (chunk for name in whitened.detectors for chunk in whitened.chunks(name))
    segments = np.array(segmentlist(starmap(segment, chunks)).coalesce(), float)
    seconds = float(np.diff(segments).sum())
    tables, notes = [], []
    for source in sets_of(config, search):
        name = set_name(source)
        if isinstance(source, Path):
            table, least, trains = read_injections(source), FAINTEST_SNR, True
            table = select_rows(table, np.argsort(table["gps"], kind="stable"))
            notes += _outside(table["gps"], segments, source)
            _check_count(int(inside(table["gps"], segments.ravel()).sum()), name, seconds)
        elif (count := source.count or default_count(seconds)) and _lacks_model(source):
            notes.append(f"The injections {name} are left out. They {_NEEDS_MODEL}")
            continue
        elif count:
            _check_count(count, name, seconds)
            table, least, trains = (
                _draw(source, count, segments),
                source.min_snr,
                source.trains_burst,
            )
        else:
            continue
        _check_lengths(table, name, whitened.sample_rate)
        paths, turns = np.unique(table["waveform"], return_inverse=True)
        table["content"] = np.array([path and waveform_digest(Path(path)) for path in paths])[turns]
        alike = {"set": name, "min_snr": least, "trains_burst": trains}
        tables.append(table | {key: np.full(len(turns), value) for key, value in alike.items()})
    # Those of all searches, so that the run says it once.
    populations = (own for own in config.injections if not isinstance(own, Path))
    uncounted = [
        own for own in populations if not own.count and {*own.searches} & {*config.searches}
    ]
    if uncounted and not default_count(seconds):
        left_out = ", ".join(own.name for own in uncounted)
        notes.append(
            f"The {seconds:,.0f} s of data are too short for the injections {left_out}, "
            f"which need {SHORTEST_DATA:,} s unless their count is set."
        )
    return InjectionPlan(concatenate_rows(tables) if tables else {}, notes)


def _draw(population: Population, count: int, segments: Floats) -> Columns:
    key = population.seed, "injections", population.name, int(segments[0, 0])
    return draw_population(population, count, segments, partial(keyed_generator, *key))


def _outside(times: Floats, segments: Floats, path: Path) -> list[str]:
    """A note if some of a file's injections have no data, and `InputError` if none has any."""
    outside = np.count_nonzero(~inside(times, segments.ravel()))
    if outside == len(times):
        raise InputError(
            f"No injection of {path} (GPS {times[0]:.0f}-{times[-1]:.0f}) falls in the usable "
            f"data (GPS {segments[0, 0]:.0f}-{segments[-1, 1]:.0f})."
        )
    note = f"{outside:,} of the {len(times):,} injections of {path.name} fall outside the data."
    return [note] if outside else []


def _check_count(count: int, name: str, seconds: float) -> None:
    if count > (most := max(_ALWAYS_ALLOWED, seconds)):
        raise InputError(
            f"The {count:,} injections {name} are too many for {seconds:,.0f} s of data, which "
            f"take at most {most:,.0f}."
        )


def _check_lengths(table: Columns, name: str, rate: int) -> None:
    longest = max(mergers_of(table), key=lambda merger: merger.inspiral_seconds)
    if longest.inspiral_seconds > MOST_SAMPLES // rate:
        raise InputError(
            f"In the injections {name}, {longest.mass1:.3g} + {longest.mass2:.3g} solar masses "
            f"last up to {longest.inspiral_seconds:,.0f} s from {longest.f_low:g} Hz; the limit at "
            f"this sample rate is {MOST_SAMPLES // rate:,} s. Raise their lowest frequency."
        )


def expected_injections(config: Config, live: dict[str, segmentlist], search: str) -> float:
    """About how many are loud enough to be analysed."""
    usual = default_count(abs(vote(live.values(), 1)))
    return _LOUD_ENOUGH * sum(
        len(read_injections(own)["gps"]) if isinstance(own, Path) else own.count or usual
        for own in sets_of(config, search)
    )
