"""From time indexes and tables to batches of windows."""
