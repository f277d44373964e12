"""The default texture on `mcmc`, with one thing changed."""

from statistics import fmean

from benchmarks.runs import Runs, print_heading, print_row, with_mean
from impasto.textures import Neural
from impasto.training.settings import flatten
from impasto.training.texturing import Texturing

_FLAT = {"texture.planes": 0, "texture.gain": 1}
_ARMS = {
    "Default": ("neural", {}),
    "No view input": ("neural", {"texture.view": False}),
    "No CP": ("neural", {"texture.factored": False}),
    "No sparsity": ("neural", {"texturing.sparsity": 0}),
    "One 2D plane": ("neural", {"texture.planes": 1, "texture.gain": 2}),
    "One RGBA a splat": ("neural", _FLAT),
    "Harmonics and alpha": ("neural", _FLAT | {"texture.view": False, "texture.harmonics": True}),
    "Smaller shared planes": ("neural", {"texture.grid": 64}),
    "A wider network": ("neural", {"texture.width": 128}),
    "No contraction": ("neural", {"texture.contracted": False}),
    "Every splat textured": ("neural", {"texture.least_weight": 0}),
    "No network": ("per-primitive", {}),
    "The published texture": (
        "neural",
        flatten(Neural(contracted=False), "texture.") | flatten(Texturing(), "texturing."),
    ),
}


def report(runs: Runs, more: int) -> None:
    print_heading(f"Ablations: {runs.title}, and then {more:,} more steps", "Gain in dB", *runs.names, "Mean", "MB")
    bases = runs.of("mcmc")
    plain = [base.carried_on("none", more).score() for base in bases]
    for name, (texture, settings) in _ARMS.items():
        arms = [base.carried_on(texture, more, settings) for base in bases]
        gains = with_mean(arm.score() - score for arm, score in zip(arms, plain, strict=True))
        megabytes = fmean(arm.path.stat().st_size for arm in arms) / 1e6
        print_row(name, *(f"{gain:+.2f}" for gain in gains), f"{megabytes:.1f}")
