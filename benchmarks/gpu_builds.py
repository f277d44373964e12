"""Builds the GPU kernels, without a GPU, and prints what is in each. The counts are static, not timings.

Run it from the repository's root: python -m benchmarks.gpu_builds
"""

import argparse

from rich.console import Console
from rich.table import Column, Table

from impasto.lanes.triton_dialects import Ptx
from impasto.lanes.triton_text import write_module
from tests.gpu.catalogue import Use, gpu_uses
from tests.gpu.machine_code import MachineCode

_KINDS = {"all": "(?!NOP)", "loads": "LDG", "special": "MUFU", "shuffles": "SHFL", "atomics": "RED(?!UX)|ATOM"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capability", type=int, default=90, help="80 for an A100, 90 for an H100")
    capability = parser.parse_args().capability

    numbers = (Column(name, justify="right") for name in ("lanes", "registers", "spilled B", "barriers", *_KINDS))
    table = Table("first used by", "kernel", *numbers, title=f"Instructions for sm_{capability}", box=None)
    distinct: dict[str, Use] = {}
    for use in gpu_uses():
        distinct.setdefault(write_module(use.graph, Ptx()), use)
    for purpose, _, graph in distinct.values():
        code = MachineCode.of(graph, capability)
        counts = graph.width, code.registers, code.spilled_bytes, code.barriers, *map(code.count, _KINDS.values())
        table.add_row(purpose, graph.name, *map(str, counts))
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
