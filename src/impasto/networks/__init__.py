"""Small networks that run on every splat in a view, with their adjoints. This package knows nothing of splats."""
