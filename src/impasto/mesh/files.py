"""Coloured meshes as PLY, GLB and OBJ files."""

import math
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

import numpy as np
from trimesh import Scene, Trimesh
from trimesh.exchange.gltf import export_glb
from trimesh.exchange.ply import export_ply
from trimesh.visual import ColorVisuals

from impasto.errors import ImpastoError
from impasto.files import replacing

_FAR = 16  # times a mesh's size. From there on, float32 coordinates lose more than a millionth of that size.


def save_mesh(mesh: Trimesh, path: str | PathLike[str]) -> None:
    """Write a mesh with sRGB vertex colours. Unlike `mesh.export`, it keeps georeferenced coordinates exact."""
    path = Path(path).expanduser()
    prepare_to_save(path)
    with replacing(path) as temporary, temporary.open("wb") as file:
        _WRITERS[path.suffix.lower()](mesh, file)


def prepare_to_save(path: Path) -> None:
    """Make the file's folder, and refuse a name that cannot be written."""
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ImpastoError(f"{path} is not the name of a mesh. Name a file that ends in {', '.join(_WRITERS)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


def _write_ply(mesh: Trimesh, file: BinaryIO) -> None:
    if not _is_far(mesh):
        file.write(export_ply(mesh))
        return
    # trimesh writes only float32, so its vertices are replaced.
    header, end, body = export_ply(mesh, vertex_normal=False, include_attributes=False).partition(b"end_header\n")
    narrow = np.frombuffer(body, [("position", "<f4", 3), ("colour", "u1", 4)], len(mesh.vertices))
    wide = narrow.astype([("position", "<f8", 3), ("colour", "u1", 4)])
    wide["position"] = mesh.vertices
    file.writelines([header.replace(b"property float ", b"property double "), end, wide.data, body[narrow.nbytes :]])


def _write_glb(mesh: Trimesh, file: BinaryIO) -> None:
    """glTF's colours are linear, for which the bytes that trimesh would write are too coarse in the shadows."""
    srgb = np.arange(256) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4).astype(np.float32)
    # Its vertices are float32, but the transform of a node is text.
    world_from_mesh = np.eye(4)
    world_from_mesh[:3, 3] = offset = mesh.bounds.mean(axis=0) if _is_far(mesh) else np.zeros(3)
    colours: dict[str, Any] = {"_COLOR_0": linear[cast(ColorVisuals, mesh.visual).vertex_colors[:, :3]]}
    scene, moved = Scene(), Trimesh(mesh.vertices - offset, mesh.faces, vertex_attributes=colours, process=False)
    scene.add_geometry(moved, transform=world_from_mesh)

    def name_the_colours(tree: dict[str, Any]) -> None:
        attributes = tree["meshes"][0]["primitives"][0]["attributes"]
        attributes["COLOR_0"] = attributes.pop("_COLOR_0")

    file.write(export_glb(scene, tree_postprocessor=name_the_colours))  # type: ignore[no-untyped-call]


def _write_obj(mesh: Trimesh, file: BinaryIO) -> None:
    decimals = max(3, 6 - math.floor(math.log10(mesh.scale)))  # 3 tell any two bytes of colour apart
    mesh.export(file, "obj", include_normals=False, digits=decimals, header=None)


def _is_far(mesh: Trimesh) -> bool:
    return bool(np.abs(mesh.bounds).max() > _FAR * mesh.scale)


_WRITERS: dict[str, Callable[[Trimesh, BinaryIO], None]] = {".ply": _write_ply, ".glb": _write_glb, ".obj": _write_obj}
