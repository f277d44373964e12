"""Every lane program builds for an A100 and an H100. `benchmarks/gpu_builds.py` builds more variants of each."""

from collections.abc import Sequence

import pytest

from impasto.lanes.graph import Graph, Value
from tests.gpu.catalogue import Use, gpu_uses, lane_programs
from tests.gpu.machine_code import MachineCode

pytest.importorskip("triton", reason="Triton exists only for Linux")


def length(statements: Sequence[Value]) -> int:
    return sum(1 + length(statement.body) for statement in statements)


def family(use: Use) -> tuple[object, ...]:
    if use.plain_adam and use.graph.name == "update":
        return use.graph.name, "plain Adam"
    options = [getattr(use.primitive, name, False) for name in ("dome", "low_pass")]
    return use.graph.name, use.primitive.name, *options


@pytest.fixture(scope="module")
def longest() -> list[Graph]:
    """Of the variants of each program, for each kind of splat and for plain Adam."""
    uses = sorted(gpu_uses(), key=lambda use: length(use.graph.body))
    return list({family(use): use.graph for use in uses}.values())


@pytest.mark.parametrize("capability", [80, 90], ids="sm_{}".format)
@pytest.mark.parametrize("name", lane_programs("gpu"))
def test_a_kernel_needs_no_float64_barrier_or_shared_memory(name, capability, longest):
    codes = [MachineCode.of(graph, capability) for graph in longest if graph.name == name]
    assert codes, "nothing in catalogue.py calls this program"
    for code in codes:
        assert code.count("ST|RED|ATOM"), "the listing shows no store, so it was misread"
        assert (code.float64_instructions, code.barriers, code.shared_bytes) == (0, 0, 0)
