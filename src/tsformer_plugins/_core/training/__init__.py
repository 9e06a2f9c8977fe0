"""Starting weights, the recipe, and a plain loop that applies it."""
