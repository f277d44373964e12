"""The one rasteriser: project, bin and composite, with their adjoints."""
