"""Break important lines, one at a time in a copy of the code, and see that a quick test fails.

python -m benchmarks.mutations [NAME]...
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Mutation(NamedTuple):
    file: str
    right: str
    wrong: str
    tests: str


MUTATIONS = {
    "whitening's scale": Mutation(
        "conditioning/whitening.py", "np.sqrt(2 / sample_rate))", "np.sqrt(2.1 / sample_rate))",
        "conditioning",
    ),
    "the SNR's scale": Mutation(
        "inspiral/filter/dechirp.py", "sqrt(8 * self.sample_rate)", "sqrt(8.2 * self.sample_rate)",
        "inspiral/test_filter.py",
    ),
    "the sign of a trigger's phase": Mutation(
        "inspiral/filter/search.py", '"phase": np.angle(', '"phase": -np.angle(',
        "inspiral/test_filter.py",
    ),
    "a tile's SNR": Mutation(
        "qtransform/triggers.py", "np.maximum(energy - 1, 0)", "np.maximum(energy, 0)", "qtransform"
    ),
    "the slides' live time": Mutation(
        "significance/slides.py", "np.arange(2 ** len(self.live))) >= 2",
        "np.arange(2 ** len(self.live))) >= 1", "significance",
    ),
    "the time that a removed event takes": Mutation(
        "significance/background.py", "seconds[past:] -= cut(number)", "cut(number)", "significance"
    ),
    "the 1 in a false-alarm rate": Mutation(
        "significance/background.py", "Rates((own + left) * YEAR", "Rates((own / 2 + left) * YEAR",
        "significance",
    ),
    "the trials of several searches": Mutation(
        "significance/trials.py", "np.maximum(rates, far)", "far", "significance"
    ),
    "the guard between folds": Mutation(
        "ranking/folds.py", "~(earlier | own | later)", "~(earlier | own)", "ranking/test_folds.py"
    ),
    "the sign of an injection's delay": Mutation(
        "signals/mergers.py", "merger.span[0] + delay", "merger.span[0] - delay",
        "pipeline/injections",
    ),
    "gates in the live time": Mutation(
        "pipeline/data/condition.py", "in plan.live - gated]", "in plan.live]",
        "pipeline/data/test_condition.py",
    ),
    "distance from volume": Mutation(
        "pipeline/results/sensitivity.py", "volume * 3 / (4 * np.pi)", "volume / np.pi",
        "pipeline/results/test_sensitivity.py",
    ),
}  # fmt: skip


def failing_test(copy: Path, mutation: Mutation) -> str | None:
    path = copy / "gwdask" / mutation.file
    source = path.read_text()
    assert source.count(mutation.right) == 1, f"{mutation.file} has changed"
    path.write_text(source.replace(mutation.right, mutation.wrong))
    command = sys.executable, "-m", "pytest", "-xq", "-m", "not validation"
    # Workers must import the copy too.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    told = subprocess.run(
        [*command, f"tests/{mutation.tests}"], cwd=copy, env=environment, capture_output=True
    )
    path.write_text(source)
    return next(iter(re.findall(r"^FAILED (\S+)", told.stdout.decode(), re.MULTILINE)), None)


def main(*names: str) -> None:
    unnoticed = []
    with tempfile.TemporaryDirectory() as folder:
        for part in ("gwdask", "tests"):
            shutil.copytree(ROOT / part, Path(folder, part))
        shutil.copy(ROOT / "pyproject.toml", folder)
        for name in names or MUTATIONS:
            test = failing_test(Path(folder), MUTATIONS[name])
            print(f"{name}: {test or 'NO TEST FAILS'}", flush=True)
            unnoticed += [name] * (not test)
    sys.exit(f"No test notices: {', '.join(unnoticed)}" if unnoticed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
