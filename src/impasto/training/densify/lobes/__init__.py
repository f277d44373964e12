"""HYDRA's learned lobe decomposition (Jurca et al. 2026): a lobed Fourier surfel becomes one surfel for each lobe."""

from impasto.training.densify.lobes.decomposition import decompose

__all__ = ["decompose"]
