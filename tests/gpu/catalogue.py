"""Every kernel that rendering and training ask of the GPU, found by doing both in Triton's interpreter."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from impasto.camera import Camera
from impasto.capture import load_capture
from impasto.demo import write_scene
from impasto.lanes.graph import Graph
from impasto.lanes.target import GPU, Kernel, Target, on_cpu_tensors
from impasto.lanes.triton_dialects import Ptx
from impasto.lanes.triton_text import write_module
from impasto.model import Model
from impasto.primitives import PRIMITIVES
from impasto.raster.harmonics import MAX_DEGREE
from impasto.raster.spec import OUTPUTS, splat_layout
from impasto.rendering import render
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.trainer import Trainer

_CPU = torch.device("cpu")
_WIDTH, _HEIGHT = 8, 4
_STEPS = 5  # enough to reach the last band of harmonics, the full size, and a step with the geometry losses


@dataclass(frozen=True)
class _Recorder(Target):
    """The GPU target under a new identity, so that every program is traced again."""

    graphs: list[Graph] = field(default_factory=list, compare=False)
    identity: object = field(default_factory=object)

    def build(self, graph: Graph) -> Kernel:
        self.graphs.append(graph)
        return super().build(graph)


def gpu_graphs() -> list[tuple[str, Graph]]:
    """Each distinct kernel, with the first use that needed it."""
    recorder, found = _Recorder(**vars(GPU)), {}
    uses = [(_train, method) for method in METHODS] + [(_render, name) for name in PRIMITIVES]
    with on_cpu_tensors(recorder):
        for use, name in uses:
            use(name)
            for graph in recorder.graphs:
                found.setdefault(write_module(graph, Ptx()), (f"{use.__name__.strip('_')} {name}", graph))
            recorder.graphs.clear()
    return list(found.values())


def _train(method: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_scene(Path(folder), views=3, width=_WIDTH, height=_HEIGHT)
        capture = load_capture(Path(folder))
        trainer = Trainer(capture, make_recipe(method, capture, _CPU, {"steps": _STEPS, "budget": 4}), _CPU)
        for _ in range(_STEPS):
            trainer.advance()


def _render(name: str) -> None:
    primitive = PRIMITIVES[name]()
    layout = splat_layout(primitive, MAX_DEGREE)
    fields = {name: torch.ones(1, size, requires_grad=True) for name, size in layout.sizes}
    camera = Camera(_WIDTH, _HEIGHT, 2.0, 2.0, 2.0, 0.0, np.eye(4))
    rendering = render(Model.from_fields(primitive, fields), camera, outputs=OUTPUTS)
    torch.autograd.backward([image.sum() for image in rendering.outputs.values()])
