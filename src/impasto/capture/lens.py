"""A real lens, as a pinhole camera and the warp that makes its photos fit that camera."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from impasto.camera import Camera


@dataclass(frozen=True)
class Calibration:
    """A lens as COLMAP states it: the name of a model, an image size and the model's parameters."""

    model: str
    width: int
    height: int
    parameters: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Lens:
    """Serves photos of the calibrated size and reduced copies alike, since the warp is in fractions of a side."""

    calibration: Calibration
    pinhole: Camera  # at the origin; sees the undistorted form of a photo of the calibrated size
    warp: NDArray[np.float32] | None  # [N, N, 2], see `remap`; None if there is no distortion

    def undistorted_size(self, width: int, height: int) -> tuple[int, int]:
        """The size to which a photo of this size is undistorted."""
        return (
            round(self.pinhole.width * width / self.calibration.width),
            round(self.pinhole.height * height / self.calibration.height),
        )

    def undistort(self, image: Image.Image) -> Image.Image:
        """What the pinhole camera would have seen in place of this RGB or RGBA photo."""
        if self.warp is None:
            return image
        from impasto.capture.remap import remap  # Numba is slow to import, and many captures never need it

        # Colour is interpolated premultiplied, or what is hidden under zero alpha would bleed into edges.
        mode = "RGBa" if image.mode == "RGBA" else "RGBX"
        size = self.undistorted_size(*image.size)
        pixels = remap(np.asarray(image.convert(mode)).view(np.uint32)[..., 0], self.warp, *size)
        return Image.frombuffer(mode, size, pixels, "raw", mode, 0, 1).convert(image.mode)
