"""Finds a surface by fusing depth maps in sparse blocks of voxels, and marching cubes."""

from impasto.errors import ImpastoError
from impasto.mesh.depth_maps import DepthMaps
from impasto.mesh.fusion.cloud import Cloud
from impasto.mesh.fusion.integration import fuse
from impasto.mesh.fusion.marching import zero_level
from impasto.mesh.fusion.planning import Plan, Space, plan_grid
from impasto.mesh.surface import Surface

__all__ = ["Plan", "Space", "fused_surface", "plan_fusion"]

_VOXELS_PER_SAMPLE = 6  # of the cloud, which then takes less memory than they will
_FEWEST_SAMPLES = 1_000_000


def plan_fusion(
    depth_maps: DepthMaps, space: Space, radius: float | None, voxel_size: float | None, max_voxels: int
) -> Plan:
    """Lengths are in the capture's units."""
    cloud = Cloud.of(depth_maps, max(max_voxels // _VOXELS_PER_SAMPLE, _FEWEST_SAMPLES))
    if not len(cloud):
        advice = "Raise --max-depth." if depth_maps.max_depth else "Check the cameras, or train for longer."
        raise ImpastoError(f"The mesh is empty, as no camera sees a pixel that is at least half opaque. {advice}")
    scale = depth_maps.model.frame.scale
    return plan_grid(cloud, space, radius and radius / scale, voxel_size and voxel_size / scale, max_voxels)


def fused_surface(depth_maps: DepthMaps, plan: Plan, truncation: float) -> Surface:
    distances = fuse(depth_maps, plan.grid, plan.blocks, truncation, depth_maps.model.device)
    places, faces = zero_level(distances.cpu().numpy(), plan.blocks)
    if not len(faces):
        size = plan.grid.voxel_size * depth_maps.model.frame.scale
        raise ImpastoError(
            f"The mesh is empty, as the views agree on no surface in voxels of {size:.3g}. "
            "Try another --voxel-size or a larger --truncation, or train for longer."
        )
    return Surface(*plan.grid.points_at(places), faces)
