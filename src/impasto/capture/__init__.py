"""Photos with known cameras, read from any supported layout into one `Capture`."""

from impasto.capture.capture import Capture, View
from impasto.capture.load import load_capture

__all__ = ["Capture", "View", "load_capture"]
