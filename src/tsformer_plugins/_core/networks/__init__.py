"""The networks. Defining a subclass of `Network` registers it."""
