"""Reads the surface that a mesh is scored against."""

from pathlib import Path

import numpy as np
import trimesh

from impasto.errors import ImpastoError


def read_reference(file: Path) -> trimesh.Trimesh:
    """All of a file's triangles or, if it has none, all of its points as a mesh with no faces."""
    if not file.is_file():
        raise ImpastoError(f"There is no file {file}. Give a mesh or a point cloud, such as a PLY, OBJ or GLB file.")
    try:
        loaded = trimesh.load(file, process=False, skip_materials=True)
        parts = loaded.dump() if isinstance(loaded, trimesh.Scene) else [loaded]
        meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        if meshes:
            vertices, faces = trimesh.util.append_faces([m.vertices for m in meshes], [m.faces for m in meshes])
        else:
            clouds = [part.vertices for part in parts if isinstance(part, trimesh.PointCloud | trimesh.Trimesh)]
            vertices, faces = np.concatenate([np.empty((0, 3)), *clouds]), None
    except Exception as error:  # trimesh's many parsers raise whatever they run into
        raise ImpastoError(f"{file} cannot be read as a mesh or a point cloud ({error}). Export it again.") from error
    reference = trimesh.Trimesh(vertices, faces, process=False)
    if fault := find_fault(reference):
        raise ImpastoError(f"{file} {fault}. Export it again.")
    return reference


def find_fault(surface: trimesh.Trimesh) -> str | None:
    """Why distances to this mesh or cloud cannot be measured, if they cannot."""
    if len(surface.vertices) < 3:  # also what is left of a text file whose line ends were not understood
        return "has fewer than 3 points"
    if not np.isfinite(surface.vertices).all():
        return "has points that are not finite"
    if len(surface.faces) and not 0 <= surface.faces.min() <= surface.faces.max() < len(surface.vertices):
        return "has faces whose vertices are missing"
    if len(surface.faces) and not surface.area:
        return "has no area"
    return None
