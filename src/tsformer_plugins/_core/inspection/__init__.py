"""Tables and plots of a fitted model."""
