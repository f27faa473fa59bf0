"""The transform against its definition in the time domain."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betainc

from gwdask.burst import wdm

BANDS = st.sampled_from([8, 32, 128, 512])


def white(seed, samples=8192):
    return np.random.default_rng(seed).normal(size=samples)


@given(BANDS, st.integers(0, 1000))
def test_it_inverts_to_rounding_error(bands, seed):
    series = white(seed)
    np.testing.assert_allclose(wdm.inverse(wdm.forward(series, bands)), series, atol=1e-12)


@given(BANDS, st.integers(0, 1000))
def test_each_quadrature_is_an_orthonormal_basis(bands, seed):
    one, other = white(seed), white(seed + 1)
    ours, theirs = (wdm.quadratures(wdm.forward(series, bands)) for series in (one, other))
    for own, rival in zip(ours, theirs, strict=True):
        assert np.sum(own * rival) == pytest.approx(one @ other, abs=1e-9)
    assert all(np.sum(own**2) == pytest.approx(one @ one) for own in ours)


@pytest.mark.parametrize("bands", [8, 512])
def test_white_noise_gives_unit_variance(bands):
    for amplitudes in wdm.quadratures(wdm.forward(white(0, 2**19), bands)):
        assert amplitudes[1:-1].var() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("m", "n"), [(1, 40), (5, 33), (14, 7)])
def test_a_coefficient_is_the_product_with_its_wavelet(m, n):
    series, bands = white(3, 2048), 16
    offsets = np.minimum(abs(np.fft.fftfreq(len(series))) * 2 * bands, 1)
    window = np.fft.ifft(np.cos(np.pi / 2 * betainc(6, 6, offsets))).real
    window *= np.sqrt(2) / np.linalg.norm(window)
    phase = np.pi * m * np.arange(len(series)) / bands
    centred = np.roll(series, -n * bands)
    cosine, sine = centred @ (window * np.cos(phase)), centred @ (window * np.sin(phase))
    found = [own[m, n] for own in wdm.quadratures(wdm.forward(series, bands))]
    assert found == pytest.approx([-sine, cosine] if (m + n) % 2 else [cosine, sine])
