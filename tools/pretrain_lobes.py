"""Pre-train the network of the lobe decomposition on random shapes, write its weights, and score them.

Run it from the root of the repository, as `python -m tools.pretrain_lobes`. Each window has its own weights.
"""

import argparse
import math
import time

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from impasto.primitives.fourier import FREQUENCIES, SHARPEST
from impasto.training.densify.lobes.comparison import drawn_families, mismatch, relative_errors
from impasto.training.densify.lobes.decomposition import MAX_ERROR
from impasto.training.densify.lobes.network import (
    OPACITY_RANGE,
    OUTPUTS,
    SIGMA_RANGE,
    LobeNetwork,
    corrected_discs,
    pretrained,
    weights_path,
)
from impasto.training.densify.lobes.shapes import Shapes, compass
from impasto.training.densify.lobes.valleys import Lobes, find_lobes

TRAINING_SEED, HELD_OUT_SEED = 0, 1
STEPS, DRAWS = 15_000, 128  # shapes drawn in a step; about 85 % have lobes
RATE = 1e-2
MASS_WEIGHT, STRAY_WEIGHT = 0.3, 0.3
TRAINING_SIDE, SCORING_SIDE = 48, 128  # pixels


def random_parents(count: int, generator: np.random.Generator, dome: bool) -> tuple[Shapes, Lobes]:
    """Of `count` random shapes, those that have lobes."""
    concentrations = np.ones((count, FREQUENCIES))
    concentrations[:, 0] = generator.uniform(1, 8, count)
    weights = generator.gamma(concentrations)  # Dirichlet, but for a scale
    terms = torch.from_numpy(weights * np.exp(1j * generator.uniform(0, math.tau, weights.shape)))
    sharpest, softest = SIGMA_RANGE
    sigmas = torch.from_numpy(np.exp(generator.uniform(math.log(sharpest), math.log(softest), (count, 1)))).float()
    opacities = torch.from_numpy(generator.uniform(*OPACITY_RANGE, (count, 1))).float()
    shapes = Shapes.standard(terms.to(torch.complex64), (sigmas - SHARPEST).log(), opacities.logit(), dome)

    lobes = find_lobes(shapes)
    lobed, families = lobes.parents.unique_consecutive(return_inverse=True)  # type: ignore[no-untyped-call]
    return shapes.take(lobed), lobes._replace(parents=families)


def strays(children: Shapes, lobes: Lobes) -> Tensor:
    """[M, 1] distances from the children's centroids to their lobes'. A copy of the parent would score about 1."""
    directions = compass(16, children.terms.device)
    return ((children.centroids(directions, children.radii(directions)) - lobes.centroids) / lobes.centroids).abs()


def loss_of(network: LobeNetwork, parents: Shapes, lobes: Lobes) -> Tensor:
    """The term for straying keeps the children from becoming faint copies of the whole parent."""
    children = network(parents, lobes)
    wanted, drawn = drawn_families(parents, children, lobes.parents, TRAINING_SIDE)
    mass_errors = drawn.sum((1, 2)) / wanted.sum((1, 2)) - 1
    stray = strays(children, lobes).clamp(max=2).square().mean()
    return mismatch(wanted, drawn).mean() + MASS_WEIGHT * mass_errors.square().mean() + STRAY_WEIGHT * stray


def pretrain(steps: int, dome: bool) -> LobeNetwork:
    torch.manual_seed(TRAINING_SEED)
    network, generator = LobeNetwork(), np.random.default_rng(TRAINING_SEED)
    with torch.no_grad():
        network.last.weight *= 0.1  # start near the analytic children
    square = [value for value in network.blocks.parameters() if value.ndim == 2]
    others = [value for value in network.parameters() if all(value is not matrix for matrix in square)]
    optimisers = [
        torch.optim.Muon(square, lr=RATE, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, lr=RATE, betas=(0.9, 0.99), fused=True),
    ]
    for step in range(steps):
        network.zero_grad()
        loss = loss_of(network, *random_parents(DRAWS, generator, dome))
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 100, 1 - step / steps)
            optimiser.step()
    return network


def report(dome: bool) -> None:
    network = pretrained(torch.device("cpu"), dome)
    parents, lobes = random_parents(5000, np.random.default_rng(HELD_OUT_SEED), dome)
    print(f"{len(parents.terms)} held-out parents with {len(lobes.parents)} lobes")
    analytic = corrected_discs(parents, lobes, torch.zeros(len(lobes.parents), OUTPUTS))
    for name, children in (("analytic", analytic), ("learned", network(parents, lobes))):
        errors = relative_errors(parents, children, lobes.parents, SCORING_SIDE)
        print(
            f"{name:>8}: mean relative L2 error {errors.mean():.3f}, "
            f"{(errors <= MAX_ERROR).float().mean():.1%} within {MAX_ERROR}, "
            f"median stray from the lobe's centroid {strays(children, lobes).median():.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dome", action="store_true", help="for the dome window instead of the cone")
    parser.add_argument("--evaluate", action="store_true", help="only score the shipped weights of the window")
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")
    options = parser.parse_args()
    torch.set_num_threads(1)  # so that the weights do not depend on the number of cores

    if not options.evaluate:
        started = time.perf_counter()
        trained = pretrain(options.steps, options.dome).state_dict()
        weights_path(options.dome).write_bytes(save({name: value.half() for name, value in trained.items()}))
        print(f"{options.steps} steps in {time.perf_counter() - started:.0f} s")
    report(options.dome)


if __name__ == "__main__":
    main()
