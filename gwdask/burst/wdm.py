"""The Wilson-Daubechies-Meyer transform (Necula, Klimenko and Mitselmakher 2012).

With M bands, pixel (m, n) is centred on sample n M and on m / M of the Nyquist frequency. Its two
quadratures make one complex coefficient: root 2 times the product of the series with the window
times exp(i pi m k / M), where k counts from the pixel's centre. White noise of unit variance gives
each quadrature unit variance. Series are taken to be periodic, and a multiple of 2 M long.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import betainc

from gwdask.arrays import Booleans, Complexes, Floats

_SMOOTHNESS = 6


def window(offset: Floats) -> Floats:
    """The window's spectrum, from 1 at its centre to 0 at an `offset` of one band."""
    rise = betainc(_SMOOTHNESS, _SMOOTHNESS, np.minimum(abs(offset), 1))
    return np.where(rise < 1, np.cos(np.pi / 2 * rise), 0)


def forward(series: Floats, bands: int) -> Complexes:
    """The coefficients, shaped (`bands` + 1, samples / `bands`)."""
    return _alternate(basebands(fft.rfft(series), bands))


def inverse(coefficients: Complexes) -> Floats:
    """The series of these coefficients: the mean of what their two quadratures give."""
    bands, half = len(coefficients) - 1, coefficients.shape[1] // 2
    pieces = fft.fftshift(fft.fft(_alternate(coefficients.copy())), axes=1)
    pieces *= _sampled_window(bands, half, pieces.real.dtype) * (bands / 4)
    spectrum = np.zeros(bands * half + 1, pieces.dtype)
    spectrum[:-1] = (pieces[:-1, half:] + pieces[1:, :half]).ravel()
    spectrum[-1] = pieces[-1, half]
    series: Floats = fft.irfft(spectrum)
    return series


def quadratures(coefficients: Complexes) -> tuple[Floats, Floats]:
    """The amplitudes in each of the two orthonormal bases.

    In the lowest and the highest band, each basis has only every other pixel.
    """
    scaled = coefficients.copy()
    scaled[[0, -1]] /= np.sqrt(2)
    even = _even(coefficients.shape)
    return np.where(even, scaled.real, scaled.imag), np.where(even, -scaled.imag, scaled.real)


def basebands(spectrum: Complexes, bands: int) -> Complexes:
    """From a real transform, the coefficients with k counted from the series' start.

    They differ from those of `forward` by (-1)^(m n), and are smooth enough in n to interpolate.
    """
    half = (len(spectrum) - 1) // bands
    mirrored = np.concatenate(
        [spectrum[half:0:-1].conj(), spectrum, spectrum[-2 : -half - 1 : -1].conj()]
    )
    pieces = sliding_window_view(mirrored, 2 * half)[::half]
    shape = _sampled_window(bands, half, spectrum.real.dtype)
    windowed = np.empty(pieces.shape, spectrum.dtype)
    np.multiply(pieces[:, half:], shape[half:], out=windowed[:, :half])
    np.multiply(pieces[:, :half], shape[:half], out=windowed[:, half:])
    coefficients: Complexes = fft.ifft(windowed, overwrite_x=True)
    return coefficients


@lru_cache(maxsize=64)
def _sampled_window(bands: int, half: int, kind: np.dtype[np.floating]) -> Floats:
    return np.asarray(window(np.arange(-half, half) / half) * 2 / np.sqrt(bands), kind)


def _alternate(coefficients: Complexes) -> Complexes:
    coefficients[1::2, 1::2] *= -1
    return coefficients


def _even(shape: tuple[int, ...]) -> Booleans:
    return np.asarray(np.indices(shape).sum(axis=0) % 2 == 0)
