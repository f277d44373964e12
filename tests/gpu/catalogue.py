"""The package's lane programs, and the kernels that rendering and training make of them."""

import pkgutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import torch

import impasto
from impasto.capture import Capture, load_capture
from impasto.demo import write_scene
from impasto.lanes import Program
from impasto.lanes.graph import Graph
from impasto.lanes.target import GPU, Kernel, Target, on_cpu_tensors
from impasto.primitives import Primitive
from impasto.raster.harmonics import MAX_DEGREE
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.trainer import Trainer
from tests.raster.agreement import run_kernels
from tests.runs import PUBLISHED_METHODS
from tests.scenes import KINDS, VARIANTS, random_scene

_CPU = torch.device("cpu")
_STEPS = 12  # enough to pass through each stage of a schedule


def lane_programs(target_name: str) -> dict[str, Program]:
    """By the names of their kernels. A module such as `binning_cpu` is for that target alone."""
    other = {"cpu": "_gpu", "gpu": "_cpu"}[target_name]
    programs: dict[str, Program] = {}
    for module in pkgutil.walk_packages(impasto.__path__, "impasto."):
        if not module.name.endswith((other, "__main__")):
            for name, member in vars(import_module(module.name)).items():
                if isinstance(member, Program):
                    assert programs.setdefault(name.strip("_"), member) is member, f"two programs are called {name}"
    return programs


def tiny_capture(folder: Path) -> Capture:
    write_scene(folder, views=3, width=16, height=8)
    return load_capture(folder)


class Use(NamedTuple):
    purpose: str
    primitive: Primitive
    plain_adam: bool
    graph: Graph


@dataclass(frozen=True)
class _Recorder(Target):
    """The GPU target, except that it keeps each traced program and runs nothing."""

    graphs: list[Graph] = field(default_factory=list, compare=False)
    identity: object = field(default_factory=object)  # so that every program is traced again

    def build(self, graph: Graph) -> Kernel:
        self.graphs.append(graph)
        return lambda tasks, arguments: None


def gpu_uses() -> Iterator[Use]:
    """Each kernel of a short run of each recipe, and of the fullest render of each kind of splat."""
    recorder = _Recorder(**vars(GPU))
    jobs = {f"train {method}": partial(_train, method, paper=False) for method in METHODS}
    jobs |= {f"train {method} --paper": partial(_train, method, paper=True) for method in PUBLISHED_METHODS}
    jobs |= {f"render {name}": partial(_render, kind()) for name, kind in (KINDS | VARIANTS).items()}
    for purpose, job in jobs.items():
        with on_cpu_tensors(recorder):
            primitive, plain_adam = job()
        yield from (Use(purpose, primitive, plain_adam, graph) for graph in recorder.graphs)
        recorder.graphs.clear()


def _train(method: str, paper: bool) -> tuple[Primitive, bool]:
    with tempfile.TemporaryDirectory() as folder:
        capture = tiny_capture(Path(folder))
        # No rounds of densifying, which would read what the kernels never wrote.
        settings = {"paper": paper, "steps": _STEPS, "budget": 4, "first_reduction": 2, "densifier.stop": 0.0}
        settings |= {"sh_every": 0.0} if paper else {}  # the bands come in no differently, and take long to trace
        trainer = Trainer(capture, make_recipe(method, capture, _CPU, settings), _CPU)
        for _ in range(_STEPS):
            trainer.advance()
    return trainer.recipe.primitive, trainer.recipe.plain_adam


def _render(primitive: Primitive) -> tuple[Primitive, bool]:
    run_kernels(random_scene(primitive, _CPU, sh_degree=MAX_DEGREE))
    return primitive, False
