"""Builds every GPU kernel, without a GPU, and prints what is in each. The counts are static, not timings.

Run it from the repository's root: python -m benchmarks.gpu_builds
"""

import argparse

from rich.console import Console
from rich.table import Column, Table

from tests.gpu.catalogue import gpu_graphs
from tests.gpu.machine_code import MachineCode

_KINDS = {"all": "(?!NOP)", "loads": "LDG", "special": "MUFU", "shuffles": "SHFL", "atomics": "RED(?!UX)|ATOM"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capability", type=int, default=90, help="80 for an A100, 90 for an H100")
    capability = parser.parse_args().capability

    numbers = (Column(name, justify="right") for name in ("lanes", "registers", "spilled B", "barriers", *_KINDS))
    table = Table("first used by", "kernel", *numbers, title=f"Instructions for sm_{capability}", box=None)
    for use, graph in gpu_graphs():
        code = MachineCode.of(graph, capability)
        counts = graph.width, code.registers, code.spilled_bytes, code.barriers, *map(code.count, _KINDS.values())
        table.add_row(use, graph.name, *map(str, counts))
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
