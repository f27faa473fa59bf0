import numpy as np
import pytest

from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import LANES, aligned_zeros, load, store, unit_circle
from gwdask.kernels.transform import inverse_transform, plan_transform


@pytest.mark.parametrize("size", [8, 16, 64, 128, 512, 1024, 8192])
def test_each_lane_holds_numpys_inverse_transform(size):
    work, plan = aligned_zeros(size, 2, LANES), plan_transform(size)
    work[:] = np.random.default_rng(size).normal(size=work.shape)
    expected = np.fft.ifft(work[:, 0] + 1j * work[:, 1].astype(float), axis=0, norm="forward")
    inverse_transform(work, plan.twiddles)
    result = (work[:, 0] + 1j * work[:, 1])[plan.point_of]
    np.testing.assert_allclose(result, expected, atol=3e-6 * np.sqrt(size))


def test_the_unit_circle_is_numpys():
    @kernel
    def evaluate(turns, cosines, sines):
        for at in range(0, len(turns), LANES):
            cos, sin = unit_circle(load(turns, at))
            store(cosines, at, cos)
            store(sines, at, sin)

    turns = np.linspace(-3, 3, 100 * LANES, dtype=np.float32)
    cosines, sines = np.empty_like(turns), np.empty_like(turns)
    evaluate(turns, cosines, sines)
    expected = np.exp(2j * np.pi * turns.astype(float))
    np.testing.assert_allclose(cosines + 1j * sines, expected, atol=1e-6)
