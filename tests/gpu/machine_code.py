"""What is in a kernel's binary, read with the disassembler that comes with Triton."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from typing import Self

from impasto.lanes.gpu import compile_for
from impasto.lanes.graph import Graph


@dataclass(frozen=True)
class MachineCode:
    registers: int
    spilled_bytes: int
    shared_bytes: int
    instructions: Counter[str]  # by mnemonic with its suffixes, such as "LDG.E.128"

    @classmethod
    def of(cls, graph: Graph, capability: int) -> Self:
        from triton import knobs

        kernel = compile_for(graph, capability)
        with tempfile.NamedTemporaryFile() as binary:
            binary.write(kernel.asm["cubin"])
            binary.flush()
            command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", "--dump-sass", binary.name]
            listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        usage = dict(re.findall(r"\b(REG|STACK):(\d+)", listing))
        mnemonics = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z][\w.]*)", listing)
        return cls(int(usage["REG"]), int(usage["STACK"]), kernel.metadata.shared, Counter(mnemonics))

    def count(self, pattern: str) -> int:
        """How many instructions begin with a regular expression."""
        return sum(count for mnemonic, count in self.instructions.items() if re.match(pattern, mnemonic))

    @property
    def barriers(self) -> int:
        return self.count(r"BAR\b")

    @property
    def float64_instructions(self) -> int:
        return self.count(r"D(ADD|MUL|FMA|SETP)|.*\.F64")
