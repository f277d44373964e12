"""A Gaussian training step and a frame on a GPU, beside gsplat, on the same splats and cameras.

The splats come from a short `mcmc` run that fills each budget. gsplat gets the faster of its packed and unpacked
modes, and of its two fused optimisers. Its step leaves out SSIM, which it has no kernel for; ours includes it.

    python -m benchmarks.gpu bonsai --budgets 100000 1000000 3000000
"""

import argparse
import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import gsplat
import torch
from rich.console import Console
from rich.table import Column, Table
from torch import Tensor

from impasto import Capture, load_capture, render
from impasto.camera import Camera
from impasto.devices import choose_device
from impasto.training.recipes import make_recipe
from impasto.training.trainer import Trainer

_TIMED = 200  # views in a pass


def milliseconds(work: Callable[[int], object]) -> float:
    """The mean time of `work(index)` by the wall clock, in the better of two passes that follow a warm-up."""
    passes = []
    for count in (_TIMED // 10, _TIMED, _TIMED):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for index in range(count):
            work(index)
        torch.cuda.synchronize()
        passes.append(1000 * (time.perf_counter() - started) / count)
    return min(passes[1:])


def grown(capture: Capture, budget: int, steps: int, device: torch.device) -> Trainer:
    """A trainer that has filled its budget, and from here on takes whole steps with no densifying."""
    trainer = Trainer(capture, make_recipe("mcmc", capture, device, {"steps": steps, "budget": budget}), device)
    while trainer.step < 0.9 * steps:
        trainer.advance()
    trainer.clock = replace(trainer.clock, step=9 * 10**6, steps=10**7)
    return trainer


class Peer:
    """gsplat, on a copy of a trainer's splats."""

    def __init__(self, trainer: Trainer, packed: bool, selective: bool) -> None:
        self._packed, self._selective, device = packed, selective, trainer.workspace.device
        fields = trainer.model.splats.fields()
        fields["sh"] = torch.cat([fields.pop("sh_dc"), fields.pop("sh_rest")], dim=1).view(-1, 16, 3)
        self._fields = {name: field.contiguous().clone().requires_grad_() for name, field in fields.items()}
        groups = [{"params": [field], "lr": 1e-6} for field in self._fields.values()]
        adam = (
            gsplat.SelectiveAdam
            if selective
            else lambda *args, **options: torch.optim.Adam(*args, **options, fused=True)
        )
        self._adam = adam(groups, eps=1e-15, betas=(0.9, 0.999))
        self._cameras = [_matrices(camera, device) for camera in trainer.cameras]

    def draw(self, index: int) -> tuple[Tensor, Tensor]:
        """The image, and the radii of the splats in it."""
        fields = self._fields
        splats = fields["means"], fields["quats"], fields["log_scales"].exp(), fields["opacity_logits"][:, 0].sigmoid()
        camera = self._cameras[index % len(self._cameras)]
        image, _, facts = gsplat.rasterization(*splats, fields["sh"], *camera, sh_degree=3, packed=self._packed)
        return image[0], facts["radii"]

    def advance(self, index: int, photos: list[Tensor]) -> None:
        image, radii = self.draw(index)
        (image - photos[index % len(photos)]).abs().mean().backward()
        self._adam.step(*[(radii[0] > 0).all(dim=1)] if self._selective else [])
        self._adam.zero_grad()


def _matrices(camera: Camera, device: torch.device) -> tuple[Tensor, Tensor, int, int]:
    lens = torch.tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    pose, lens = (matrix[None].float().to(device) for matrix in (torch.from_numpy(camera.cam_from_world), lens))
    return pose, lens, camera.width, camera.height


def compare(trainer: Trainer, photos: list[Tensor]) -> list[str]:
    """A row of the table."""
    model, cameras = trainer.model, [view.camera for view in trainer.capture.train]
    frames, steps = [], []
    for packed, selective in [(False, True), (False, False), (True, False)]:
        peer = Peer(trainer, packed, selective)
        with torch.no_grad():
            difference = (peer.draw(0)[0] - render(model, cameras[0], background=(0, 0, 0)).rgb).abs().mean()
            frames.append(milliseconds(peer.draw))
        steps.append(milliseconds(lambda index, peer=peer: peer.advance(index, photos)))
    frame = milliseconds(lambda index: render(model, cameras[index % len(cameras)]))
    step = milliseconds(lambda _: trainer.advance())
    times = itertools.chain(*((ours, min(its), min(its) / ours) for ours, its in [(step, steps), (frame, frames)]))
    return [f"{len(model):,}", *(f"{value:.2f}" for value in times), f"{difference:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--budgets", type=int, nargs="+", default=[100_000, 1_000_000, 3_000_000])
    parser.add_argument("--steps", type=int, default=3000, help="of the run that makes the splats")
    arguments = parser.parse_args()

    device, capture = choose_device("cuda"), load_capture(arguments.capture, test_every=8)
    photos = [torch.from_numpy(view.rgb((0, 0, 0))).to(device) / 255 for view in capture.train]
    headings = "splats", "step, ms", "gsplat's", "speed-up", "frame, ms", "gsplat's", "speed-up", "mean difference"
    table = Table(*(Column(name, justify="right") for name in headings), title=torch.cuda.get_device_name(), box=None)
    for budget in arguments.budgets:
        table.add_row(*compare(grown(capture, budget, arguments.steps, device), photos))
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
