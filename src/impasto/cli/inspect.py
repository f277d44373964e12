"""`impasto inspect`."""

from argparse import Namespace
from dataclasses import asdict

from impasto.capture import Capture, load_capture
from impasto.capture.report import Report, describe
from impasto.capture.survey import name_some
from impasto.cli.loading import given_protocol
from impasto.cli.messages import Outcome


def run(arguments: Namespace) -> Outcome:
    capture = load_capture(arguments.capture, **given_protocol(arguments))
    report = describe(capture)
    return Outcome(in_words(capture, report), asdict(report))


def in_words(capture: Capture, report: Report) -> str:
    lines = [
        f"Capture   {capture.path} ({report.format})",
        f"Views     {report.views:,}: {report.train_views:,} to train on, {report.test_views:,} held out",
        f"Images    {name_some(list(report.sizes), 3)}{', with transparency' * report.has_alpha}",
        f"Lenses    {', '.join(report.lenses)}",
        f"Points    {report.points:,}",
        *(f"Warning: {warning}" for warning in report.warnings),
    ]
    return "\n".join(lines)
