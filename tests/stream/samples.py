"""Small models with cameras, and streams of them that are packed once for all tests."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
import torch

from impasto import pack, render
from impasto.metrics import decibels
from impasto.primitives import FourierSurfel, Gaussian, GaussianSurfel, RayGaussian
from impasto.stream.reader import received
from tests.formats.models import FRAME, model_and_camera

# A primitive, a degree of harmonics and a count. Hundreds of splats make several tiers.
SAMPLES = {
    "gaussian": (Gaussian(), 1, 900),
    "filtered": (RayGaussian(), 1, 60),
    "surfel": (GaussianSurfel(), 0, 60),
    "polar": (FourierSurfel(), 2, 60),
    "cartesian": (FourierSurfel(cartesian=True, dome=True), 3, 450),
}


def cameras_near(camera, count, seed):
    moves = np.random.default_rng(seed).uniform(-0.25, 0.25, (count, 3))
    return tuple(camera.moved_to(camera.position + FRAME.scale * move) for move in moves)


def sample_model(name="gaussian", count=None):
    primitive, degree, usual = SAMPLES[name]
    options = {"count": count or usual, "sh_degree": degree, "image_size": (64, 48), "sizes": (0.7, 2.5)}
    model, camera = model_and_camera(primitive, **options)
    return replace(model, cameras=(camera, *cameras_near(camera, 11, seed=0)))


@cache
def sample_stream(name="gaussian", count=None):
    with TemporaryDirectory() as folder:
        pack(sample_model(name, count), path := Path(folder) / "sample.imp")
        return path.read_bytes()


def chunk_models(data):
    """The model at the offset where each chunk ends."""
    return {end: receiver.model() for receiver, end in received(data, Path("sample.imp"))}


def fidelity(model, original):
    """From views that `pack` was not given."""

    def error(camera):
        picture, wanted = (render(each, camera).rgb.clamp(0, 1) for each in (model, original))
        return float(torch.nn.functional.mse_loss(picture, wanted))

    return fmean(decibels(error(camera)) for camera in cameras_near(original.cameras[0], 6, seed=1))
