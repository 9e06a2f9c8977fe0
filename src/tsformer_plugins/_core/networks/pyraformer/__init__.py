"""Pyraformer and its own layers."""
