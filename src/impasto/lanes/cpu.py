"""The CPU target: compiles LLVM vectors with Numba's code generator, and runs them on every core."""

import os
import struct
from collections.abc import Sequence
from functools import cache

import llvmlite
import llvmlite.binding as llvm
import torch

from impasto.lanes.cache import cached_binary
from impasto.lanes.graph import Graph
from impasto.lanes.llvm_text import Host, write_module
from impasto.lanes.target import NUMBERS, Kernel
from impasto.lanes.threads import CREW_MODULE, Crew, thread_count


@cache
def host() -> Host:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # On Zen 5 BLSR waits for the old value of its destination, which can halve the speed of a loop.
    features = llvm.get_host_cpu_features().flatten().replace("+bmi,", "-bmi,")
    return Host(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def build(graph: Graph) -> Kernel:
    (address,) = _load(graph.name, write_module(graph, host()), "kernel")
    packer = struct.Struct("".join("d" if value.kind == "float" else "q" for value in graph.arguments[1:]))

    def kernel(tasks: int, arguments: Sequence[torch.Tensor | float]) -> None:
        packed = packer.pack(*[a if isinstance(a, NUMBERS) else a.data_ptr() for a in arguments])
        _crew(os.getpid(), thread_count()).run(address, packed, tasks)

    return kernel


@cache
def _crew(process: int, size: int) -> Crew:
    # Keyed by process, because a forked child inherits a crew but not its threads.
    return Crew(size, *_load("crew", CREW_MODULE, "lead", "help"))


def _load(name: str, text: str, *functions: str) -> list[int]:
    """Put a module's machine code in memory for good, and give the addresses of some of its functions."""
    machine = _machine(host())
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(name, text, host(), machine)))
    engine.finalize_object()
    addresses = [engine.get_function_address(function) for function in functions]
    engine.detach()  # or it would free the code at exit, under a helper thread that is still in it
    return addresses


def _machine(host: Host) -> llvm.TargetMachine:
    return llvm.Target.from_triple(host.triple).create_target_machine(host.cpu, host.features, jit=True)


def _object_code(name: str, text: str, host: Host, machine: llvm.TargetMachine) -> bytes:
    def compile_() -> bytes:
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = host.triple, str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))

    return cached_binary(name, f"{llvmlite.__version__} {host} {text}", compile_)
