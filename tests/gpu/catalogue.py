"""The package's lane programs, and the kernels that rendering and training make of them."""

import pkgutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import impasto
from impasto.capture import Capture, load_capture
from impasto.demo import write_scene
from impasto.lanes import Program
from impasto.lanes.graph import Graph
from impasto.lanes.target import GPU, Kernel, Target, on_cpu_tensors
from impasto.mesh.colouring import colours_of
from impasto.mesh.fusion.grid import Grid
from impasto.mesh.fusion.integration import fuse
from impasto.mesh.surface import Surface
from impasto.primitives import Gaussian, Primitive, RayGaussian
from impasto.raster.harmonics import MAX_DEGREE
from impasto.textures import PerPrimitive
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.trainer import Trainer
from tests.mesh.test_fusion_kernels import wavy_views
from tests.mesh.test_opacity_field import light
from tests.raster.agreement import run_kernels
from tests.runs import PUBLISHED_METHODS
from tests.scenes import KINDS, VARIANTS, SmallNeural, random_scene
from tests.textures.test_sparsity import sparsity_gradients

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
    """Each kernel of a short run of each recipe, of the fullest render of each kind of splat, and of meshing."""
    recorder = _Recorder(**vars(GPU))
    jobs = {f"train {method}": partial(_train, method, paper=False) for method in METHODS}
    jobs |= {f"train {method} --paper": partial(_train, method, paper=True) for method in PUBLISHED_METHODS}
    jobs |= {f"render {name}": partial(_render, kind()) for name, kind in (KINDS | VARIANTS).items()}
    jobs |= {"train gof --texture neural": _train_textured, "paint": _paint, "mesh": _mesh}
    for purpose, job in jobs.items():
        with on_cpu_tensors(recorder):
            primitive, plain_adam = job()
        yield from (Use(purpose, primitive, plain_adam, graph) for graph in recorder.graphs)
        recorder.graphs.clear()


def _train(method: str, paper: bool, texture: str = "none", **more: object) -> tuple[Primitive, bool]:
    with tempfile.TemporaryDirectory() as folder:
        capture = tiny_capture(Path(folder))
        # No rounds of densifying, which would read what the kernels never wrote.
        settings = {"paper": paper, "steps": _STEPS, "budget": 4, "first_reduction": 2, "densifier.stop": 0.0}
        settings |= {"sh_every": 0.0} if paper else {}  # the bands come in no differently, and take long to trace
        trainer = Trainer(capture, make_recipe(method, capture, _CPU, settings | more, texture), _CPU)
        for _ in range(_STEPS):
            trainer.advance()
    return trainer.recipe.primitive, trainer.recipe.plain_adam


def _render(primitive: Primitive) -> tuple[Primitive, bool]:
    run_kernels(random_scene(primitive, _CPU, sh_degree=MAX_DEGREE))
    return primitive, False


def _train_textured() -> tuple[Primitive, bool]:
    """Only the longest stage of the schedule, since the others take as long to trace."""
    settings = {
        "begin": 0.9,
        "losses.geometry_every": 1,
        "texture.planes": 3,
        "texture.side": 4,
        "texture.grid": 4,
        "texture.least_weight": 1,
    }
    return _train("gof", False, "neural", **settings)


def _paint() -> tuple[Primitive, bool]:
    """The recorder finds no splat whose texture shows, so here they are named."""
    scene = random_scene(Gaussian(), _CPU)
    for painter in SmallNeural, PerPrimitive:
        sparsity_gradients(scene.textured(painter), torch.arange(len(scene)))
    return scene.primitive, False


def _mesh() -> tuple[Primitive, bool]:
    depth_maps, _ = wavy_views(_CPU)
    fuse(depth_maps, Grid((0.0,) * 3, 0.06, 0.2), np.zeros((3, 1), int), 4, _CPU)
    colours_of(Surface(np.zeros((3, 1)), np.ones(1), np.empty((0, 3), int)), depth_maps, _CPU)
    scene = random_scene(RayGaussian(), _CPU)
    light(scene.textured(SmallNeural), scene.fields["means"])
    return scene.primitive, False
