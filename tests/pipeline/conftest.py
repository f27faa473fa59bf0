import numpy as np
import pytest

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.signals.waveforms import Binaries

SIGNAL = {"time": 100, "mass1": 30, "mass2": 30, "snr": 22, "ra": 2.0, "dec": -0.6}


@pytest.fixture(scope="session")
def small_search(tmp_path_factory):
    bank = tmp_path_factory.mktemp("bank") / "bank.hdf"
    masses, spins = np.linspace(20, 45, 26), np.zeros(26)
    write_bank(bank, Bank(Binaries(masses, masses, spins, spins), spins))
    return {"inspiral": {"bank": bank, "snr_threshold": 4.5}, "background": {"years": 0.005}}


@pytest.fixture(scope="session")
def finished(small_search, client, tmp_path_factory):
    """With four signals, a veto, a gate and some injections."""
    folder, start = tmp_path_factory.mktemp("finished"), 1_240_000_000
    (folder / "vetoes").write_text(f"{start + 30} {start + 40}")
    (folder / "gates").write_text(f"{start + 102.5} 0.25 0.25")
    others = [SIGNAL | {"time": time, "snr": snr} for time, snr in ((150, 9), (190, 14), (220, 11))]
    masses = {"min_mass1": 25, "max_mass1": 40, "min_mass2": 25, "max_mass2": 40}
    settings = {
        "conditioning": {"chunk_duration": 64, "sample_rate": 1024},
        "conditioning.vetoes": {"L1": folder / "vetoes"},
        "conditioning.gates": {"H1": folder / "gates"},
        "simulation": {"duration": 256, "signals": [SIGNAL, *others]},
        "injections": [{"name": "=<b>near", "count": 4, "max_distance": 1500} | masses],
        "report.pages": 4,
    }
    return gwdask.run(small_search, out=folder / "run", settings=settings, client=client)
