"""A preset on nine minutes of glitchy noise, with signals like GW170817, GW190814 and GW190521.

python -m benchmarks.whole_bank FOLDER all|bns
"""

import sys

import gwdask
from benchmarks.common import describe_machine

SIGNALS = [
    {"time": 200, "mass1": 1.48, "mass2": 1.28, "snr": 32, "f_low": 22},
    {"time": 300, "mass1": 24.4, "mass2": 2.72, "snr": 25},
    {"time": 400, "mass1": 152, "mass2": 120, "snr": 14.5, "f_low": 8},
]


def main(folder: str, preset: str) -> None:
    print(describe_machine())
    settings = {"simulation": {"duration": 516, "signals": SIGNALS}, "injections": []}
    run = gwdask.run(preset, out=folder, settings=settings | {"inspiral.snr_threshold": 5.5})
    print(run.summary["inspiral"], run.summary["cpu_seconds"], sep="\n")
    shown = [
        "gps",
        "searches",
        "snr",
        "chirp_mass",
        "mass1",
        "mass2",
        "far",
        "far_is_limit",
        "p_astro",
    ]
    print(run.events.head(8)[shown].to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
