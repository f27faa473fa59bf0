"""What the rankings know of each template, before any trigger."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, digest
from gwdask.config.inspiral import InspiralSettings
from gwdask.inspiral.bank.prior import log_prior, source_coordinates
from gwdask.inspiral.moments import binned_gains, template_moments
from gwdask.inspiral.templates import Templates, chirp_time
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.features import REACH
from gwdask.signals.waveforms import Binaries, end_frequency

STAGE = "ranking"
"""The name of all the stages that make the ranking."""
_VERSION = 1
_MOST_SPECTRA, _SPECTRUM_SECONDS = 31, 8


@dataclass(frozen=True)
class Profile:
    """A handle on a table with a row for each template."""

    stage: Stage
    detectors: list[str]

    def load(self) -> Columns:
        """`log_prior` and its `places`, each detector's usual `template_moments`, and `TRACK`."""
        return load_table(self.stage.table_path("bank"))


def profile_bank(
    client: Client, whitened: WhitenedStrain, templates: Templates, settings: InspiralSettings,
    folder: Location,
) -> Profile:  # fmt: skip
    """Store the table in `folder`."""
    binaries, f_start, approximant = templates.binaries, templates.f_start, settings.approximant
    key = content_key(
        _VERSION, whitened.stage.key, digest(f_start, *vars(binaries).values()), approximant,
        settings.f_low, settings.prior.model_dump(), len(templates.slices),
    )  # fmt: skip
    stage, measure = Stage(STAGE, folder, key), partial(_measure, whitened, settings)
    parts = {
        str(rows[0]): partial(measure, binaries[rows], f_start[rows])
        for rows in np.array_split(np.arange(len(binaries)), len(templates.slices))
    }
    table = stage.run_tables(client, parts) | {
        "log_prior": log_prior(binaries, settings.prior),
        "places": source_coordinates(binaries).T,
        "chirp_mass": binaries.chirp_mass,
        "duration": chirp_time(binaries, f_start),
        "f_start": f_start,
        "f_end": end_frequency(binaries, approximant),
    }
    save_table(stage.table_path("bank"), table)
    return Profile(stage, whitened.detectors)


def _measure(
    whitened: WhitenedStrain, settings: InspiralSettings, binaries: Binaries, f_start: Floats
) -> Columns:
    responses = []
    for name in whitened.detectors:
        chunks = whitened.chunks(name)
        samples = chunks[:: math.ceil(len(chunks) / _MOST_SPECTRA)]
        each = [whitened.response(name, start, _SPECTRUM_SECONDS) for start, _ in samples]
        responses.append(np.median(each, axis=0))
    f_high = max(map(whitened.f_high, whitened.detectors))
    bins = binned_gains(np.array(responses), _SPECTRUM_SECONDS, settings.f_low, f_high)
    return template_moments(binaries, f_start, settings.approximant, bins["edges"], bins["gains"])


def fold_guard(profile: Profile) -> float:
    """Two triggers that are more seconds apart than this share no glitch."""
    return float(profile.load()["duration"].max()) + 2 * REACH
