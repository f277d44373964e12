"""Binning for the GPU."""
