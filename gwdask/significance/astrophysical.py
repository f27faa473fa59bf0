"""The probability that an event is a signal, from a mixture of signals and noise.

An event's place is its `count`: the false alarms as rare that the data should hold, as a share of
those that the whole list should. Noise is uniform in it. Signals fill space, so those up to a count
number SNR^-3, and each e-fold of the count is worth 2 in the squared SNR.
"""

import numpy as np
from scipy.special import softmax

from gwdask.arrays import Booleans, Floats

USUAL_POWER = 50.0
"""The squared SNR at the end of the list, where no injections measure it."""
FEWEST_INJECTIONS = 50
_POWERS = np.geomspace(3, 300, 200)
# For each coincidence: the singles beside it, and those that one detector alone finds in as long.
_UNPARTNERED, _ALONE = 0.02, 0.3
_RATES = 2000


def signal_density(counts: Floats, is_limit: Booleans, power: Floats | float) -> Floats:
    """Over that of noise, with both normalised. A limit stands for all the counts below it."""
    squares = 1 - 2 * np.log(counts) / power
    return np.asarray(squares**-1.5 / counts * np.where(is_limit, 1, 3 / (power * squares)))


def share_of_singles(coincident_time: float, observing_time: float) -> float:
    """Of the signals in the list, where no injections measure it."""
    singles = _UNPARTNERED * coincident_time + _ALONE * max(observing_time - coincident_time, 0)
    return singles / (singles + coincident_time) if observing_time else 0.0


def fit_power(counts: Floats, is_limit: Booleans, weights: Floats) -> float:
    """The likeliest squared SNR at the end of the list, for the injections that are in it."""
    if len(counts) < FEWEST_INJECTIONS:
        return USUAL_POWER
    likelihoods = [np.log(signal_density(counts, is_limit, own)) @ weights for own in _POWERS]
    return float(_POWERS[np.argmax(likelihoods)])


def signal_probabilities(densities: Floats, false_alarms: float) -> Floats:
    """From each event's `signal_density`, in a list that should hold so many `false_alarms`.

    The number of signals to expect has Jeffreys' prior, which is uniform in its root.
    """
    roots = (np.arange(_RATES) + 0.5) / _RATES * (np.sqrt(len(densities)) + 5)
    odds = roots[:, None] ** 2 * densities / false_alarms
    posterior = softmax(np.log1p(odds).sum(axis=1) - roots**2)
    return np.asarray(posterior @ (odds / (1 + odds)))
