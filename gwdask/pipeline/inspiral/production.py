"""The scores of the production statistic, from fits to the run's own triggers."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, even_parts
from gwdask.inspiral.noise_fits import (
    LEAST_FITTED,
    NoiseFit,
    fit_coordinates,
    fit_noise,
    tally_noise,
)
from gwdask.inspiral.ranking import production_snr
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.inspiral.profile import STAGE, Profile
from gwdask.pipeline.inspiral.scores import Origin
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.labels import trustworthy
from gwdask.signals.waveforms import Binaries

_VERSION = 2
# Each part sends the client a row for every template.
_MOST_PARTS = 32
_MEASURES = ("gps", "template", "reweighted_snr", "sg_chisq", "psd_variation")


@dataclass(frozen=True)
class NoiseFits:
    """A handle on each detector's fit."""

    stage: Stage

    def load(self, detector: str) -> NoiseFit:
        """One of them."""
        table = load_table(self.stage.table_path(detector))
        return NoiseFit(float(table["threshold"]), table["rate"], table["slope"])

    def scores(self, triggers: Columns, origin: Origin) -> Floats:
        """Those of the ranking `production`."""
        fit = self.load(origin.detector)
        return -fit.log_density(triggers["template"], production_snr(triggers))


def fit_templates_noise(
    client: Client, triggers: Triggers, threshold: float, masked: Floats, binaries: Binaries,
    profile: Profile, whitened: WhitenedStrain, folder: Location,
) -> NoiseFits:  # fmt: skip
    """Fit triggers of `threshold` or more, but for those near the sorted GPS times `masked`."""
    threshold, bank = max(threshold, LEAST_FITTED), profile.load()
    key = content_key(_VERSION, triggers.stage.key, profile.stage.key, masked.tolist())
    stage = Stage(STAGE, folder, key)
    tally = partial(_tally, profile.detectors, threshold, masked, len(binaries))
    shares = even_parts(triggers.files, math.ceil(len(triggers.files) / _MOST_PARTS))
    parts = {
        f"tally-{index}": partial(tally, Triggers(triggers.stage, list(files)))
        for index, files in enumerate(shares)
    }
    tallies = stage.reduce_tables(client, parts, np.add)["tallies"]
    coordinates = fit_coordinates(binaries, bank["duration"])
    for number, name in enumerate(profile.detectors):
        widths, seconds = bank["bandwidth"][:, number], abs(whitened.live_segments(name))
        fit = fit_noise(tallies[number], threshold, seconds, coordinates, widths)
        save_table(stage.table_path(name), fit._asdict())
    return NoiseFits(stage)


def _tally(
    detectors: list[str], threshold: float, masked: Floats, size: int, triggers: Triggers
) -> Columns:
    tallies = np.zeros((len(detectors), 2, size))
    for batch in triggers.batches(detectors, _MEASURES):
        snr = production_snr(batch) * trustworthy(batch, masked)
        for number, own in enumerate(tallies):
            own += tally_noise(
                batch["template"], snr * (batch["detector"] == number), threshold, size
            )
    return {"tallies": tallies}
