"""The CPU target: compiles LLVM vectors with Numba's code generator, and runs them on every core."""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache

import llvmlite
import llvmlite.binding as llvm
import torch

from impasto.lanes.cache import cached_binary
from impasto.lanes.graph import Graph
from impasto.lanes.llvm_text import Host, write_module
from impasto.lanes.target import Kernel
from impasto.lanes.threads import on_every_thread, thread_count

_CLAIMS_PER_THREAD = 128  # enough to even out the load, few enough that claiming costs nothing
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


@cache
def host() -> Host:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Host(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def build(graph: Graph) -> Kernel:
    return _Kernel(graph, host())


class _Kernel:
    def __init__(self, graph: Graph, host: Host) -> None:
        machine = llvm.Target.from_triple(host.triple).create_target_machine(host.cpu, host.features, jit=True)
        code = _object_code(graph.name, write_module(graph, host), host, machine)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)  # owns the code's memory
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._function = _SIGNATURE(self._engine.get_function_address("kernel"))
        self._packer = struct.Struct("".join("d" if value.kind == "float" else "q" for value in graph.arguments[1:]))

    def __call__(self, tasks: int, arguments: Sequence[torch.Tensor | float]) -> None:
        packed = self._packer.pack(*(a.data_ptr() if isinstance(a, torch.Tensor) else a for a in arguments))
        next_task = ctypes.byref(ctypes.c_int64(0))
        claim = max(1, tasks // (_CLAIMS_PER_THREAD * thread_count()))
        on_every_thread(lambda _index, _count: self._function(packed, next_task, tasks, claim))


def _object_code(name: str, text: str, host: Host, machine: llvm.TargetMachine) -> bytes:
    def compile_() -> bytes:
        module = llvm.parse_assembly(text)
        module.data_layout = str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.loop_unrolling = False
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))

    return cached_binary(name, f"{llvmlite.__version__} {host} {text}", compile_)
