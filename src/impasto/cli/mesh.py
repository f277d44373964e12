"""`impasto mesh`."""

from argparse import Namespace

from impasto.cli.loading import capture_of, check_not_the_model, given_protocol, named_model
from impasto.cli.messages import Outcome, say
from impasto.errors import ImpastoError
from impasto.mesh.extraction import extract_mesh
from impasto.mesh.files import prepare_to_save, save_mesh

_OPTIONS = "space", "radius", "voxel_size", "max_voxels", "max_depth", "truncation", "min_faces"


def run(arguments: Namespace) -> Outcome:
    check_not_the_model(arguments)
    if given_protocol(arguments) and not arguments.capture:
        raise ImpastoError("--downscale, --test-every and --images apply to a capture. Name it with --cameras.")
    model = named_model(arguments)
    capture = capture_of(model, arguments.capture, arguments) if arguments.capture else None
    prepare_to_save(arguments.output)

    say(f"Meshing {len(model):,} splats, which takes about twice as long as drawing each view")
    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    mesh = extract_mesh(model, cameras=capture or (), **options)
    save_mesh(mesh, arguments.output)

    size, grid = arguments.output.stat().st_size, mesh.metadata
    facts = {"file": str(arguments.output), "bytes": size, "vertices": len(mesh.vertices), "faces": len(mesh.faces)}
    lines = [
        f"Wrote {len(mesh.vertices):,} vertices and {len(mesh.faces):,} faces to {arguments.output} ({size:,} bytes)",
        f"Grid      --space {grid['space']} --radius {grid['radius']:.4g} --voxel-size {grid['voxel_size']:.4g}",
    ]
    return Outcome("\n".join(lines), facts | {name: grid[name] for name in ("space", "radius", "voxel_size")})
