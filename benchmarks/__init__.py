"""Accuracy and speed measurements. Run each module with `python -m benchmarks.<name>`."""
