"""Writes tiny captures whose right answers are known."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 64, 48
PINHOLE = f"PINHOLE {WIDTH} {HEIGHT} 60 62 30 25"
POINTS = "7 1 2 3 10 20 30 0.5\n2 4 5 6 40 50 60 0.5\n"


def write_photo(path: Path, pixels: np.ndarray | None = None, size=(WIDTH, HEIGHT), **options) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.new("RGB", size, (200, 100, 50)) if pixels is None else Image.fromarray(pixels)).save(path, **options)


def write_model(folder: Path, names, camera: str = PINHOLE, points: str = POINTS) -> Path:
    """A text model in which the i-th camera stands at (i, 0, 0) and looks along z."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cameras.txt").write_text(f"# Camera list\n3 {camera}\n")
    lines = (f"{100 - i} 1 0 0 0 {-i} 0 0 3 {name}\n\n" for i, name in enumerate(names))
    (folder / "images.txt").write_text("".join(lines), encoding="utf-8")
    (folder / "points3D.txt").write_text(points)
    return folder


def write_colmap(folder: Path, names=("a.png", "b.png"), **model) -> Path:
    """Returns the model's folder."""
    for name in names:
        write_photo(folder / "images" / name)
    return write_model(folder / "sparse" / "0", names, **model)


def make_binary(model: Path) -> None:
    """Has pycolmap rewrite a text model, in another process since it must not share one with Pillow."""
    script = "import pycolmap, sys; pycolmap.Reconstruction(sys.argv[1]).write_binary(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, model], check=True)
    for text in model.glob("*.txt"):
        text.unlink()


def frame(file_path: str, position=(0, 0, 0), **keys) -> dict:
    matrix = np.eye(4)
    matrix[:3, 3] = position
    return {"file_path": file_path, "transform_matrix": matrix.tolist(), **keys}


def write_transforms(folder: Path, frames: list[dict], file: str = "transforms.json", **keys) -> Path:
    (folder / file).write_text(json.dumps({**keys, "frames": frames}))
    return folder / file


def write_row(folder: Path, count: int = 1, **keys) -> Path:
    """A transforms.json capture of images/00.png, images/01.png..., taken along the x axis."""
    frames = [frame(f"images/{i:02}.png", (i, 0, 0)) for i in range(count)]
    for each in frames:
        write_photo(folder / each["file_path"])
    return write_transforms(folder, frames, **({"fl_x": 60, "w": WIDTH, "h": HEIGHT} | keys))


def intrinsics(camera) -> tuple[float, ...]:
    return camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy


def names(views) -> list[str]:
    return [view.name for view in views]
