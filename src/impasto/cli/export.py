"""`impasto export`."""

from argparse import Namespace

from impasto.cli.loading import check_not_the_model
from impasto.cli.messages import Outcome
from impasto.formats import load_model, save_model


def run(arguments: Namespace) -> Outcome:
    check_not_the_model(arguments)
    model = load_model(arguments.model)
    save_model(model, arguments.output)
    size = arguments.output.stat().st_size
    return Outcome(
        f"Wrote {len(model):,} splats to {arguments.output} ({size:,} bytes)",
        {"file": str(arguments.output), "primitives": len(model), "bytes": size},
    )
