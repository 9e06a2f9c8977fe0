"""Everything that defines a forecast, on torch, numpy and pandas alone."""
