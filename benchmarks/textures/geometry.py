"""The Chamfer distance of `gof` on Spot, in pixel footprints, with and without a texture."""

from benchmarks.runs import Runs, print_heading, print_row
from benchmarks.spot import footprint
from impasto import extract_mesh
from impasto.mesh.scoring import score_against


def report(runs: Runs, more: int) -> None:
    columns = "Spot", "Mesh by", "Plain", "Textured", "Change", "PSNR, plain", "Textured"
    print_heading(f"Geometry: {runs.title}, and then {more:,} more steps", *columns)
    for name, base in zip(runs.names, runs.of("gof"), strict=True):
        arms = [base.carried_on(texture, more) for texture in ("none", "neural")]
        reference = base.capture.path / "reference.ply"
        for method in ("tetrahedra", "fusion"):
            scores = (score_against(extract_mesh(arm.model, method=method), reference) for arm in arms)
            plain, textured = (score.chamfer / footprint(base.capture, reference) for score in scores)
            change = f"{100 * (textured / plain - 1):+.0f}%"
            print_row(name, method, f"{plain:.3f}", f"{textured:.3f}", change, *(arm.score() for arm in arms))
