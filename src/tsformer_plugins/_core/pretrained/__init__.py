"""Weights learned on synthetic series: the generator, the command that trains, and the files."""
