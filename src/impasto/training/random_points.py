"""A start for captures without points: random rays, each stopped where neighbouring photos agree about it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from impasto.camera import Camera
from impasto.capture import Capture, View
from impasto.model import Frame

_VIEWS = 24  # that cast rays, and vote on them
_NEIGHBOURS = 4  # that compare colours; the others may be occluded, so they say only whether they see the point
_DEPTHS = 32  # tried along each ray
_NEAREST, _FARTHEST = 0.25, 3.0  # in the model's frame
_SIDE = 160  # pixels on the long side of the thumbnails that vote
# Costs are in units of colour difference, which is at most 1 for each neighbour.
_UNSEEN_BY_NEIGHBOUR, _UNSEEN_BY_OTHER, _OUTSIDE_SILHOUETTE = 0.15, 0.02, 1.0
_UNSEEN_PART_OF_AN_OBJECT = 0.5


class _Thumbnail:
    def __init__(self, view: View, frame: Frame) -> None:
        self.camera: Camera = frame.own_camera(view.camera)
        self.rotation = torch.tensor(self.camera.rotation).float()
        self.position = torch.tensor(self.camera.position).float()
        self.focal = torch.tensor([self.camera.fx / self.camera.width, self.camera.fy / self.camera.height])
        self.centre = torch.tensor([self.camera.cx / self.camera.width, self.camera.cy / self.camera.height])
        pixels = torch.from_numpy(view.load()).permute(2, 0, 1) / 255
        pixels = torch.cat([pixels, torch.ones_like(pixels[:1])])[:4]
        pixels[:3] *= pixels[3]
        self.pixels = avg_pool2d(pixels, min(max(pixels.shape) // _SIDE + 1, *pixels.shape[1:]))  # premultiplied RGBA

    def random_rays(self, count: int, generator: torch.Generator) -> Tensor:
        """[count, 3] in the world, of unit depth, through pixels that are not transparent."""
        _, height, width = self.pixels.shape
        picks = torch.multinomial(self.pixels[3].flatten() + 1e-6, count, replacement=True, generator=generator)
        cells = torch.stack([picks % width, picks // width], dim=1) + torch.rand(count, 2, generator=generator)
        slopes = (cells / torch.tensor([width, height]) - self.centre) / self.focal
        return torch.cat([slopes, torch.ones(count, 1)], dim=1) @ self.rotation

    def look_up(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """For [R, D, 3] points: their [4, R, D] colours, and whether they are in the picture."""
        local = (points - self.position) @ self.rotation.T
        grid = 2 * (local[..., :2] / local[..., 2:].clamp(min=1e-6) * self.focal + self.centre) - 1
        colours = grid_sample(self.pixels[None], grid[None], padding_mode="border", align_corners=False)[0]
        return colours, grid.abs().amax(dim=2) < 1


def random_points(
    capture: Capture, frame: Frame, count: int, rng: np.random.Generator, whole_object: bool = False
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """[count, 3] points in the model's frame, and their colours. With `whole_object`, most views should see each."""
    unseen = _UNSEEN_PART_OF_AN_OBJECT if whole_object else _UNSEEN_BY_OTHER
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    chosen = np.unique(np.linspace(0, len(capture.train) - 1, _VIEWS).round().astype(int))
    thumbnails = [_Thumbnail(capture.train[index], frame) for index in chosen]
    rays = -(-count // len(thumbnails))
    points, colours = [], []
    for own in thumbnails:
        steps = (torch.arange(_DEPTHS) + torch.rand(rays, 1, generator=generator)) / _DEPTHS
        depths = _NEAREST * (_FARTHEST / _NEAREST) ** steps
        candidates = own.position + depths[..., None] * own.random_rays(rays, generator)[:, None]
        colour = own.look_up(candidates[:, :1])[0]

        costs = 0.02 * torch.rand(rays, _DEPTHS, generator=generator)  # settles ties, as on a plain wall
        voters = sorted(thumbnails, key=lambda other: float(other.position.dist(own.position)))[1:]
        for rank, voter in enumerate(voters):
            seen, is_in_picture = voter.look_up(candidates)
            if rank < _NEIGHBOURS:
                costs += (seen - colour).abs().mean(dim=0).where(is_in_picture, _UNSEEN_BY_NEIGHBOUR)
            else:
                costs += (_OUTSIDE_SILHOUETTE * (1 - seen[3])).where(is_in_picture, unseen)
        points.append(candidates[torch.arange(rays), costs.argmin(dim=1)])
        colours.append((colour[:3] / colour[3].clamp(min=1e-3)).squeeze(2).T)
    kept = torch.randperm(rays * len(thumbnails), generator=generator)[:count]
    return torch.cat(points)[kept].double().numpy(), (torch.cat(colours)[kept].clamp(0, 1) * 255).byte().numpy()
