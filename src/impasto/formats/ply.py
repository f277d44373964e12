"""The PLY of 3D Gaussian splatting, which every other tool reads. It is in the capture's frame."""

import json
import logging
import math
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.files import replacing
from impasto.formats.description import Description, check_untextured
from impasto.model import Frame, Model
from impasto.primitives import Gaussian, RayGaussian
from impasto.primitives.ray_gaussian import NO_FILTER, baked
from impasto.raster.harmonics import MAX_DEGREE, rest_size

_OUR_COMMENT = "comment impasto "
_ANTIALIASED = ("comment SplatRenderMode: mip", "comment antialiased 1")  # as Brush and Postshot spell it
_COARSEST_POSITION = 1e-4  # of the scene's size; rounding beyond this shows


def _properties(rest: int) -> dict[str, list[str]]:
    """The PLY properties of each field. `f_rest` has all of red first, where `sh_rest` has the channels together."""
    return {
        "means": ["x", "y", "z"],
        "sh_dc": ["f_dc_0", "f_dc_1", "f_dc_2"],
        "sh_rest": [f"f_rest_{channel * (rest // 3) + k}" for k in range(rest // 3) for channel in range(3)],
        "opacity_logits": ["opacity"],
        "log_scales": ["scale_0", "scale_1", "scale_2"],
        "quats": ["rot_0", "rot_1", "rot_2", "rot_3"],
    }


def write_ply(model: Model, path: Path) -> None:
    if not isinstance(model.primitive, Gaussian):
        raise ImpastoError(
            f"{path} cannot be written: a PLY holds only Gaussians, and has no place for the shapes of "
            f"{model.primitive.name} splats.\nKeep the .safetensors file, or train with --method mcmc, 3dgs or gof."
        )
    check_untextured(model, path)
    frame, fields = model.frame, {name: field.detach().cpu() for name, field in model.splats.fields().items()}
    if isinstance(model.primitive, RayGaussian):
        fields = baked(fields)
        logging.getLogger("impasto").warning("Other viewers dilate splats, so they will draw %s a little softer.", path)
    fields["means"] = torch.tensor(frame.origin, dtype=torch.float64) + frame.scale * fields["means"].double()
    fields["log_scales"] = fields["log_scales"].double() + math.log(frame.scale)
    if np.spacing(np.abs(frame.origin, dtype=np.float32).max()) > _COARSEST_POSITION * frame.scale:
        logging.getLogger("impasto").warning(
            "The scene is so far from its origin that the 32-bit positions in %s are visibly rounded.", path
        )

    rest = rest_size(model.sh_degree)
    properties = _properties(rest)
    # Some viewers read by position, so this is the order of the first implementation, unused normals included.
    order = [*properties["means"], "nx", "ny", "nz", *properties["sh_dc"], *(f"f_rest_{k}" for k in range(rest))]
    order += [*properties["opacity_logits"], *properties["log_scales"], *properties["quats"]]
    rows = np.zeros((len(model), len(order)), "<f4")
    for field, names in properties.items():
        rows[:, [order.index(name) for name in names]] = fields[field].numpy()

    header = [
        "ply",
        "format binary_little_endian 1.0",
        _ANTIALIASED[0] if model.primitive.antialias else "comment SplatRenderMode: default",
        _OUR_COMMENT + json.dumps(Description.of(model).to_json(), sort_keys=True),
        f"element vertex {len(model)}",
        *(f"property float {name}" for name in order),
        "end_header\n",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(rows.data)


def read_ply(path: Path) -> Model:
    header, columns = _read_vertices(path)
    fields = {
        field: torch.from_numpy(np.array([columns[name] for name in names], "f8" if field == "means" else "f4"))
        .reshape(len(names), len(columns["x"]))
        .T
        for field, names in _checked_properties(path, set(columns)).items()
    }
    description = _description(header, fields["means"])
    frame = description.frame
    fields["means"] = (fields["means"] - torch.tensor(frame.origin, dtype=torch.float64)) / frame.scale
    fields["log_scales"] = fields["log_scales"].double() - math.log(frame.scale)
    if isinstance(description.primitive, RayGaussian):  # its filter was baked in
        fields["log_filters"] = torch.full_like(fields["opacity_logits"], NO_FILTER)
    return description.model(fields)


def _read_vertices(path: Path) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The lines of the header, and each property of the vertices."""
    from trimesh.exchange.ply import load_ply  # slow to import

    header: list[str] = []
    try:
        with path.open("rb") as file:
            if file.readline(8).strip() != b"ply":
                raise ValueError("it does not start as one")
            header = list(takewhile("end_header".__ne__, (line.decode(errors="replace").strip() for line in file)))
            file.seek(0)
            vertices = load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
        columns = {name: vertices["data"][name].reshape(vertices["length"]) for name in vertices["properties"]}
        if any(column.dtype == object for column in columns.values()):
            raise ValueError("its rows differ in length")
        return header, columns
    except (LookupError, TypeError, ValueError) as error:
        if any(line.endswith(" packed_position") for line in header):
            raise ImpastoError(f"{path} is a compressed PLY. Convert it to a standard one first.") from error
        raise ImpastoError(f"{path} is damaged, or is not a PLY ({error}).\nCopy or export it again.") from error


def _checked_properties(path: Path, found: set[str]) -> dict[str, list[str]]:
    rest = sum(name.startswith("f_rest_") for name in found)
    if rest not in map(rest_size, range(MAX_DEGREE + 1)):
        raise ImpastoError(
            f"{path} has {rest} f_rest properties. Export it with harmonics of degree 0 to {MAX_DEGREE}."
        )
    properties = _properties(rest)
    missing = [name for names in properties.values() for name in names if name not in found]
    if missing == ["scale_2"]:
        raise ImpastoError(f"{path} holds 2DGS surfels, which are not supported. Export it with three scales.")
    if missing:
        raise ImpastoError(
            f"{path} has no '{missing[0]}', so it is a point cloud or a mesh, and not splats. Name a trained model."
        )
    return properties


def _description(header: list[str], means: Tensor) -> Description:
    """Ours, if the file still has it, and otherwise what the file itself suggests."""
    gaussian = Gaussian(antialias=any(line in _ANTIALIASED for line in header))
    for line in header:
        if line.startswith(_OUR_COMMENT):
            try:
                return Description.from_json(json.loads(line.removeprefix(_OUR_COMMENT)))
            except ValueError:
                break  # another tool mangled the comment, and the splats do not depend on it
    return Description(gaussian, _frame_around(means))


def _frame_around(means: Tensor) -> Frame:
    """From medians, because a few splats of sky would otherwise push the near plane into the scene."""
    means = means[means.isfinite().all(dim=1)]
    if not len(means):
        return Frame()
    origin = means.median(dim=0).values
    x, y, z = origin.tolist()
    return Frame((x, y, z), (means - origin).norm(dim=1).median().item() or 1.0)
