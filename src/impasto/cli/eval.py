"""`impasto eval`."""

from argparse import Namespace
from dataclasses import asdict

from impasto.cli.loading import model_and_capture
from impasto.cli.messages import Outcome
from impasto.evaluation import evaluate
from impasto.training.run import Run


def run(arguments: Namespace) -> Outcome:
    model, capture = model_and_capture(arguments)
    # A run lists its views by name, which still holds if photos have since come or gone.
    record = Run(arguments.model).read_record()
    scores = evaluate(
        model,
        capture,
        split=arguments.split,
        frequencies=arguments.frequencies,
        lpips=arguments.lpips,
        trained_on=record.train_views if record else None,
    )
    protocol = {name: value for name, value in asdict(scores.protocol).items() if value is not None}
    lines = [
        f"PSNR      {scores.psnr:.2f} dB",
        f"SSIM      {scores.ssim:.4f}",
        *([] if scores.lpips is None else [f"LPIPS     {scores.lpips:.4f} ({protocol.pop('lpips')})"]),
        f"Views     {scores.views}" + (f", of which {scores.trained_on} were trained on" if scores.trained_on else ""),
        "Protocol  " + ", ".join(f"{name.replace('_', '-')} {value}" for name, value in protocol.items()),
    ]
    return Outcome("\n".join(lines), asdict(scores))
