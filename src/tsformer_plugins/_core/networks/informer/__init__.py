"""Informer and its own layers."""
