"""Timing whole processes, start-up included."""

import json
import os
import subprocess
import sys
import time
from typing import Any, NamedTuple

IMPASTO = sys.executable, "-m", "impasto"


class Measured(NamedTuple):
    seconds: float
    peak_megabytes: float
    stdout: str


def measure(*command: object) -> Measured:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    stdout = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(process.args)} failed.")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Measured(time.perf_counter() - started, usage.ru_maxrss * bytes_per_unit / 1e6, stdout)


def impasto(*words: object) -> tuple[dict[str, Any], Measured]:
    """What a command reports, and what it took."""
    measured = measure(*IMPASTO, *words, "--json")
    return json.loads(measured.stdout), measured
