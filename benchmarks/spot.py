"""Renders a matte and a glossy capture of Keenan Crane's cow, Spot, whose surface is known exactly.

    python -m benchmarks.spot spot -o runs/spot

Each holds a transforms.json, its photos, and the surface as reference.ply. They are ray traced by Mitsuba 3, so that
no mistake in impasto's renderer can cancel out.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import drjit
import mitsuba as mi
import numpy as np
import trimesh
from numpy.typing import NDArray
from PIL import Image

from impasto.capture import Capture

_VIEWS = 64
_SIDE = 256  # pixels
_FIELD_OF_VIEW = math.radians(35)
_FILL = 0.96  # of the way from the middle of the frame to its edge, for the vertex that reaches farthest
_LAMPS = 10
_LAMP_WIDTH = 0.16  # radians; a highlight is several pixels across

Plugin = dict[str, Any]  # Mitsuba's description of an object


def footprint(capture: Capture, reference: Path) -> float:
    """The size of a pixel at the object, in the capture's units."""
    centre = trimesh.load(reference, process=False).bounds.mean(axis=0)
    cameras = [view.camera for view in capture.train]
    return float(np.median([camera.rotation[2] @ (centre - camera.position) / camera.fx for camera in cameras]))


def write_captures(mesh_folder: Path, output: Path, samples: int) -> None:
    surface = trimesh.load_mesh(mesh_folder / "spot.obj", skip_materials=True)
    surface = trimesh.Trimesh(surface.vertices, surface.faces)  # closes the texture's seams
    poses = [_pose(direction, surface) for direction in _spread_over_sphere(_VIEWS)]
    for name, material in _materials(mesh_folder / "spot_texture.png").items():
        folder = output / name
        (folder / "images").mkdir(parents=True, exist_ok=True)
        surface.export(folder / "reference.ply")
        cow = {"type": "obj", "filename": str(mesh_folder / "spot.obj"), "bsdf": material}
        integrator = {"type": "direct", "hide_emitters": True}
        scene = mi.load_dict({"type": "scene", "integrator": integrator, "light": _studio(), "cow": cow})
        frames = []
        for index, pose in enumerate(poses):
            file = f"images/{index:02}.png"
            _straight_srgb(mi.render(scene, sensor=_sensor(pose, samples), seed=index)).save(folder / file)
            frames.append({"file_path": file, "transform_matrix": pose.tolist()})
        transforms = {"camera_angle_x": _FIELD_OF_VIEW, "w": _SIDE, "h": _SIDE, "frames": frames}
        (folder / "transforms.json").write_text(json.dumps(transforms, indent=1))
        print(folder, flush=True)


def _materials(texture: Path) -> dict[str, Plugin]:
    paint = {"type": "bitmap", "filename": str(texture)}
    return {
        "matte": {"type": "diffuse", "reflectance": paint},
        # The index is far above any varnish's, so that reflections show even on the white hide.
        "glossy": {"type": "roughplastic", "diffuse_reflectance": paint, "alpha": 0.08, "int_ior": 2.2},
    }


def _studio() -> Plugin:
    """Soft lamps on all sides over a dim ambient light, fixed in the world."""
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 64), np.arange(128) * np.pi / 64, indexing="ij")
    cosines = _directions(np.cos(polar), azimuth) @ _spread_over_sphere(_LAMPS).T
    lamps = np.exp((cosines - 1) / _LAMP_WIDTH**2)  # [64, 128, lamps]
    colours = np.random.default_rng(0).uniform(0.6, 1, (_LAMPS, 3))
    return {"type": "envmap", "bitmap": mi.Bitmap((0.12 + 5 * lamps @ colours).astype(np.float32))}


def _spread_over_sphere(count: int) -> NDArray[np.float64]:
    """[count, 3] on a Fibonacci spiral. It runs from pole to pole, so every eighth one is well spread too."""
    steps = np.arange(count)
    return _directions(1 - (2 * steps + 1) / count, steps * np.pi * (3 - math.sqrt(5)))


def _directions(height: NDArray[np.float64], azimuth: NDArray[np.float64]) -> NDArray[np.float64]:
    """Unit vectors [..., 3] with y up, as the mesh has it."""
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(azimuth), height, radius * np.sin(azimuth)], axis=-1)


def _pose(back: NDArray[np.float64], surface: trimesh.Trimesh) -> NDArray[np.float64]:
    """world_from_cam [4, 4] with OpenGL's axes, as near to the surface as keeps all of it in the frame."""
    right = trimesh.unitize(np.cross((0, 1, 0), back))
    axes = np.stack([right, np.cross(back, right), back], axis=1)
    local = surface.vertices @ axes
    slope = _FILL * math.tan(_FIELD_OF_VIEW / 2)
    # Each side of the frustum is pushed in until it touches, and the camera stands where the wider pair meets.
    high, low = ((sign * local[:, :2] + slope * local[:, 2:]).max(axis=0) for sign in (1, -1))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes, axes @ (*(high - low) / 2, (high + low).max() / (2 * slope))
    return pose


def _sensor(pose: NDArray[np.float64], samples: int) -> Any:
    return mi.load_dict(
        {
            "type": "perspective",
            "fov": math.degrees(_FIELD_OF_VIEW),
            "to_world": mi.ScalarTransform4f(pose * (-1, 1, -1, 1)),  # Mitsuba's x is left, and its z forward
            "sampler": {"type": "multijitter", "sample_count": samples},
            "film": {
                "type": "hdrfilm",
                "width": _SIDE,
                "height": _SIDE,
                "pixel_format": "rgba",
                "rfilter": {"type": "box"},
            },
        }
    )


def _straight_srgb(rendered: Any) -> Image.Image:
    """From Mitsuba's linear, premultiplied RGBA."""
    pixels = np.array(rendered)
    alpha = pixels[..., 3:]
    linear = (pixels[..., :3] / np.maximum(alpha, 1e-6)).clip(0, 1)
    encoded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return Image.fromarray((255 * np.concatenate([encoded, alpha], axis=-1)).round().astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mesh_folder", type=Path, help="holds spot.obj and spot_texture.png")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--samples", type=int, default=256, help="for each pixel (%(default)s)")
    parser.add_argument("--variant", default="scalar_rgb", help="llvm_ad_rgb is faster; it works with LLVM 19, not 15")
    parser.add_argument("--threads", type=int, default=drjit.thread_count())
    arguments = parser.parse_args()
    mi.set_variant(arguments.variant)
    drjit.set_thread_count(arguments.threads)
    write_captures(arguments.mesh_folder, arguments.output, arguments.samples)


if __name__ == "__main__":
    main()
