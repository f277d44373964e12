"""A generated capture to try impasto on. It is ray traced, and shares no code with the splat renderer."""

from impasto.demo.write import write_scene

__all__ = ["write_scene"]
