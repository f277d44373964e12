"""The GPU target: compiles with Triton, and gives each task to one warp.

Triton is imported late, because most computers do not have it. CPU tensors go to its interpreter.
"""

import importlib.util
import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from impasto.errors import ImpastoError
from impasto.lanes.cache import source_file
from impasto.lanes.graph import Graph, Value
from impasto.lanes.target import Kernel
from impasto.lanes.triton_dialects import QUAD, Plain, Ptx
from impasto.lanes.triton_text import WARP, parameter_names, write_module

_ELEMENTS = {"float32": "fp32", "int16": "i16", "int32": "i32", "int64": "i64", "uint8": "u8"}
_ROW_ALIGNMENT = 4 * QUAD  # bytes
_OPTIONS = {"num_warps": 1, "enable_fp_fusion": True, "sanitize_overflow": False}


def check_ready() -> None:
    """Raise an error that names the fix, unless Triton has all that it needs to launch a kernel."""
    if importlib.util.find_spec("triton") is None:
        fix = "Install it with `pip install triton`" if sys.platform == "linux" else "It exists only for Linux"
        raise ImpastoError(f"The GPU kernels need Triton. {fix}; the device 'cpu' works without it.")
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        raise ImpastoError(
            f"Triton needs a C compiler to reach the GPU, and there is no {' or '.join(compilers)}. "
            "Install one (`apt install gcc`) or set CC to its path; the device 'cpu' works without it."
        )
    headers = Path(sysconfig.get_path("include", "posix_prefix"))
    if not (headers / "Python.h").exists():
        raise ImpastoError(
            f"Triton needs Python.h to reach the GPU, and it is not in {headers}. Install Python's headers "
            f"(`apt install python{sysconfig.get_python_version()}-dev`); the device 'cpu' works without them."
        )


def build(graph: Graph) -> Kernel:
    return _Kernel(graph)


def compile_for(graph: Graph, capability: int) -> Any:
    """Triton's compiled kernel for a compute capability, such as 90 for an H100. This needs no GPU.

    The signature is given outright, so Triton specialises on no argument and one binary serves every call.
    """
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    signature = dict(zip(parameter_names(graph), map(_type_of, graph.arguments[1:]), strict=True))
    source = ASTSource(triton.JITFunction(_function(graph, Ptx())), signature)
    return triton.compile(source, target=GPUTarget("cuda", capability, WARP), options=_OPTIONS)


class _Kernel:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_device: dict[torch.device, Any] = {}  # a binary is loaded on one device only
        rows = set(_row_pointers(graph.body))
        self._row_arguments = [index for index, value in enumerate(graph.arguments[1:]) if value in rows]

    def __call__(self, tasks: int, arguments: Sequence[Any]) -> None:
        if any(arguments[index].data_ptr() % _ROW_ALIGNMENT for index in self._row_arguments):
            raise ValueError(f"{self._graph.name} needs rows that start at a multiple of {_ROW_ALIGNMENT} bytes")
        device = next(argument.device for argument in arguments if isinstance(argument, torch.Tensor))
        # Triton launches on the current device's current stream. Its interpreter is NumPy, which warns of NaN.
        with torch.cuda.device(device) if device.type == "cuda" else np.errstate(all="ignore"):
            if device not in self._by_device:
                self._by_device[device] = self._load(device)
            self._by_device[device][tasks, 1, 1](*arguments)

    def _load(self, device: torch.device) -> Any:
        if device.type == "cpu":
            from triton.runtime.interpreter import InterpretedFunction

            return InterpretedFunction(_function(self._graph, Plain()))
        check_ready()
        major, minor = torch.cuda.get_device_capability(device)
        return compile_for(self._graph, 10 * major + minor)


def _type_of(argument: Value) -> str:
    if argument.op == "pointer":
        return f"*{_ELEMENTS[argument.detail]}"
    return "fp32" if argument.kind == "float" else "i64"


def _row_pointers(statements: Sequence[Value]) -> Iterator[Value]:
    for statement in statements:
        if statement.op in ("get_row", "load_rows", "store_rows"):
            yield statement.args[0]
        yield from _row_pointers(statement.body)


def _function(graph: Graph, dialect: Plain) -> Callable[..., None]:
    """Triton reads a kernel's source from its file."""
    text = write_module(graph, dialect)
    path = source_file(graph.name, text)
    scope: dict[str, Any] = {"__name__": "impasto_kernel"}
    exec(compile(text, path, "exec"), scope)
    function: Callable[..., None] = scope[graph.name]
    return function
