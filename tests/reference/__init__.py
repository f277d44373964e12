"""What the kernels must compute, in dense float64 PyTorch: every splat at every pixel, with gradients by autograd.

It is written from the papers' formulas and shares nothing with the product but the camera type.
"""

from tests.reference.photometric import l1, ssim
from tests.reference.rendering import Reference, render
from tests.reference.training import adam, median_normal_loss, normal_loss, rms_move

__all__ = ["Reference", "adam", "l1", "median_normal_loss", "normal_loss", "render", "rms_move", "ssim"]
