"""A Fourier surfel's outline as complex terms c [N, K], with r(theta) = |Σ_k c_k e^(i k theta)| before the aspect."""

import torch
from torch import Tensor

POLAR_FIELDS = "amplitudes", "phases"
_LEAST_AMPLITUDE = 0.03  # an amplitude of zero would never get a gradient


def terms_of(splats: dict[str, Tensor]) -> Tensor:
    """From either form."""
    radii = splats["log_radii"].exp()
    if "terms" in splats:
        higher = torch.complex(splats["terms"][:, 0::2], splats["terms"][:, 1::2])
        terms = torch.nn.functional.pad(higher, (1, 0), value=1.0)
        return terms * (radii / equal_area_radii(terms))
    return torch.polar(torch.nn.functional.normalize(splats["amplitudes"].square(), p=1) * radii, splats["phases"])


def fields_of(terms: Tensor, *, cartesian: bool = False) -> dict[str, Tensor]:
    """The inverse of `terms_of`. The Cartesian form needs a first term that is not zero."""
    if cartesian:
        relative = torch.view_as_real(terms[:, 1:] / terms[:, :1]).flatten(1)
        return {"log_radii": equal_area_radii(terms).log(), "terms": relative}
    radii = terms.abs().sum(1, keepdim=True)
    amplitudes = (terms.abs() / radii).clamp(min=_LEAST_AMPLITUDE**2).sqrt()
    return {"log_radii": radii.log(), "amplitudes": amplitudes, "phases": terms.angle()}


def equal_area_radii(terms: Tensor) -> Tensor:
    """[N, 1], by Parseval's theorem."""
    return torch.view_as_real(terms).flatten(1).square().sum(1, keepdim=True).sqrt()


def minimum_phase(terms: Tensor) -> Tensor:
    """The same outlines, with as much of the area as can be in the first terms, and so a first that is not zero."""
    # The reversed polynomial's roots must all lie within the unit circle. One outside is reflected in it.
    terms, degree = terms.to("cpu", torch.complex128), terms.shape[1] - 1
    radii = equal_area_radii(terms)
    first = terms[:, :1].where(terms[:, :1].abs() > 1e-6 * radii, 1e-6 * radii)
    companions = torch.eye(degree, dtype=terms.dtype).roll(1, 0).repeat(len(terms), 1, 1)
    companions[:, 0] = (-terms[:, 1:] / first).nan_to_num(0.0, 0.0, 0.0)
    result = torch.ones_like(first)
    for root in torch.linalg.eigvals(companions).T[:, :, None]:
        inside = root.where(root.abs() <= 1, 1 / root.conj())
        result = torch.nn.functional.pad(result, (0, 1)) - inside * torch.nn.functional.pad(result, (1, 0))
    return (result * (radii / equal_area_radii(result))).to(torch.complex64)
