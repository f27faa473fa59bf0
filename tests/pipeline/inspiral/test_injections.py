"""Injections against the same signals in simulated strain, and against searches of whole passes."""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest

from gwdask.arrays import select_rows
from gwdask.config.load import load_config
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.qtransform import find_q_triggers
from gwdask.pipeline.data.simulate import simulate
from gwdask.pipeline.injections.plan import plan_injections
from gwdask.pipeline.injections.strain import inject
from gwdask.pipeline.inspiral.candidates import rank_events
from gwdask.pipeline.inspiral.injections import analyse_injections
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from gwdask.pipeline.inspiral.recovery import rank_injections
from gwdask.pipeline.storage.tables import INJECTIONS
from gwdask.signals.mergers import mergers_of
from gwdask.signals.waveforms import Binaries
from tests.inspiral.comparison import fit, pair_up
from tests.pipeline.inspiral.stored_triggers import classical_search, classically_scored

T, DETECTORS, THRESHOLD = 1_240_000_000, ["H1", "L1"], 4.5
COMMON = {"ra": 2.0, "dec": 0.6, "inclination": 0.5, "polarization": 0.3, "phase": 1.0}
# The second merges just after two chunks meet, and the third would disturb it.
SIGNALS = [
    {"time": 100.3, "mass1": 30.0, "mass2": 25.0, "distance": 700.0},
    {"time": 202.6, "mass1": 7.0, "mass2": 5.0, "distance": 250.0},
    {"time": 210.2, "mass1": 20.0, "mass2": 12.0, "distance": 500.0},
    {"time": 300.5, "mass1": 30.0, "mass2": 25.0, "distance": 90_000.0},
    {"time": 900.0, "mass1": 30.0, "mass2": 25.0, "distance": 700.0},
]
SETTINGS = {"simulation": {"gps_start": T, "duration": 404}}


def prepare(client, folder, signals=(), detectors=DETECTORS):
    signals = [signal | COMMON for signal in signals]
    curves = dict.fromkeys(detectors, "aligo_o3")
    config = load_config(SETTINGS, {"simulation.signals": signals, "simulation.detectors": curves})
    store = simulate(client, config.simulation, folder / "strain")
    return store, condition(client, store, config.conditioning, "CBC", 20, folder / "whitened")


def triggers_of(handle):
    return pd.concat([pd.read_parquet(file.path) for file in handle.files], ignore_index=True)


def near(table, gps):
    return table[(table.gps >= int(gps) - 12) & (table.gps < int(gps) + 13)]


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with h5py.File(folder / "mine.hdf", "w") as file:
        file.attrs.update(COMMON | {"coa_phase": COMMON["phase"], "approximant": "IMRPhenomD"})
        file.update({name: [own[name] for own in SIGNALS] for name in SIGNALS[0]})
        file["tc"] = T + file["time"][:]
    config = load_config(SETTINGS | {"injections": [folder / "mine.hdf", "nsbh"]})
    _, whitened = prepare(client, folder)
    scales = np.linspace(0.97, 1.03, 7)[:, None]
    mass1, mass2 = ((scales * [own[m] for own in SIGNALS[:3]]).ravel() for m in ("mass1", "mass2"))
    bank = Bank(Binaries(mass1, mass2, 0 * mass1, 0 * mass1), 0 * mass1)
    templates = fit(bank, whitened, config.inspiral)
    templates = replace(templates, slices=np.array_split(templates.slices[0], 2))
    plan = plan_injections(config, whitened, "inspiral")
    result = analyse_injections(client, config, whitened, plan, templates, THRESHOLD, folder, True)

    def search(strain, name):
        return filter_strain(
            client, strain, templates, "IMRPhenomD", THRESHOLD, folder / name, True
        )[1]

    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def simulated(client, run):
    """The first pass's signals, put into the raw strain."""
    store, whitened = prepare(client, run.folder / "simulated", SIGNALS[:2])
    return SimpleNamespace(store=store, whitened=whitened, triggers=run.search(whitened, "raw"))


def events_of(client, run, triggers, name):
    live, folder = {own: run.whitened.live_segments(own) for own in DETECTORS}, run.folder / name
    scored = classically_scored(client, triggers, DETECTORS, folder / "scored")
    return classical_search(scored, live, folder, 0.005, 1e5, templates=10_000).find(client)


def test_every_injection_is_accounted_for(run):
    table = run.result.table
    assert table["pass"].tolist() == [0, 0, 1, -1, -1]
    assert [own.rows.tolist() for own in run.result.passes] == [[0, 1], [2]]
    assert table["detectors"].tolist() == ["H1,L1"] * 4 + [""]
    assert 0 < table["optimal_snr"][3] < 1
    assert np.isnan(table["optimal_snr_H1"][4])
    assert "1 of the 5 injections of mine.hdf fall outside" in run.plan.notes[0]
    assert "too short for the injections nsbh" in run.plan.notes[1]
    assert "5 injections mine, 3 were analysed" in run.result.notes[0]
    assert {stage.name for stage in run.result.stages} == {"injections"}


def test_triggers_are_those_of_strain_simulated_with_the_signal(run, simulated):
    ours, theirs = triggers_of(run.result.passes[0].triggers), triggers_of(simulated.triggers)
    for row in (0, 1):
        gps = run.result.table["gps"][row]
        for name in DETECTORS:
            expected = simulated.store.signals[f"optimal_snr_{name}"][row]
            assert run.result.table[f"optimal_snr_{name}"][row] == pytest.approx(expected, 0.03)
        # The signal moves its chunk's noise spectrum a little, which an injection does not.
        for one, two in ((ours, theirs), (theirs, ours)):
            pairs = pair_up(near(one[one.snr > 6], gps), two, 0.001)
            assert len(pairs) >= 6
            assert pairs.snr_fast.to_numpy() == pytest.approx(pairs.snr.to_numpy(), 0.015)
            assert np.abs(np.exp(1j * pairs.phase_fast) - np.exp(1j * pairs.phase)).median() < 0.02
            assert pairs.reduced_chisq_fast.to_numpy() == pytest.approx(pairs.reduced_chisq, 0.1)


def test_windows_hold_what_a_search_of_the_whole_pass_finds(client, run):
    for number, own in enumerate(run.result.passes):
        strain = inject(run.whitened, mergers_of(select_rows(run.result.table, own.rows)))
        times = run.result.table["gps"][own.rows]
        whole, windowed = triggers_of(run.search(strain, f"all{number}")), triggers_of(own.triggers)
        whole = pd.concat([near(whole, gps) for gps in times])
        assert len(windowed) == len(own.triggers) == sum(len(near(windowed, gps)) for gps in times)
        for one, two in ((whole, windowed), (windowed, whole)):
            pairs = pair_up(one[one.snr > THRESHOLD + 0.2], two, 1e-3)
            assert pairs.snr_fast.to_numpy() == pytest.approx(pairs.snr.to_numpy(), abs=0.03)
            assert pairs.sigma_fast.to_numpy() == pytest.approx(pairs.sigma.to_numpy(), 2e-3)
        tiles = find_q_triggers(client, strain, run.config.qtransform, run.folder / "q", True)
        for name in DETECTORS:
            for gps in times:
                span = name, gps - 30, gps + 12
                np.testing.assert_equal(own.q_triggers.read(*span), tiles.read(*span))
            assert len(own.q_triggers.read(name, times[0] - 0.2, times[0] + 0.1)["gps"])


def test_the_view_is_the_same_however_it_is_read(run):
    strain = inject(run.whitened, mergers_of(run.result.table))
    whole = strain.read("L1", T + 150, T + 230)
    copy = pickle.loads(pickle.dumps(strain)).holding()
    pieces = [copy.read("L1", T + start, T + start + 20) for start in range(150, 230, 20)]
    assert np.array_equal(whole, np.concatenate(pieces))
    assert strain.stage.key != run.whitened.stage.key
    added = strain.read("L1", T + 90, T + 110) - run.whitened.read("L1", T + 90, T + 110)
    assert np.linalg.norm(added) == pytest.approx(run.result.table["optimal_snr_L1"][0], 1e-3)
    assert T + 90 + np.abs(added).argmax() / 2048 == pytest.approx(
        run.result.table["gps_L1"][0], abs=0.02
    )


def test_nothing_is_added_in_gates_or_beyond_the_data(client, run):
    loud = SIGNALS[0] | {"time": 199.0, "distance": 20.0}
    _, whitened = prepare(client, run.folder / "gated", [loud], ["H1"])
    gate = select_rows(whitened.gates(), 0)
    long = mergers_of(run.result.table)[1]
    strain = inject(whitened, [long, replace(long, gps=T + 405.0)])
    added = strain.read("H1", T, T + 410) - whitened.read("H1", T, T + 410)
    first, last = (round((gate[edge] - T) * 2048) for edge in ("start", "end"))
    assert not added[first:last].any()
    assert not added[402 * 2048 :].any()
    assert added[[first - 1, last, 402 * 2048 - 1]].all()


def test_the_table_has_the_rank_of_the_simulated_signal(client, run, simulated):
    clean = events_of(client, run, run.search(run.whitened, "clean"), "clean-events")
    scored = [
        classically_scored(client, own.triggers, DETECTORS, run.folder / f"scored-{number}")
        for number, own in enumerate(run.result.passes)
    ]
    recovery = rank_injections(client, run.result, scored, clean, 400.0, run.folder)
    INJECTIONS.write(
        run.folder / INJECTIONS.path, recovery.table | {"far_combined": recovery.table["far"]}, True
    )
    table = pd.read_parquet(run.folder / "injections.parquet")
    assert table.far.notna().tolist() == [True, True, True, False, False]
    assert table.far_is_limit[:3].all()
    assert table.far[0] == pytest.approx(365.25 * 86_400 / clean.pairing.slide_seconds.sum())
    assert set(table.set) == {"mine"} and set(table.search) == {"inspiral"}
    candidates = rank_events(events_of(client, run, simulated.triggers, "raw-events"), 400, 400)
    assert sorted(table["rank"][:2]) == pytest.approx(sorted(candidates["rank"][:2]), 0.02)
    for name in DETECTORS:
        assert np.abs(table[f"snr_{name}"] - table[f"optimal_snr_{name}"])[:3].max() < 3
    assert table.snr_H1[3:].isna().all() and table.snr_V1.isna().all()


def test_a_second_analysis_computes_nothing_and_faint_ones_alone_are_a_result(
    client, run, tmp_path
):
    def analyse(plan, folder):
        return analyse_injections(
            client, run.config, run.whitened, plan, run.templates, THRESHOLD, folder, True
        )

    before = [stage.cpu_seconds() for stage in run.result.stages]
    again = analyse(run.plan, run.folder)
    assert [stage.cpu_seconds() for stage in again.stages] == before
    assert [own.triggers for own in again.passes] == [own.triggers for own in run.result.passes]
    faint = analyse(replace(run.plan, table=select_rows(run.plan.table, slice(3, 5))), tmp_path)
    clean = events_of(client, run, run.search(run.whitened, "clean"), "clean-events")
    assert not faint.passes
    assert np.isnan(rank_injections(client, faint, [], clean, 400, tmp_path).table["far"]).all()


def test_plans_depend_on_the_seed_and_not_on_other_sets(run, tmp_path):
    def plan(*sets):
        return plan_injections(load_config({"injections": sets}), run.whitened, "inspiral")

    some = {"name": "bbh", "count": 30}
    both = plan({"name": "nsbh", "count": 10}, some)
    np.testing.assert_equal(select_rows(both.table, slice(10, None)), plan(some).table)
    assert not np.any(plan(some | {"seed": 1}).table["ra"] == plan(some).table["ra"])
    assert len(both) == 40 and not plan() and not plan("bbh")
    with pytest.raises(InputError, match="too many for 400 s"):
        plan(some | {"count": 1_000_000})
    with h5py.File(tmp_path / "late.hdf", "w") as file:
        file.attrs.update(COMMON | SIGNALS[0] | {"tc": T + 900})
    with pytest.raises(InputError, match="falls in the usable data"):
        plan(tmp_path / "late.hdf")
