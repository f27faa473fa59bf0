"""Which triggers are signals."""

import numpy as np

from gwdask.arrays import Booleans, Columns, Floats, Integers
from gwdask.clustering import least_nearby
from gwdask.ranking.features import loudest_near
from gwdask.significance.slides import SECOND, microseconds

SIGNIFICANT_RATE = 1.0
"""Per year. A rarer candidate may well be real, and is not learned as noise."""
ASSOCIATION = 0.1
"""Seconds. A template without the signal's spins may end this far from its merger."""
# An injection owns a trigger if it has raised the SNR there by this ratio.
_RAISED = 1.1


def triggers_of_injections(arrivals: Floats, triggers: Columns, clean: Columns) -> Integers:
    """The row of the loudest of `triggers` at each GPS time of `arrivals`.

    It is -1 if there is none, or if the `clean` strain has one about as loud, as on a glitch.
    """
    rows, rivals = (loudest_near(each, arrivals, ASSOCIATION) for each in (triggers, clean))
    snr, rival_snr = np.append(triggers["snr"], 0)[rows], np.append(clean["snr"], 0)[rivals]
    return np.where(snr > _RAISED * rival_snr, rows, -1)


def explained(snr: Floats, optimal_snr: Floats) -> Booleans:
    """Which SNRs an injection of that optimal SNR could give, with the help of Gaussian noise."""
    return snr < 1.1 * optimal_snr + 3.5


def trustworthy(triggers: Columns, events: Floats) -> Booleans:
    """Which triggers' labels hold: all but those within 1 s of the sorted GPS times of `events`."""
    near = least_nearby(
        microseconds(triggers["gps"]), microseconds(events), np.zeros(len(events)), SECOND, 1
    )
    return near > 0
