"""What surrounds every network."""
