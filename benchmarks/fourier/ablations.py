"""The default recipe and the published one, each with one thing changed."""

from statistics import fmean

from benchmarks.runs import Runs, print_heading, print_row, with_mean

_PAPER = {"paper": True}
_ARMS = {
    "Default": {},
    "Default, another seed": {"seed": 1},
    "No straight-through gradient": {"margin": 0},
    "Outside pixels do not feed the radius": {"primitive.outside_feeds_radius": False},
    "No splitting, only copies": {"densifier.split_share": 0},
    "With lobe decomposition": {"densifier.lobes": True},
    "No aspect ratio": {"rates.log_aspects": 0},
    "No outline": {"rates.terms": 0},
    "Polar terms": {"primitive.cartesian": False},
    "Cone window": {"primitive.dome": False},
    "No training at lower levels": {"level_every": 0},
    "No prior against large splats": {"densifier.angle_penalty": 0},
    "Published": _PAPER,
    "Published, no straight-through gradient": _PAPER | {"margin": 0},
    "Published, no lobe decomposition": _PAPER | {"densifier.lobes": False},
    "Published, no clone noise": _PAPER | {"densifier.clone_noise": 0},
}


def report(runs: Runs) -> None:
    columns = "Recipe", "`--set`", *runs.names, "Mean PSNR", "Lost at K = 3", "At K = 1"
    print_heading(f"Ablations: {runs.title}", *columns)
    for name, settings in _ARMS.items():
        trained = runs.of("fourier", settings)
        scores = with_mean(run.score() for run in trained)
        losses = (scores[-1] - fmean(run.score(frequencies=level) for run in trained) for level in (3, 1))
        print_row(name, " ".join(f"`{key}={value}`".lower() for key, value in settings.items()), *scores, *losses)
