"""Held-out PSNR with and without a texture: at equal steps and splats, at equal time, and at equal file size."""

from collections.abc import Callable, Sequence

from benchmarks.runs import Runs, Trained, print_heading, print_row

_COLUMNS = "Splats", "More steps", "Seconds", "MB", "PSNR"


def report(runs: Runs, methods: Sequence[str], more: int) -> None:
    columns = "Method", "Capture", "Splats", "Plain", "Textured", "Gain"
    print_heading(f"Gains: {runs.title}, and then {more:,} more steps", *columns)
    for method in methods:
        for name, base in zip(runs.names, runs.of(method), strict=True):
            arms = [base.carried_on(texture, more) for texture in ("none", "neural")]
            plain, textured = (arm.score() for arm in arms)
            counts = " and ".join(dict.fromkeys(f"{len(arm.model):,}" for arm in arms))
            print_row(f"`{method}`", f"`{name}`", counts, plain, textured, f"{textured - plain:+.2f}")


def report_equal_costs(runs: Callable[[int], Runs], budget: int, more: int) -> None:
    """`runs` gives those of one capture, for a budget."""

    def describe(name: str, arm: Trained, steps: int) -> None:
        facts = f"{len(arm.model):,}", f"{steps:,}", f"{arm.seconds:.0f}", f"{arm.path.stat().st_size / 1e6:.1f}"
        print_row(name, *facts, arm.score())

    (base,) = runs(budget).of("mcmc")
    plain, textured = (base.carried_on(texture, more) for texture in ("none", "neural"))
    longer = round(more * textured.seconds / plain.seconds)
    larger = round(budget * textured.path.stat().st_size / plain.path.stat().st_size)
    print_heading(f"Equal costs: `mcmc` on `{base.capture.path.stem}`", "Arm", *_COLUMNS)
    describe("Textured", textured, more)
    describe("Plain", plain, more)
    describe("Plain, for as long", base.carried_on("none", longer), longer)
    describe("Plain, in as large a file", runs(larger).of("mcmc")[0].carried_on("none", more), more)
