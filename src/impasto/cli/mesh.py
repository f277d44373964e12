"""`impasto mesh`."""

import math
from argparse import Namespace
from dataclasses import asdict

from impasto.cli.loading import capture_of, check_not_the_model, given_protocol, named_model
from impasto.cli.messages import Outcome, say
from impasto.errors import ImpastoError
from impasto.mesh.dtu_truth import Truth, is_dtu_truth
from impasto.mesh.extraction import extract_mesh
from impasto.mesh.files import prepare_to_save, save_mesh
from impasto.mesh.reference import read_reference
from impasto.mesh.scoring import score_against
from impasto.training.run import check_outside

_OPTIONS = "method", "max_depth", "min_faces", "space", "radius", "voxel_size", "max_voxels", "truncation", "max_points"


def run(arguments: Namespace) -> Outcome:
    check_not_the_model(arguments)
    _check_options(arguments)
    model = named_model(arguments)
    capture = capture_of(model, arguments.capture, arguments) if arguments.capture else None
    if capture:
        check_outside(capture, arguments.output)
    prepare_to_save(arguments.output)

    say(f"Meshing {len(model):,} splats")
    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    mesh = extract_mesh(model, cameras=capture or (), **options)
    save_mesh(mesh, arguments.output)

    size, used = arguments.output.stat().st_size, mesh.metadata
    facts = {"file": str(arguments.output), "bytes": size, "vertices": len(mesh.vertices), "faces": len(mesh.faces)}
    lines = [
        f"Wrote {len(mesh.vertices):,} vertices and {len(mesh.faces):,} faces to {arguments.output} ({size:,} bytes)",
        f"Grid      --space {used['space']} --radius {used['radius']:.4g} --voxel-size {used['voxel_size']:.4g}"
        if used["method"] == "fusion"
        else f"Points    {used['points']:,}",
    ]
    facts |= {name: used[name] for name in ("method", "space", "radius", "voxel_size", "points") if name in used}
    if arguments.against:
        say(f"Wrote {arguments.output}; scoring it")
        scores = score_against(mesh, arguments.against, capture=capture, threshold=arguments.threshold)
        facts |= asdict(scores)
        lines += [
            f"Chamfer   {scores.chamfer:.4g} (accuracy {scores.accuracy:.4g}, completeness {scores.completeness:.4g})",
            f"F-score   {scores.f_score:.4f} within {scores.threshold:.4g} "
            f"(precision {scores.precision:.4f}, recall {scores.recall:.4f})",
            f"Protocol  {scores.protocol}",
        ]
    return Outcome("\n".join(lines), facts)


def _check_options(arguments: Namespace) -> None:
    """Refuse now what would otherwise fail after the wait."""
    reference, threshold = arguments.against, arguments.threshold
    if given_protocol(arguments) and not arguments.capture:
        raise ImpastoError("--downscale, --test-every and --images apply to a capture. Name it with --cameras.")
    if threshold is not None and not (reference and 0 < threshold < math.inf):
        raise ImpastoError("--threshold must be a distance above 0, and needs a reference, named with --against.")
    if not reference:
        return
    if not reference.is_file():
        raise ImpastoError(f"There is no file {reference}. Give --against a mesh or a point cloud.")
    if arguments.output.exists() and arguments.output.samefile(reference):
        raise ImpastoError(f"{reference} is the reference itself, which would be replaced. Choose another name.")
    if is_dtu_truth(reference) and not arguments.capture:
        raise ImpastoError(
            f"{reference} is DTU's ground truth, which needs the scan's capture. Name it with --cameras."
        )
    (Truth.read if is_dtu_truth(reference) else read_reference)(reference)  # and not kept, to leave meshing the memory
