"""What a loaded capture is."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from impasto.camera import Camera
from impasto.capture.lens import Lens
from impasto.capture.mask import Mask
from impasto.capture.photo import Photo

Format = Literal["colmap", "transforms", "dtu"]


@dataclass(frozen=True, eq=False)
class View:
    """One photo and its camera. Pixels are decoded on every call, from any thread, and never kept."""

    name: str  # a relative path, unique in the capture
    camera: Camera  # matches the pixels that `load` returns
    photo: Photo = field(repr=False)
    lens: Lens = field(repr=False)
    has_alpha: bool = field(repr=False)
    mask_source: Mask | None = field(default=None, repr=False)

    def load(self) -> NDArray[np.uint8]:
        """[H, W, 3], or [H, W, 4] with straight alpha in a capture that has transparency."""
        return self._as_seen(self.photo.decode("RGBA" if self.has_alpha else "RGB"))

    def mask(self, *, at_least: int = 128) -> NDArray[np.bool_] | None:
        """[H, W], true where the object covers at least this many 255ths of a pixel; None if there is no mask."""
        if self.mask_source is None:
            return None
        return self._as_seen(self.mask_source.decode().convert("RGB"))[..., 0] >= at_least

    def rgb(self, background: tuple[float, float, float]) -> NDArray[np.uint8]:
        """[H, W, 3], composited over a colour whose channels run from 0 to 1."""
        pixels = self.load()
        if not self.has_alpha:
            return pixels
        alpha = pixels[..., 3:] / np.float32(255)
        backdrop = 255 * np.array(background, np.float32)
        blended: NDArray[np.float32] = backdrop + alpha * (pixels[..., :3] - backdrop)
        return blended.round().astype(np.uint8)

    def _as_seen(self, image: Image.Image) -> NDArray[np.uint8]:
        size = self.camera.width, self.camera.height
        return np.array(self.lens.undistort(image).resize(size, Image.Resampling.BOX))


@dataclass(frozen=True, eq=False)
class Capture:
    """Views split for training and testing, and sparse points, all in the capture's own world frame.

    Passing `path`, `downscale`, `test_every` and `images` to `load_capture` gives the same capture again.
    """

    path: Path
    format: Format
    train: tuple[View, ...] = field(repr=False)
    test: tuple[View, ...] = field(repr=False)
    points: NDArray[np.float64] = field(repr=False)  # [P, 3]; P may be 0
    point_colours: NDArray[np.uint8] = field(repr=False)  # [P, 3]
    warnings: tuple[str, ...]
    has_alpha: bool
    downscale: float
    test_every: int  # 0 if no view is held out, or if the capture has its own split
    images: str | None

    @property
    def views(self) -> tuple[View, ...]:
        """Every view, in name order."""
        return tuple(sorted(self.train + self.test, key=lambda view: view.name))
