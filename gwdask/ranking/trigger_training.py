"""Training the ranking's trees.

They start from the odds of a signal that clean noise would give, and so learn only how glitches
change those. Rows have their `features`, `template`, `corrected_snr` and `weight`, and the
`log_noise` that `CleanNoise` gives them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows
from gwdask.inspiral.bank.smoothing import smoothed
from gwdask.ranking.boosters import Booster
from gwdask.ranking.trigger_features import FEATURES, SUSPICIOUS
from gwdask.significance.slides import microseconds

# The SNR that a detector without a trigger is taken to have.
_UNSEEN_SNR = 4.5
_LEAST_SHARE = 0.01
# Of the smoothings over the bank, in its `source_coordinates`.
_WIDTHS = (2, 2 / 3)
_LOG_SNRS = np.linspace(1, 7, 301)
# This share of signals is taken to lie in a power law, so that the loudest glitches count too.
_LOUD_SHARE = 0.1
# One second's noise triggers count for at most so many signals.
_GLITCH_WEIGHT = 5.0
# So many noise triggers are drawn for each signal that they could pass for.
_DRAWN_FOR_SIGNAL = 30
_PARAMETERS = {
    "objective": "binary:logistic", "base_score": 0.5, "max_depth": 4, "eta": 0.15, "gamma": 2,
    "reg_lambda": 2, "max_delta_step": 3, "colsample_bynode": 0.5, "max_bin": 64, "nthread": 1,
}  # fmt: skip
_MONOTONE = tuple((name == "gate_distance") - (name in SUSPICIOUS) for name in FEATURES)


def template_shares(
    injections: Integers, templates: Integers, corrected: Floats, log_prior: Floats
) -> Floats:
    """For all detectors' triggers, the chance that the template is the signal's; 0 if slight."""
    pairs, pair = np.unique(injections * len(log_prior) + templates, return_inverse=True)
    logs = np.bincount(pair, np.maximum(corrected**2 - _UNSEEN_SNR**2, 0) / 2, len(pairs))
    logs = logs + log_prior[pairs % len(log_prior)]
    _, firsts, own = np.unique(pairs // len(log_prior), return_index=True, return_inverse=True)
    shares = np.exp(logs - np.logaddexp.reduceat(logs, firsts)[own])[pair]
    return np.asarray(shares * (shares > _LEAST_SHARE))


@dataclass(frozen=True)
class SignalRate:
    """Of the signals in training, in a second of one detector."""

    templates: Floats
    snrs: Floats
    """Their density in the log of the corrected SNR, over all templates."""

    @classmethod
    def of(cls, signals: Columns, seconds: float, log_prior: Floats, places: Floats) -> SignalRate:
        """`places` are the bank's `source_coordinates`."""
        weights, prior = signals["weight"], np.exp(log_prior)
        counts = np.bincount(signals["template"], weights, len(prior))
        # Too many signals at the edge of their population would teach that all beyond it is noise.
        each = (prior * smoothed(counts, places / n) / smoothed(prior, places / n) for n in _WIDTHS)
        shares = np.min([own / own.sum() for own in each], axis=0)
        edges = np.append(_LOG_SNRS, np.inf) - np.diff(_LOG_SNRS[:2]) / 2
        counts = np.histogram(np.log(signals["corrected_snr"]), edges, weights=weights)[0]
        snrs = gaussian_filter1d(counts, 1.5) / np.diff(_LOG_SNRS[:2])
        snrs += _LOUD_SHARE * weights.sum() * np.exp(-abs(_LOG_SNRS - np.log(8)))
        return cls(shares + 1e-15, snrs / seconds)

    def log_odds(self, rows: Columns) -> Floats:
        """That each is a signal, were the noise clean."""
        snr = rows["corrected_snr"]
        density = self.templates[rows["template"]] * np.interp(np.log(snr), _LOG_SNRS, self.snrs)
        return np.asarray(np.log(density / snr) - rows["log_noise"])


def draw_noise(rows: Columns, rate: SignalRate) -> Floats:
    """Each noise trigger's weight, which is 0 for most of those that no signal is like.

    `rows` are whole seconds of one detector, with their `gps`.
    """
    from pandas.util import hash_array

    chances = expit(rate.log_odds(rows))
    second = np.unique(rows["gps"].astype(int), return_inverse=True)[1]
    weights = _GLITCH_WEIGHT / np.maximum(np.bincount(second, chances), _GLITCH_WEIGHT)[second]
    drawn = np.clip(chances * weights * _DRAWN_FOR_SIGNAL, 1e-12, 1)
    keys = hash_array(microseconds(rows["gps"]) ^ rows["template"].astype(np.int64) << 38)
    return np.where(keys / 2**64 < drawn, weights / drawn, 0)


def fit_trigger_trees(signals: Columns, noise: Columns, rate: SignalRate, trees: int) -> Booster:
    """Their sums are the log of the odds of a signal, over those in clean noise."""
    import xgboost

    rows = concatenate_rows([noise, signals])
    labels = np.arange(len(rows["weight"])) >= len(noise["weight"])
    matrix = xgboost.DMatrix(
        rows["features"], labels, weight=rows["weight"], base_margin=rate.log_odds(rows), nthread=1
    )
    # A user's own features come last, and are free.
    free = (0,) * (rows["features"].shape[1] - len(FEATURES))
    parameters = _PARAMETERS | {"monotone_constraints": _MONOTONE + free}
    return Booster(np.frombuffer(xgboost.train(parameters, matrix, trees).save_raw(), np.uint8))
