"""The wheel, built by way of the source archive as pip builds it."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from gwdask.io.paths import PRESETS

ROOT = Path(__file__).parents[1]


def test_a_wheel_holds_the_presets_and_pages_and_works_elsewhere(tmp_path):
    (archive,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(archive) as file:
        file.extractall(tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    (wheel,) = WheelBuilder(str(source)).build(directory=str(tmp_path))
    with zipfile.ZipFile(wheel) as file:
        file.extractall(site := tmp_path / "site")
        held = set(file.namelist())
    needed = (
        path for kind in ("py", "jinja", "typed") for path in ROOT.glob(f"gwdask/**/*.{kind}")
    )
    assert held >= {path.relative_to(ROOT).as_posix() for path in needed}
    assert held >= {f"gwdask/config/presets/{name}.yaml" for name in PRESETS}

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment)

    assert python("-c", "import gwdask; print(gwdask.__file__)").startswith(bytes(site))
    python("-m", "gwdask", "init", "demo")
    assert "duration: 18200" in (tmp_path / "demo.yaml").read_text("utf-8")
