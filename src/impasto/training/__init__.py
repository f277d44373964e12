"""The one training loop, and the parts that a recipe chooses for it."""
