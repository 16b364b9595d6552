"""Probabilities of edges and other features, summed over all networks."""
