"""Trains each method on a capture, and prints its held-out scores, wall time and peak memory.

Options that are not listed here go to `impasto train`:

    python -m benchmarks.quality bonsai --methods mcmc fourier --downscale 2 --steps 7000
"""

import argparse
from pathlib import Path

from benchmarks.processes import impasto


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--methods", nargs="+", default=["fourier", "mcmc", "3dgs"])
    parser.add_argument("--runs", type=Path, default="runs/quality", help="where the runs are kept (%(default)s)")
    arguments, options = parser.parse_known_args()

    for method in arguments.methods:
        run = arguments.runs / f"{arguments.capture.stem}-{method}"
        training = "--method", method, "--test-every", 8, "--overwrite", *options
        facts, took = impasto("train", arguments.capture, "-o", run, *training)
        scores, _ = impasto("eval", run, arguments.capture)
        print(
            f"{method}: {scores['psnr']:.2f} dB, SSIM {scores['ssim']:.4f} on {scores['views']} views; "
            f"{facts['steps']:,} steps, {facts['primitives']:,} splats, "
            f"{took.seconds:.1f} s, {took.peak_megabytes:,.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
