"""Image files: finding, measuring and decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from PIL import ExifTags, Image, ImageOps

from impasto.capture.lens import Calibration
from impasto.errors import ImpastoError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


@dataclass(frozen=True)
class Photo:
    """An image file, known to have the shape that its camera expects."""

    path: Path
    size: tuple[int, int]  # width and height, after any turn
    turned: bool  # whether its EXIF orientation is applied
    has_alpha_channel: bool

    @classmethod
    def measure(cls, path: Path, calibration: Calibration) -> Self:
        """Read the file's header. Pixels are used as stored, unless only the EXIF turn makes them fit the camera."""
        with _opened(path) as image:
            width, height = image.size
            if _fits(width, height, calibration):
                return cls(path, (width, height), False, image.has_transparency_data)
            if _fits(height, width, calibration) and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
                return cls(path, (height, width), True, image.has_transparency_data)
        raise ImpastoError(
            f"{path} is {width} x {height}, but its camera was calibrated on {calibration.width} x "
            f"{calibration.height}. Use the photos that the cameras were solved from, neither cropped nor turned."
        )

    def decode(self, mode: Literal["RGB", "RGBA"]) -> Image.Image:
        """The pixels at 8 bits a channel, whatever the file holds."""
        with _opened(self.path) as stored:
            image = ImageOps.exif_transpose(stored) if self.turned else stored
            if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
                image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
            return image.convert(mode)

    def is_transparent(self) -> bool:
        """Whether any pixel is less than opaque. Many tools write an alpha channel and never use it."""
        return self.has_alpha_channel and bool(np.asarray(self.decode("RGBA"))[..., 3].min() < 255)

    def hides_picture(self) -> bool:
        """Whether the picture goes on where alpha is zero. A render or a true cut-out has one flat colour there."""
        pixels = np.asarray(self.decode("RGBA"))
        hidden = pixels[pixels[..., 3] == 0]
        return bool((hidden != hidden[:1]).any())


def stored_size(path: Path) -> tuple[int, int]:
    """Width and height, from the file's header."""
    with _opened(path) as image:
        return image.size


def find_photo(path: Path) -> Path | None:
    """The file at `path`, allowing for an extension that was left out, or changed when the photos were converted."""
    if path.is_file():
        return path
    stem = path.stem if path.suffix.lower() in _SUFFIXES else path.name
    candidates = (path.parent / (stem + spelling) for suffix in _SUFFIXES for spelling in (suffix, suffix.upper()))
    return next(filter(Path.is_file, candidates), None)


def photos_in(folder: Path) -> list[Path]:
    """The image files directly in a folder, without hidden ones such as the `._*` files that a Mac leaves."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def _fits(width: int, height: int, calibration: Calibration) -> bool:
    """Whether this is the calibrated size times one factor, however each side was then rounded."""
    mismatch = abs(width / calibration.width - height / calibration.height)
    return mismatch <= 1 / calibration.width + 1 / calibration.height


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:  # Pillow's word for a bad PNG chunk
        raise ImpastoError(f"{path} cannot be read as an image ({error}). Replace it or remove it.") from error
