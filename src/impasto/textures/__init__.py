"""Where the splats' textures come from. A new source is a module here and an entry in `PAINTERS`."""

from impasto.textures.base import Painter, Texture
from impasto.textures.neural import Neural
from impasto.textures.per_primitive import PerPrimitive

PAINTERS: dict[str, type[Painter]] = {kind.name: kind for kind in (Neural, PerPrimitive)}

__all__ = ["PAINTERS", "Neural", "Painter", "PerPrimitive", "Texture"]
