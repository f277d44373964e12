"""The rasteriser on processors without AVX-512."""

from unittest import mock

import llvmlite.binding as llvm
import pytest
import torch

from impasto.lanes import cpu
from impasto.lanes.llvm_text import Host, write_module
from impasto.primitives import FourierSurfel
from tests.gpu.catalogue import lane_programs
from tests.lanes.hosts import with_avx2_only
from tests.raster.agreement import assert_agrees
from tests.scenes import random_scene

ARM = Host("aarch64-unknown-linux-gnu", "generic", "+neon")


@pytest.fixture(scope="module")
def graphs():
    """Of a render and its gradients, which have been held to the reference in AVX2."""
    with (
        pytest.MonkeyPatch.context() as patch,
        with_avx2_only(),
        mock.patch.object(cpu, "build", wraps=cpu.build) as build,
    ):
        for program in lane_programs("cpu").values():
            patch.setattr(program, "_kernels", {})
        assert_agrees(random_scene(FourierSurfel(margin=0.5), torch.device("cpu"), sh_degree=0), ["rgb"])
    return [call.args[0] for call in build.call_args_list]


def test_avx2_agrees_with_the_reference(graphs):
    assert {"project", "composite", "composite_adjoint", "project_adjoint"} <= {graph.name for graph in graphs}


def test_object_code_is_emitted_for_arm(graphs):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(ARM.triple).create_target_machine(ARM.cpu, ARM.features, opt=0)
    except RuntimeError:
        pytest.skip("this llvmlite was built without ARM")
    for graph in graphs:
        assert machine.emit_object(llvm.parse_assembly(write_module(graph, ARM))).startswith(b"\x7fELF")
