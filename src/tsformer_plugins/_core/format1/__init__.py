"""Models saved in format 1, which had their own surroundings around the same networks."""
