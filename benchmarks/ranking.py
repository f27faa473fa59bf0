"""The templated search's rankings side by side, on the same triggers and injections.

python -m benchmarks.ranking FOLDER mlgwsc|nsbh SECONDS COUNT SEED [NOISE...]

NOISE is `glitchy`, `clean` (the same without its glitches) or `gaussian`; unset, it is all three.
Each takes its own run in FOLDER, and resumes there. Ratios are of the learned ranking to another.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.cluster.local import local_client
from gwdask.pipeline import inspiral_ranking
from gwdask.pipeline.compare import FARS, compare_injections
from gwdask.strain.store import StrainStore

NOISES = {
    "glitchy": {},
    "clean": {"simulation.glitches": False},
    "gaussian": {"simulation.noise": "gaussian"},
}
RANKINGS = {
    "learned": {"inspiral.ranking": "learned"},
    "production": {"inspiral.ranking": "production"},
    "reweighted": {"inspiral.ranking": "reweighted"},
    "no trees": {"inspiral.ranking": "learned", "inspiral.trees": 0},
}
WITHHELD = ("blip", "tomte", "fast_scattering", "scratchy")


def report(label: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    for row in compare_injections(ours, theirs, FARS):
        found, volume = (
            f"{row[f'{name}_ratio']:.3f} ± {row[f'{name}_error']:.3f}"
            for name in ("found", "volume")
        )
        counts = f"{row['found_first']:.0f} : {row['found_second']:.0f}"
        print(
            f"{label}, {row['far']:g} a year: found {counts} = {found}, volume {volume}", flush=True
        )


def withholding(folder: Path, kind: str):
    """Hide a class of glitches from the training, as if they were signals."""
    glitches = pd.DataFrame(StrainStore(next(folder.glob("strain/*/"))).glitches)
    spans = glitches[glitches["class"] == kind][["start", "duration"]].to_numpy()
    hidden = np.concatenate([np.arange(start, start + seconds + 1) for start, seconds in spans])
    train = inspiral_ranking.train_trees

    def train_without(client, learned, clean, injections, threshold, masked, *rest):
        masked = np.sort(np.append(masked, hidden))
        return train(client, learned, clean, injections, threshold, masked, *rest)

    return patch.object(inspiral_ranking, "train_trees", train_without)


def main(folder: str, preset: str, seconds: str, count: str, seed: str, *noises: str) -> None:
    print(describe_machine())
    common = {"simulation.duration": int(seconds), "simulation.seed": int(seed)}
    common |= {"injections.0.count": int(count), "injections.0.seed": int(seed)}
    common |= {"forest": {"study": False, "repeats": 1, "trees": 8}}
    found = {}
    with local_client() as client:

        def search(noise: str, ranking: str) -> pd.DataFrame:
            settings = common | NOISES[noise] | RANKINGS[ranking]
            run = gwdask.run(preset, out=Path(folder, noise), settings=settings, client=client)
            assert run.summary["ranking"]["inspiral"] == settings["inspiral.ranking"]
            seconds = {name: round(own) for name, own in run.summary["cpu_seconds"].items()}
            print(f"{noise}, {ranking}: {seconds}; a worker's peak {peak_megabytes(client):.0f} MB")
            return run.injections

        for noise in noises or NOISES:
            found[noise] = own = {ranking: search(noise, ranking) for ranking in RANKINGS}
            for ranking in list(RANKINGS)[1:]:
                report(f"{noise}, over {ranking}", own["learned"], own[ranking])
            for kind in WITHHELD * (noise == "glitchy"):
                with withholding(Path(folder, noise), kind):
                    report(
                        f"{kind} withheld, over production",
                        search(noise, "learned"),
                        own["production"],
                    )
    if {"glitchy", "clean"} <= found.keys():
        for ranking in ("learned", "production"):
            report(
                f"{ranking}, over the limit", found["glitchy"][ranking], found["clean"]["learned"]
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
