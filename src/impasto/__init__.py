"""Radiance fields from photos, made of splats that say more than a Gaussian can."""
