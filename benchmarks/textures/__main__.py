"""What a texture is worth, in quality, speed and geometry. In each comparison both arms carry on from one model.

It prints Markdown tables. Finished runs are kept in RUNS, so it can be stopped and started again; delete that folder
after changing the code. SPOT is the folder that `benchmarks.spot` wrote.

    python -m benchmarks.textures lego bonsai --spot SPOT
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.runs import Runs
from benchmarks.textures import ablations, gains, geometry, speed

_PARTS = "gains", "equal", "speed", "geometry", "ablations"
_METHODS = "gof", "mcmc", "fourier"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("captures", type=Path, nargs="+")
    parser.add_argument("--spot", type=Path, help="without it, geometry is left out")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--methods", nargs="+", default=_METHODS)
    parser.add_argument("--runs", type=Path, default="runs/textures", help="(%(default)s)")
    parser.add_argument("--small-budget", type=int, default=20_000, help="a tenth of the default (%(default)s)")
    sizes = {
        "--size": (400, 4000, 50_000, 2500),
        "--spot-size": (256, 3000, 30_000, 1500),
        "--ablation-size": (200, 2500, 5000, 1200),
    }
    for flag, default in sizes.items():
        names = "PIXELS", "STEPS", "BUDGET", "MORE_STEPS"
        parser.add_argument(flag, type=int, nargs=4, default=default, metavar=names, help="%(default)s")
    arguments = parser.parse_args()

    def runs(budget: int, captures: list[Path] = arguments.captures) -> Runs:
        return Runs(captures, arguments.runs, pixels, steps, budget)

    pixels, steps, budget, more = arguments.size
    if "gains" in arguments.parts:
        gains.report(runs(budget), arguments.methods, more)
    if "equal" in arguments.parts:
        gains.report(runs(arguments.small_budget), ["mcmc"], more)
        gains.report_equal_costs(partial(runs, captures=arguments.captures[-1:]), arguments.small_budget, more)
    if "speed" in arguments.parts:
        speed.report(runs(budget), arguments.methods, more)
    if "geometry" in arguments.parts and arguments.spot:
        *size, more = arguments.spot_size
        geometry.report(Runs([arguments.spot / "matte", arguments.spot / "glossy"], arguments.runs, *size), more)
    if "ablations" in arguments.parts:
        *size, more = arguments.ablation_size
        ablations.report(Runs(arguments.captures, arguments.runs, *size), more)


if __name__ == "__main__":
    main()
