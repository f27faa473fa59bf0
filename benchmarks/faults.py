"""Kill a run or a worker at random moments, fill the disk and cut files short; then run it again.

python -m benchmarks.faults CONFIG [KILLS [SMALL_DISK]]

SMALL_DISK is an empty folder on a file system that is just large enough for the run.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import gwdask
from tests.cluster.test_faults import halve, receipts, redone

rng = random.Random(7)


def start(config: str, folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "gwdask", "run", config, "--out", folder]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen) -> str:
    err = process.communicate()[1]
    assert "Traceback" not in err, err
    return err.splitlines()[-1] if process.returncode else "finished"


def compare(label: str, config: str, folder: Path, wanted: gwdask.Run, before: dict) -> None:
    outcome = finish(start(config, folder))
    assert outcome == "finished", outcome
    for table in ("candidates", "events", "injections"):
        ours, theirs = getattr(gwdask.Run(folder), table), getattr(wanted, table)
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    again = len(redone(before, folder))
    print(f"{label}: the same result; {again} of {len(before)} parts done again", flush=True)


def reach(process: subprocess.Popen, folder: Path, count: int) -> None:
    while len(receipts(folder)) < count and process.poll() is None:
        time.sleep(0.02)
    time.sleep(rng.random() / 5)


def main(config: str, kills: str = "20", small_disk: str = "") -> None:
    with tempfile.TemporaryDirectory() as parent:
        print(finish(start(config, folder := Path(parent, "undisturbed"))))
        wanted, parts = gwdask.Run(folder), len(receipts(folder))

        folder, seen, killed = Path(parent, "runs"), {}, 0
        for count in sorted(rng.sample(range(parts), int(kills))):
            reach(process := start(config, folder), folder, count)
            killed += process.poll() is None
            process.kill()
            process.communicate()
            seen = receipts(folder) | seen
        compare(f"{killed} kills of the run", config, folder, wanted, seen)

        process, killed = start(config, folder := Path(parent, "workers")), 0
        for count in sorted(rng.sample(range(1, parts), int(kills))):
            reach(process, folder, count)
            if process.poll() is not None:
                print(f"After {killed} kills of a worker: {finish(process)}")
                process = start(config, folder)
            with suppress(psutil.Error, IndexError):
                # Workers are children of the command's fork server.
                children = psutil.Process(process.pid).children()
                rng.choice([worker for own in children for worker in own.children()]).kill()
                killed += 1
        print(f"After {killed} kills of a worker: {finish(process)}")
        compare("Again", config, folder, wanted, receipts(folder))

        files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size > 2]
        for path in rng.sample([own for own in files if own.name != "gwdask-run.json"], int(kills)):
            halve(path)
        compare(f"{kills} files cut short", config, folder, wanted, receipts(folder))

        size = sum(path.stat().st_size for path in files if path.exists())
        for share in (0.1, 0.4, 0.7, 0.95) * bool(small_disk):
            folder, ballast = Path(small_disk, "run"), Path(small_disk, "ballast")
            with ballast.open("wb") as file:
                spare = shutil.disk_usage(small_disk).free - round(share * size)
                os.posix_fallocate(file.fileno(), 0, spare)
            print(f"Room for {share:.0%}: {finish(start(config, folder))}")
            ballast.unlink()
            compare("With room", config, folder, wanted, receipts(folder))
            shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
