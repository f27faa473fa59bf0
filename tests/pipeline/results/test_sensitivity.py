"""The table of sensitivity, for injections whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from igwn_segments import segment, segmentlist

from gwdask.arrays import concatenate_rows
from gwdask.pipeline.results.catalogue import with_combined_rates
from gwdask.pipeline.results.sensitivity import combined_injections, sensitivity_table
from gwdask.significance.slides import YEAR
from gwdask.significance.trials import Trials

COUNT, FURTHEST = 40_000, 1000
FLOORS = {"inspiral": 0.001, "burst": 3.0}


def injections(search, far):
    """A year of them. Two detectors reach 400 Mpc, and in the last half three reach 600."""
    gps, distance = (
        np.linspace(0, YEAR, COUNT, False),
        FURTHEST * np.random.default_rng(0).random(COUNT),
    )
    late, ones = gps >= YEAR / 2, np.ones(COUNT)
    return {
        "set": np.full(COUNT, "mine"), "search": np.full(COUNT, search), "gps": gps,
        "distance": distance, "weight": 4 * np.pi * distance**2 * FURTHEST / COUNT,
        "far": np.where(distance < np.where(late, 600, 400), far, np.nan),
        "detectors": np.where(late, "H1,L1,V1", "H1,L1"),
        "mass1": 30 * ones, "mass2": 30 * ones, "spin1z": 0 * ones, "spin2z": 0 * ones,
        "redshift": 0 * ones,
    }  # fmt: skip


def table(rows, years):
    columns = sensitivity_table(rows, segmentlist([segment(0, years * YEAR)]), FLOORS)
    return pd.DataFrame(columns).query("lightest.isna()")


def test_each_combination_of_detectors_has_its_own_reach_and_time():
    found = table(injections("inspiral", 0.5), 1).query("far == 1").set_index("detectors")
    assert found.distance[["H1,L1", "H1,L1,V1"]].tolist() == pytest.approx([400, 600], rel=0.015)
    assert found.volume_time[""] == pytest.approx(found.volume_time.iloc[1:].sum())
    assert found.volume_time["H1,L1"] == pytest.approx(found.volume["H1,L1"] / 2)


def test_injections_beyond_the_data_change_no_distance():
    (row,) = (
        table(injections("inspiral", 0.5), 0.2).query("far == 1 and detectors == ''").itertuples()
    )
    assert row.distance == pytest.approx(400, abs=3 * row.distance_error)
    assert (row.injections, row.volume_time) == pytest.approx((COUNT / 5, row.volume / 5), rel=1e-3)


def test_the_list_pays_for_trials_and_no_search_has_rows_below_its_floor():
    both = concatenate_rows([injections("inspiral", 20.0), injections("burst", 8.0)])
    both = with_combined_rates(both, Trials(FLOORS, 1))
    once = combined_injections(both)
    assert (len(once["far"]), np.nanmax(once["far_combined"])) == (COUNT, 16)
    assert table(both, 1).groupby("search").far.min().to_dict() == {"inspiral": 0.001, "burst": 12}
