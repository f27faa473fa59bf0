"""Compiled kernels on disk, as other processes find them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gwdask

CALLER = """
from gwdask.callee import inner
from gwdask.kernels.compiled import kernel

@kernel
def outer(x):
    return inner(x)
"""
CALLEE = "from gwdask.kernels.compiled import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
ASK = "from gwdask.caller import outer; print(outer(1), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    source = Path(gwdask.__file__).parent
    folder = shutil.copytree(source, tmp_path / "gwdask", ignore=lambda *_: ["__pycache__"])
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def ask(package, **variables):
    """The kernel's answer, and whether it came from the disk."""
    environment = os.environ | {
        "GWDASK_CACHE": str(package.parent / "cache"),
        "NUMBA_CACHE_DIR": "",
    }
    options = {"cwd": package.parent, "env": environment | variables, "text": True}
    return subprocess.check_output([sys.executable, "-c", ASK], **options).split()


def test_a_kernel_is_kept_until_one_that_it_calls_changes(package):
    assert [ask(package), ask(package)] == [["2", "0"], ["2", "1"]]
    (package / "callee.py").write_text(CALLEE.format(10))
    assert ask(package) == ["11", "0"]


def test_each_processor_has_its_own_file_and_a_damaged_one_is_made_again(package):
    assert [ask(package), ask(package, NUMBA_CPU_NAME="generic")] == [["2", "0"]] * 2
    files = list(package.glob("__pycache__/caller.*.nbc"))
    assert len(files) == 2
    for file in files:
        os.truncate(file, 100)
    assert ask(package) == ["2", "0"]


def test_where_nothing_can_be_written_beside_the_code_or_anywhere(package):
    # Permissions would not stop root.
    (package / "__pycache__").touch()
    assert [ask(package), ask(package)] == [["2", "0"], ["2", "1"]]
    assert ask(package, GWDASK_CACHE=os.devnull) == ["2", "0"]
