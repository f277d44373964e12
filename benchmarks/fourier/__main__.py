"""Fourier Splatting beside 2DGS, its levels of detail, its stream, and an ablation table. All are means over captures.

It prints Markdown tables and draws RUNS/rate-distortion.png. Finished runs are kept in RUNS, so it can be stopped
and started again; delete that folder after changing the code.

    python -m benchmarks.fourier bonsai fox lego
"""

import argparse
from pathlib import Path

from benchmarks.fourier import ablations, methods, rate_distortion
from benchmarks.runs import Runs

_PARTS = "methods", "stream", "ablations"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("captures", type=Path, nargs="+")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--runs", type=Path, default="runs/fourier", help="(%(default)s)")
    for flag, default in ("--size", (400, 5000, 30_000)), ("--ablation-size", (200, 2000, 8000)):
        names = "PIXELS", "STEPS", "BUDGET"
        parser.add_argument(flag, type=int, nargs=3, default=default, metavar=names, help="%(default)s")
    arguments = parser.parse_args()

    runs = Runs(arguments.captures, arguments.runs, *arguments.size)
    if "methods" in arguments.parts:
        methods.report(runs)
    if "stream" in arguments.parts:
        rate_distortion.report(runs, arguments.runs / "rate-distortion.png")
    if "ablations" in arguments.parts:
        ablations.report(Runs(arguments.captures, arguments.runs, *arguments.ablation_size))


if __name__ == "__main__":
    main()
