import numpy as np

import gwdask


def test_realistic_noise_without_its_glitches_is_otherwise_the_same(client, tmp_path):
    settings = {"duration": 600, "noise": "realistic", "sample_rate": 1024}
    glitchy, clean = (
        gwdask.simulate(
            {"simulation": settings | {"glitches": on}}, tmp_path / str(on), client=client
        )
        for on in (True, False)
    )
    start = 1_240_000_000
    one, two = (store.read("H1", start, start + 600).reshape(600, -1) for store in (glitchy, clean))
    changed = start + np.flatnonzero(np.any(one != two, axis=1))
    times = glitchy.glitches["gps"][glitchy.glitches["detector"] == "H1"]
    assert not len(clean.glitches["gps"])
    assert np.isin(times.astype(int), changed).all()
    assert 0 < len(changed) < 300
