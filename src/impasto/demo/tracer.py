"""Finds what rays hit in the still life, and how it is lit."""

import numpy as np

from impasto.demo.shapes import Floats, dot, unit, vector
from impasto.demo.still_life import ORNAMENTS, SOLIDS, Solid

_TO_LAMP = unit(vector((0.55, -0.5, 0.8)))
_LAMP = vector((0.95, 0.86, 0.72))
_SKY = vector((0.26, 0.30, 0.38))
_GAMMA = 2.2


def trace(eye: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Display RGB [3, N] and distance [N] along unit rays from an eye [3, 1]. A miss is black, and infinitely far."""
    each = np.stack([_distances(solid, eye, directions) for solid in SOLIDS])
    distances = each.min(axis=0)
    colours = np.zeros_like(directions)
    for solid, to_solid in zip(SOLIDS, each, strict=True):
        (hits,) = np.nonzero((to_solid == distances) & np.isfinite(to_solid))
        rays = directions.take(hits, axis=1)
        colours[:, hits] = _shade(solid, eye + distances[hits] * rays, rays).clip(0, 1) ** (1 / _GAMMA)
    return colours, distances


def _distances(solid: Solid, origins: Floats, directions: Floats) -> Floats:
    enter, leave = solid.shape.span(origins - solid.centre, directions)
    return np.where((enter > 0) & (enter < leave), enter, np.inf)


def _shade(solid: Solid, points: Floats, rays: Floats) -> Floats:
    normals = solid.shape.normals(points - solid.centre)
    lamp, sky = np.ones_like(points[0]), 0.75 + 0.25 * normals[2]
    for other in ORNAMENTS:
        if other is not solid:
            lamp *= _lamp_past(other, points)
            sky *= _sky_past(other, points, normals)
    diffuse = _SKY * sky + _LAMP * (lamp * dot(normals, _TO_LAMP).clip(0))
    highlight = np.exp(70 * (dot(normals, unit(_TO_LAMP - rays)) - 1))
    return np.asarray(solid.paint(points - solid.centre) * diffuse + _LAMP * (0.6 * solid.gloss * lamp * highlight))


def _lamp_past(solid: Solid, points: Floats) -> Floats:
    """The share of the lamp's light that gets past a solid.

    Light fades over its path inside the solid. Near the outline that path is short, so the shadow has a soft
    edge, without the noise or the cost of sampling a wide lamp.
    """
    enter, leave = solid.shape.span(points - solid.centre, _TO_LAMP)
    inside = (leave - enter.clip(0)).clip(0)
    return np.asarray(np.exp(-((inside / 0.25) ** 2)))


def _sky_past(solid: Solid, points: Floats, normals: Floats) -> Floats:
    """The share of the sky that a solid leaves open, taking it for a ball."""
    towards = solid.centre - points
    squared_distances = dot(towards, towards)
    facing = dot(towards, normals).clip(0) / np.sqrt(squared_distances)
    return np.asarray(1 - facing * (solid.shape.radius**2 / squared_distances).clip(0, 1))
