"""Writing images."""

from pathlib import Path

from PIL import Image

from impasto.files import replacing


def write_png(image: Image.Image, path: Path) -> None:
    """At the lowest compression, which is several times faster for a tenth more bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        image.save(temporary, "PNG", compress_level=1)
