"""Parameters, and the description of a model that is derived from them."""
