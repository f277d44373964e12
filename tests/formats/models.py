"""Models to write and read."""

from dataclasses import replace

import torch

from impasto.model import Frame, Protocol
from tests.scenes import random_scene

FRAME = Frame((40.0, -25.0, 3.0), 7.5)


def model_and_camera(primitive, **options):
    """Nothing about the model is a default, and the camera is in the world that its frame lies in."""
    scene = random_scene(primitive, torch.device("cpu"), **options)
    model = replace(scene.model(), frame=FRAME, background=(0.25, 0.5, 1.0), protocol=Protocol(2.0, 8, "images_2"))
    return model, scene.camera.moved_to(FRAME.origin + FRAME.scale * scene.camera.position)


def description(model):
    return model.primitive, model.frame, model.background, model.protocol
