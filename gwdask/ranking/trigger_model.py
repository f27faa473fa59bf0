"""The learned ranking's score of a trigger, and its saved trees.

The score is minus the log of the rate of noise triggers like it. A formula gives that rate for
clean noise, and the trees say how many times higher it is in the trigger's surroundings.
"""

from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.ranking import gaussian_log_rate, gaussian_thresholds
from gwdask.io.paths import Location
from gwdask.ranking.boosters import Booster
from gwdask.ranking.forest_model import Conditions
from gwdask.ranking.storage import FoldsRecord, ModelFormat, refuse_model

FORMAT = ModelFormat("ranking", 1, "inspiral/ranking.npz")
Record = FoldsRecord[Conditions]
# Seconds. Where the bank's Gaussian noise gets so rare, glitches that pass every test take over.
_KNEE_INTERVAL = 30_000
_TAIL_POWER = 15.0
_LEAST_SNR = 2.0
# Between these corrected SNRs the trees, which have seen few such signals, lose their say.
_FADING = (12.0, 24.0)


class CleanNoise:
    """The triggers that one detector has without glitches to see."""

    def __init__(self, bandwidths: Floats, log_prior: Floats) -> None:
        self._bandwidths = bandwidths
        self._knees = gaussian_thresholds(log_prior - np.log(_KNEE_INTERVAL), bandwidths)

    def log_density(self, templates: Integers, corrected: Floats) -> Floats:
        """Of those in a second and a unit of corrected SNR: Gaussian, and then a power law."""
        knee = self._knees[templates]
        snr = np.clip(corrected, _LEAST_SNR, knee)
        gaussian = gaussian_log_rate(snr, self._bandwidths[templates]) + np.log(snr - 1 / snr)
        return np.asarray(gaussian - _TAIL_POWER * np.log(np.maximum(corrected / knee, 1)))


def trees_share(margins: Floats, snr: Floats, corrected: Floats) -> Floats:
    """What the trees' `margins` add to the scores. They can only lower one.

    A very loud signal's chi-squared holds its corrected SNR down, which must not cost it rank.
    """
    loud = np.interp(corrected, _FADING, (0, 1))
    return np.asarray((1 - loud) * np.minimum(margins, 0) + loud * 5 * np.log(snr / corrected))


@dataclass(frozen=True)
class TriggerModel:
    """A sum of trees for each fold of the run that trained it, which has not seen that fold."""

    record: Record
    folds: list[Booster]

    def save(self, path: Location) -> None:
        """Replace the file at `path`."""
        FORMAT.save(
            path, self.record, {f"{n}.trees": own.trees for n, own in enumerate(self.folds)}
        )

    def importances(self) -> dict[str, float]:
        """Each feature's share of the fall in the loss."""
        shares = np.mean([own.gain_shares() for own in self.folds], axis=0)
        return dict(zip(self.record.conditions.features, shares.tolist(), strict=True))


def load_trigger_model(path: Location) -> TriggerModel:
    """The model at `path`, or `InputError` if that is not a whole one."""
    with FORMAT.opened(path) as (content, arrays):
        record = Record(**content)
        folds = [Booster(arrays[f"{fold}.trees"]) for fold in range(len(record.folds))]
        if not all(own.is_sound(len(record.conditions.features)) for own in folds):
            raise ValueError
    return TriggerModel(record, folds)


def require_trigger_fit(path: Location, run: Conditions) -> None:
    """Raise `InputError` unless the model at `path` can be trusted to rank this `run`."""
    refuse_model(path, load_trigger_model(path).record.conditions.objections(run))
