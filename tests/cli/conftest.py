import shutil
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import pytest

import gwdask
from gwdask.cli.main import main
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.signals.waveforms import Binaries

SETTINGS = """
inspiral: {bank: bank.hdf, f_low: 25, snr_threshold: 4.5}
simulation:
  duration: 40
  signals: [{time: 20, mass1: 33, mass2: 33, snr: 20}]
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def computed(self):
        """The stages that had work to do."""
        return [line.split()[0] for line in self.err.splitlines() if " task" in line]


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """A cheap search, in a folder that is not the working one."""
    folder = tmp_path_factory.mktemp("my settings")
    masses, spins = np.linspace(25, 48, 24), np.zeros(24)
    write_bank(folder / "bank.hdf", Bank(Binaries(masses, masses, spins, spins), spins))
    (folder / "search.yaml").write_text(SETTINGS)
    return folder / "search.yaml"


@pytest.fixture(scope="session")
def first_run(config, client, tmp_path_factory):
    return gwdask.run(config, out=tmp_path_factory.mktemp("first"), client=client)


@pytest.fixture
def run(first_run, tmp_path):
    """A copy of a finished run, in the folder that `gwdask run` writes to by default."""
    return gwdask.Run(shutil.copytree(first_run.folder, tmp_path / "run"))


@pytest.fixture
def command(client, tmp_path, monkeypatch, capsys):
    """Run a command in a fresh working folder, on the shared cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gwdask.cluster.local.local_client", lambda workers: nullcontext(client))
    monkeypatch.setattr("gwdask.cluster.forking.fork_server", nullcontext)

    def call(*argv):
        capsys.readouterr()
        return Outcome(main(list(map(str, argv))), *capsys.readouterr())

    return call
