from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gwdask.cluster.local import local_client
from gwdask.config.bank import BankDescription
from gwdask.errors import InputError
from gwdask.inspiral.bank.grid import Grid
from gwdask.inspiral.bank.matching import find_matches
from gwdask.inspiral.bank.region import Region
from gwdask.inspiral.bank.verification import Coverage, best_matches
from gwdask.pipeline.inspiral.bank import obtain_bank, read_verification
from gwdask.pipeline.inspiral.bank_files import read_bank
from gwdask.pipeline.storage.stage import Stage
from gwdask.signals.waveforms import Binaries
from tests.inspiral.bank.oracle import pycbc_matches

SMALL = BankDescription(
    min_mass2=15, max_total_mass=120, max_spin1=0.5, max_spin2=0.5, dense_min_chirp_mass=30
)
REGION = Region.of(SMALL, "IMRPhenomD", 20)
TINY = BankDescription(min_mass2=15, max_total_mass=40, max_spin1=0, max_spin2=0)


@pytest.fixture(scope="module")
def path(client):
    return obtain_bank(client, SMALL, "IMRPhenomD", 20)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GWDASK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def uniform_in_masses(count):
    rng = np.random.default_rng(7)
    mass1, mass2 = rng.uniform(15, 105, (2, 10 * count))
    rows = np.flatnonzero((mass1 >= mass2) & (mass1 + mass2 <= 120))[:count]
    return Binaries(mass1[rows], mass2[rows], *rng.uniform(-0.5, 0.5, (2, count)))


def test_a_placed_bank_keeps_to_its_description_and_is_verified(path):
    bank, verification = read_bank(path), read_verification(path)
    binaries = bank.binaries
    assert binaries.mass2.min() >= 15
    assert (binaries.mass1 + binaries.mass2).max() <= 120
    assert (binaries.mass1 >= binaries.mass2).all()
    assert (np.diff(binaries.chirp_mass) >= 0).all()
    assert (bank.f_lower == 20).all()
    assert verification.templates == len(bank)
    assert verification.coverage.share_reaching >= 0.99
    assert verification.dense_coverage.share_reaching >= 0.99
    assert verification.dense_coverage.minimal_match == 0.99
    assert f"{len(bank):,} templates" in str(verification)


def test_pycbc_confirms_the_minimal_match(path):
    templates, signals = read_bank(path).binaries, uniform_in_masses(200)
    grid = Grid(REGION, 0.05)
    best = find_matches(grid.whiten(signals), grid.whiten(templates), 0.8).argmax(axis=1)
    matches = pycbc_matches(signals, templates[best], REGION, 8)
    assert (matches >= 0.97).mean() >= 0.99
    np.testing.assert_allclose(best_matches(signals, templates, REGION), matches, atol=1e-3)


def test_half_the_bank_fails_verification(path):
    signals = REGION.draw(1000, np.random.default_rng(3))
    matches = best_matches(signals, read_bank(path).binaries[::2], REGION)
    assert Coverage.of(matches, 0.97).share_reaching < 0.96


def test_the_bank_is_the_same_on_one_worker_and_after_an_interruption(client, cache, monkeypatch):
    description, run = TINY.model_copy(update={"min_mass2": 10}), Stage.run
    path = obtain_bank(client, description, "TaylorF2", 20)
    whole = path.read_bytes()
    path.unlink()

    def run_part_of_the_second_wave(stage, client, parts):
        if "place-1" in parts:
            run(stage, client, {"place-1": parts["place-1"]})
            raise KeyboardInterrupt
        return run(stage, client, parts)

    with local_client(1) as alone:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Stage, "run", run_part_of_the_second_wave)
            obtain_bank(alone, description, "TaylorF2", 20)
        assert not list(cache.rglob("*.hdf"))
        assert obtain_bank(alone, description, "TaylorF2", 20).read_bytes() == whole
    assert not list(cache.rglob("*.parts"))


def test_a_cached_bank_or_a_file_needs_no_cluster(path):
    assert obtain_bank(None, SMALL, "IMRPhenomD", 20.0) == path
    assert obtain_bank(None, path, "TaylorF2", 30) == path
    with pytest.raises(InputError, match="does not exist"):
        obtain_bank(None, path.with_name("missing.hdf"), "IMRPhenomD", 20)


def test_two_runs_at_once_place_one_bank_and_a_damaged_one_is_replaced(client, cache, capfd):
    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(lambda _: obtain_bank(client, TINY, "TaylorF2", 20), range(2))
    assert one == other
    assert capfd.readouterr().err.count("Waiting for another run") == 1
    whole = one.read_bytes()
    one.write_bytes(whole[:500])
    assert obtain_bank(client, TINY, "TaylorF2", 20).read_bytes() == whole


def test_the_cache_tells_apart_what_changes_a_bank(client, cache, tmp_path):
    def from_curve(name, slope):
        np.savetxt(tmp_path / name, [[10, 1e-23 * slope], [2000, 1e-23]])
        description = TINY.model_copy(update={"noise_curve": str(tmp_path / name)})
        return obtain_bank(client, description, "TaylorF2", 20)

    first = from_curve("asd.txt", 1)
    assert from_curve("copy.txt", 1) == first
    paths = {
        first,
        from_curve("asd.txt", 10),
        obtain_bank(client, TINY, "TaylorF2", 20),
        obtain_bank(client, TINY, "TaylorF2", 25),
        obtain_bank(client, TINY, "IMRPhenomD", 20),
    }
    assert len(paths) == 5


def test_an_absurd_bank_is_refused_before_it_is_placed(client, cache):
    with pytest.raises(InputError, match="million templates"):
        obtain_bank(client, BankDescription(min_mass2=0.5), "IMRPhenomD", 20)
    assert not list(cache.rglob("*.parts"))


def test_a_cache_that_cannot_be_written_is_named(client, cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(InputError, match="GWDASK_CACHE"):
        obtain_bank(client, TINY, "IMRPhenomD", 20)


def test_a_list_of_descriptions_is_their_banks_in_turn_each_from_its_own_frequency(client, path):
    later = TINY.model_copy(update={"f_low": 30})
    joined = obtain_bank(client, (SMALL, later), "IMRPhenomD", 20)
    parts = [read_bank(own) for own in (path, obtain_bank(client, TINY, "IMRPhenomD", 30))]
    bank = read_bank(joined)
    assert bank.binaries.mass1.tolist() == [mass for own in parts for mass in own.binaries.mass1]
    assert bank.f_lower.tolist() == [20] * len(parts[0]) + [30] * len(parts[1])
    assert read_verification(joined).templates == len(bank)
