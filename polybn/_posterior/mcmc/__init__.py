"""Approximate posteriors by Markov chain Monte Carlo."""
