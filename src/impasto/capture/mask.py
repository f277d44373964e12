"""Files that say where the object is in a photo. They serve to cull meshes, and are never trained on."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from impasto.capture.photo import Photo


@dataclass(frozen=True)
class Mask:
    file: Photo
    in_photo: bool  # whether the file is the view's own photo, and so can hold a mask only as its alpha

    def decode(self) -> Image.Image:
        """Grey, and white on the object. A mask file may be white on black, or the object cut out by its alpha."""
        image = self.file.decode("RGBA")
        alpha = image.getchannel("A")
        return alpha if self.in_photo or np.asarray(alpha).min() < 255 else image.convert("L")
