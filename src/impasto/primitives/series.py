"""A Fourier surfel's outline as complex terms c [N, K], with r(theta) = |Σ_k c_k e^(i k theta)| before the aspect."""

import torch
from torch import Tensor

_LEAST_AMPLITUDE = 0.03  # an amplitude of zero would never get a gradient


def terms_of(splats: dict[str, Tensor]) -> Tensor:
    weights = torch.nn.functional.normalize(splats["amplitudes"].square(), p=1)
    return torch.polar(weights * splats["log_radii"].exp(), splats["phases"])


def fields_of(terms: Tensor, least_amplitude: float = _LEAST_AMPLITUDE) -> dict[str, Tensor]:
    """The inverse of `terms_of`."""
    radii = terms.abs().sum(1, keepdim=True)
    amplitudes = (terms.abs() / radii).clamp(min=least_amplitude**2).sqrt()
    return {"log_radii": radii.log(), "amplitudes": amplitudes, "phases": terms.angle()}
