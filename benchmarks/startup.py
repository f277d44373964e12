"""How long a user waits: for help, and for the first step of training with an empty and with a warm cache.

Options after the capture go to `impasto train`:

    python -m benchmarks.startup room --method mcmc
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import IMPASTO, impasto, measure

_SHORT_RUN = "--steps", "60"  # long enough to use every kernel


def seconds_to_first_step(training: list[str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen([*IMPASTO, *training], stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if line.startswith("Step 1 "):
                process.kill()
                return time.perf_counter() - started
            print(line, end="", file=sys.stderr)
    sys.exit("Training took no step.")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    print(f"--help: {min(measure(*IMPASTO, '--help').seconds for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IMPASTO_CACHE"] = os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "cache"))
        training = ["train", *sys.argv[1:], "-o", str(Path(scratch, "run")), "--overwrite"]
        cold, warm = (impasto(*training, *_SHORT_RUN)[1].seconds for _ in range(2))
        print(f"compiling every kernel of a run: {cold - warm:.1f} s")
        print(f"first step, with a warm cache: {seconds_to_first_step(training):.1f} s")


if __name__ == "__main__":
    main()
