"""Receipts: what a stage computes again, and what it keeps."""

import uuid
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from gwdask import ResourceError
from gwdask.cluster.progress import joining_rounds
from gwdask.io.files import draft_of
from gwdask.pipeline.storage.stage import Stage, content_key


def fresh():
    return uuid.uuid4().hex


def test_only_parts_without_a_receipt_are_computed(client, tmp_path):
    stage = Stage("test", tmp_path / "stage", "one")
    first = stage.run(client, {"a": fresh})
    both = stage.run(client, {"a": fresh, "b": fresh})
    assert both["a"] == first["a"] != both["b"]
    assert stage.run(None, {"a": fresh, "b": fresh}) == both


def test_another_key_empties_the_folder(client, tmp_path):
    first = Stage("test", tmp_path, "one").run(client, {"a": fresh})
    (tmp_path / "output").touch()
    assert Stage("test", tmp_path, "two").run(client, {"a": fresh}) != first
    assert not (tmp_path / "output").exists()


def test_what_a_crash_leaves_is_cleared_away(client, tmp_path):
    stage = Stage("test", tmp_path, "one")
    first = stage.run(client, {"a": fresh, "b": fresh})
    receipt = next(tmp_path.rglob("a.json"))
    receipt.write_text("")
    draft_of(receipt).touch()
    again = stage.run(client, {"a": fresh, "b": fresh})
    assert again["a"] != first["a"]
    assert again["b"] == first["b"]
    assert not list(tmp_path.rglob(".*"))


def test_a_failed_part_leaves_no_receipt(client, tmp_path):
    stage = Stage("test", tmp_path, "one")
    with pytest.raises(ResourceError, match=r"test task for a failed 3 times \(ZeroDivisionError"):
        stage.run(client, {"a": lambda: 1 / 0})
    assert stage.run(client, {"a": lambda: 7}) == {"a": 7}


def test_tables_are_joined_in_order_and_cpu_time_is_kept(client, tmp_path):
    stage = Stage("test", tmp_path, "one")
    parts = {f"part-{n}": partial(dict, x=np.full(n, n)) for n in (2, 0, 1)}
    assert stage.run_tables(client, parts)["x"].tolist() == [2, 2, 1]
    assert Stage("test", tmp_path, "one").cpu_seconds() > 0


def test_rounds_of_a_stage_share_one_line(client, tmp_path, capsys):
    one, other = (Stage(name, tmp_path / name, "key") for name in ("one", "other"))
    last = replace(one, name="one 3 of 3")
    one.run(client, {"a": fresh})
    other.run(client, {"a": fresh, "b": fresh})
    capsys.readouterr()
    with joining_rounds():
        for stage, names in [(one, "a"), (one, "bc"), (last, "d"), (other, "a"), (other, "b")]:
            stage.run(client, dict.fromkeys(names, fresh))
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith("one           3 tasks in 0:00:")
    assert first.endswith(", and 1 from before")
    assert second == "other         already done"


def test_keys_follow_content_but_not_the_order_of_a_mapping():
    assert content_key({"a": 1, "b": 2}) == content_key({"b": 2, "a": 1}) != content_key({"a": 1})
