"""Triangle meshes of models, and their scores. `extraction` is the way in; see docs/meshes.md."""
