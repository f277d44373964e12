"""The kinds of splat. A new one is a module here and an entry in `PRIMITIVES`."""

from impasto.primitives.base import Primitive
from impasto.primitives.fourier import FourierSurfel
from impasto.primitives.gaussian import Gaussian
from impasto.primitives.ray_gaussian import RayGaussian
from impasto.primitives.surfel import GaussianSurfel

PRIMITIVES: dict[str, type[Primitive]] = {
    kind.name: kind for kind in (Gaussian, RayGaussian, GaussianSurfel, FourierSurfel)
}

__all__ = ["PRIMITIVES", "FourierSurfel", "Gaussian", "GaussianSurfel", "Primitive", "RayGaussian"]
