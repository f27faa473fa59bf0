"""What the rankings know of each template, before any trigger."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.config.inspiral import PriorSettings
from gwdask.inspiral.bank.prior import log_prior, source_coordinates
from gwdask.inspiral.moments import binned_gains, template_moments
from gwdask.inspiral.templates import chirp_time
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.inspiral.matched_filter import BankFilter
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.features import REACH
from gwdask.signals.waveforms import end_frequency

STAGE = "ranking"
"""The name of all the stages that make the ranking."""
_VERSION = 2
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
    client: Client, whitened: WhitenedStrain, bank: BankFilter, slices: int, prior: PriorSettings,
    folder: Location,
) -> Profile:  # fmt: skip
    """Store the table in `folder`, once the `bank`'s `slices` have filtered the strain."""
    stage = Stage(STAGE, folder, content_key(_VERSION, bank.stage.key, prior.model_dump()))
    stage.store_tables(client, {"bank": partial(_measure, whitened, bank, slices, prior)})
    return Profile(stage, whitened.detectors)


def _measure(
    whitened: WhitenedStrain, bank: BankFilter, slices: int, prior: PriorSettings
) -> Columns:
    (binaries, f_start), edges = bank.templates(), bank.edges
    responses = np.array([_usual_response(whitened, name) for name in whitened.detectors])
    gains = binned_gains(responses, _SPECTRUM_SECONDS, edges)
    # Templates without power in the band are in no slice.
    silent = template_moments(np.zeros((1, len(edges) - 1)), gains, edges)
    moments = select_rows(silent, np.zeros(len(binaries), int))
    for index in range(slices):
        own = load_table(bank.powers_path(index))
        for name, values in template_moments(own["powers"], gains, edges).items():
            moments[name][own["rows"]] = values
    return moments | {
        "log_prior": log_prior(binaries, prior),
        "places": source_coordinates(binaries).T,
        "chirp_mass": binaries.chirp_mass,
        "duration": chirp_time(binaries, f_start),
        "f_start": f_start,
        "f_end": end_frequency(binaries, bank.approximant),
    }


def _usual_response(whitened: WhitenedStrain, detector: str) -> Floats:
    chunks = whitened.chunks(detector)
    samples = chunks[:: math.ceil(len(chunks) / _MOST_SPECTRA)]
    each = [whitened.response(detector, start, _SPECTRUM_SECONDS) for start, _ in samples]
    return np.asarray(np.median(each, axis=0))


def fold_guard(profile: Profile) -> float:
    """Two triggers that are more seconds apart than this share no glitch."""
    return float(profile.load()["duration"].max()) + 2 * REACH
