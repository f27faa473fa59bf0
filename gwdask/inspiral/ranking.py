"""What one trigger is worth, by the classical measures."""

import numpy as np

from gwdask.arrays import Columns, Floats

# Above this the sine-Gaussian test lowers a trigger.
_USUAL_SG_CHISQ = 4.0
# From this SNR on, what a signal itself has in the sine-Gaussians is allowed for.
_SPILLING_SNR = 20.0
# Seconds, and the chi-squared that costs nothing. Long templates fit signals less well than short
# ones do, and glitches far less.
_ALLOWED_CHISQ = (2.0, 8.0), (1.0, 1.35)
# A lower PSD variation comes from a gate.
_LEAST_VARIATION, _VARIATION_POWER = 0.65, 0.33


def reweighted_snr(snr: Floats, reduced_chisq: Floats) -> Floats:
    """The SNR, lowered where the chi-squared shows that the template fits badly."""
    reweighted: Floats = snr * ((1 + np.maximum(reduced_chisq, 1.0) ** 3) / 2) ** (-1 / 6)
    return reweighted


def production_snr(triggers: Columns) -> Floats:
    """PyCBC's `newsnr_sgveto_psdvar_scaled`."""
    variation = np.where(triggers["psd_variation"] < _LEAST_VARIATION, 1, triggers["psd_variation"])
    tested = triggers["reweighted_snr"] * _sine_gaussian_factor(triggers["sg_chisq"])
    return np.asarray(tested / variation**_VARIATION_POWER)


def corrected_snr(triggers: Columns, durations: Floats) -> Floats:
    """The re-weighted SNR in its moment's noise, with tests that allow for what signals have.

    `durations` are those of the bank's templates, in seconds.
    """
    snr, drift = triggers["snr"], triggers["drift"]
    allowed = np.interp(durations[triggers["template"]], *_ALLOWED_CHISQ)
    factor = _sine_gaussian_factor(triggers["sg_chisq"] / (1 + (snr / _SPILLING_SNR) ** 2))
    return (
        reweighted_snr(snr / np.sqrt(drift), triggers["reduced_chisq"] / (drift * allowed)) * factor
    )


def _sine_gaussian_factor(sg_chisq: Floats) -> Floats:
    return np.asarray(np.maximum(sg_chisq / _USUAL_SG_CHISQ, 1) ** -0.5)


def gaussian_log_rate(snr: Floats | float, bandwidth: Floats) -> Floats:
    """Of the peaks above an SNR in each second of Gaussian noise, by Rice's formula."""
    return np.asarray(np.log(np.sqrt(2 * np.pi) * bandwidth * snr) - np.square(snr) / 2)


def gaussian_thresholds(log_rates: Floats, bandwidths: Floats) -> Floats:
    """The SNRs that have this `gaussian_log_rate`, or else 3."""
    snr = np.full(len(log_rates), 6.0)
    for _ in range(3):
        snr = np.sqrt(np.maximum(snr**2 + 2 * (gaussian_log_rate(snr, bandwidths) - log_rates), 9))
    return snr
