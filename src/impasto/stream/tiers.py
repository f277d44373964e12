"""Splats in order of importance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from torch import Tensor

from impasto.morton import morton_order
from impasto.stream.judge import Judge
from impasto.stream.pieces import MAX_ROWS

_KEPT_SHARES = 0.85, 0.7, 0.55, 0.4, 0.28, 0.18, 0.1, 0.04, 0.01, 0.0025, 0.0005  # of all splats, round by round
_FEWEST_ROWS = 200  # below this, a tier's pieces are mostly heads and code tables
_NEIGHBOURS = 6
_USUAL_ROWS, _USUAL_TIERS = 4096, 32


class Tier(NamedTuple):
    """Splats that arrive together, and share their steps."""

    rows: Tensor  # each near the one before, so that differences are small
    gain: float  # the error that their arrival removes


def ranked_tiers(judge: Judge) -> list[Tier]:
    """The most important first. Worth is judged anew after each round, as a splat matters more once others are gone."""
    model, means = judge.model, judge.model.splats["means"]
    most_rows = min(max(_USUAL_ROWS, len(model) // _USUAL_TIERS), MAX_ROWS)
    rows, error, tiers = torch.arange(len(model), device=model.device), 0.0, list[Tier]()
    for kept in (*filter(None, (int(share * len(model)) for share in _KEPT_SHARES)), 0):
        if kept and min(kept, len(rows) - kept) < _FEWEST_ROWS:
            continue
        worth, order = judge.worth(rows).sort(descending=True, stable=True)
        pruned, rows, error_before = rows[order[kept:]], rows[order[:kept]].sort().values, error
        error = judge.error(replace(model, splats=model.splats.take(rows)))

        # Holes add up to more than their splats' worths, so the measured loss is shared out by those.
        gains = (worth[kept:] + 1e-30) * (max(error - error_before, 0.0) / (worth[kept:] + 1e-30).sum())
        parts = morton_order(means[pruned]).tensor_split(-(-len(pruned) // most_rows))
        parts = tuple(part[_short_path(means[pruned[part]])] for part in parts)
        ranked = [Tier(pruned[part], float(gains[part].maximum(worth[kept:][part]).sum())) for part in parts]
        tiers = sorted(ranked, key=lambda tier: -tier.gain) + tiers
    return tiers


def _short_path(means: Tensor) -> Tensor:
    """An order of points that walks round their minimum spanning tree."""
    points, count = means.asinh().cpu().numpy(), len(means)
    nearest = KDTree(points).query(points, k=list(range(1, min(_NEIGHBOURS, count) + 1)))[1]
    # Each is also joined to the next, so that the graph is in one piece.
    ends = np.column_stack([nearest, np.roll(np.arange(count), -1)])
    starts = np.arange(count).repeat(ends.shape[1])
    lengths = np.linalg.norm(points[starts] - points[ends.ravel()], axis=1) + 1e-12
    tree = csgraph.minimum_spanning_tree(coo_array((lengths, (starts, ends.ravel())), (count, count)))
    return torch.from_numpy(csgraph.depth_first_order(tree, 0, directed=False)[0]).long().to(means.device)
