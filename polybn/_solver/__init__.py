"""Finding the best network of a score table."""
