"""How templates lie in a detector's band."""

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.signals.waveforms import Binaries, sample_waveforms

_BINS = 48


def binned_gains(responses: Floats, duration: int, f_low: float, f_high: float) -> Columns:
    """The `edges` of coarse bins, and the integral of 1 / PSD over each: `gains` (rows, bins).

    Each row of `responses` is an inverse ASD, in steps of 1 / `duration` hertz.
    """
    edges = np.geomspace(f_low, f_high, _BINS + 1)
    tops = (np.arange(responses.shape[1]) + 0.5) / duration
    below = [np.interp(edges, tops, np.cumsum(own**2, dtype=float)) for own in responses]
    return {"edges": edges, "gains": np.diff(below) / duration}


def template_moments(
    binaries: Binaries, f_start: Floats, approximant: str, edges: Floats, gains: Floats
) -> Columns:
    """For `binned_gains`, columns of (templates, rows).

    They are `sigma`, the SNR at 1 Mpc, and the `mean_frequency` and RMS `bandwidth` in hertz.
    """
    nodes, widths = np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)
    waveforms = sample_waveforms(binaries, approximant, nodes)
    spanned = np.minimum(waveforms.f_end[:, None], edges[1:])
    spanned -= np.maximum(f_start[:, None], edges[:-1])
    # The least power keeps the moments finite for a template that ends below the band.
    power = 4 * waveforms.amplitude**2 * np.maximum(spanned / widths, 0) + 1e-80
    norm, first, second = (
        power @ (gains * factor).T for factor in (1, nodes, nodes**2 + widths**2 / 12)
    )
    mean = first / norm
    spread = np.sqrt(second / norm - mean**2)
    return {"sigma": np.sqrt(norm), "mean_frequency": mean, "bandwidth": spread}
